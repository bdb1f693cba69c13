"""Turns a kernel's source into its interface and its machine code, through the compile cache."""

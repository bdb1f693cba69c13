"""Finds the kernels whose threads can run as plain loops along x, with no warps."""

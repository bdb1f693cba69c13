"""Passes that make a new graph from an old one."""

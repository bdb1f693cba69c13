"""Reads and writes the data of `--set` and `--save`: lists of numbers, tables and .npy files."""

"""Reads and writes the data of `--set` and `--save`: lists of numbers, tables, .npy files and raw bytes."""

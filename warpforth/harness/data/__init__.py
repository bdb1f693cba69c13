"""Reads arrays from files and text: lists of numbers, tables, .npy files, pictures and raw bytes."""

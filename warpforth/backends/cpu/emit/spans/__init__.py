"""Writes the function that runs a strip of blocks as spans."""

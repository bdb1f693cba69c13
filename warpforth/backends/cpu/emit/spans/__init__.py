"""Writes the two functions that run a strip of blocks as spans: one plans them, and the other runs them."""

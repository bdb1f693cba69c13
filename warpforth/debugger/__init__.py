"""Follows one thread of a kernel word by word, forwards and backwards, through real runs on the CPU."""

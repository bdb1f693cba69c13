"""The checks that read a word's graph once the walk has built it."""

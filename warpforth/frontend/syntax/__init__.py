"""Turns text into tokens, and tokens into steps whose names are resolved."""

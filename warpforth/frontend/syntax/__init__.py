"""Splits text into tokens, resolves their names, and matches their control words."""

"""Checks a whole file and its includes, reusing whatever an edit has not touched."""

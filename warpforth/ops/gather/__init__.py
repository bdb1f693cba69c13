"""Ops that pick rows of a table by their indices."""

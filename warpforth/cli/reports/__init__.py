"""Prints the results of runs, as text and as JSON."""

"""Runs kernels on sample data: makes their arguments, checks their results, times them and sweeps over defines.

The commands and the language server's workers share this package. It parses no options and formats no reports.
"""

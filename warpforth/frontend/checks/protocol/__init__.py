"""Checks the protocol of block tiles: stages, pending sums, roles, pipes, shapes and registers.

A unit is cut down to its outline, which goes into its summary. The checks run on that, with its callees' outlines
expanded in it: for a word with nothing known of its inputs, and for the top-level code once in each role.
"""

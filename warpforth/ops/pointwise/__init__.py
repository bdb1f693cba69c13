"""Ops on the matching elements of arrays of one shape."""

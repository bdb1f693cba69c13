"""Ops on the matching elements of arrays."""

"""Stable sorts along the last axis."""

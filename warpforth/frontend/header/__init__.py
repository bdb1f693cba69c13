"""Reads the `\\!` directives: params, constants, types, hooks, the grid and the sample data."""

"""The checks that read a unit's graph once the walk has built it. `checked_unit` runs them all."""

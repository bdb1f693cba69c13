"""Expands sums into each thread's registers, and their products into `wgmma`, `mma.sync` or FMAs."""

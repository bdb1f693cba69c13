"""Expands block tiles for a GPU: sums become registers, and pipes become mbarriers in shared memory."""

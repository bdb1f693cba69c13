"""Expands block tiles into loops over vectors of elements, and a few operations that `emit.block_tiles` writes."""

"""Writes the operations of `analysis.block_tiles.opcodes`. Those with loops are functions, which sites can share."""

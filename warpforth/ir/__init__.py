"""SSA with structured control flow, and the analyses that the checker and the back ends share.

The checker builds one graph for each word, in which cells have no type yet. Lowering inlines
those into one typed graph for the kernel. Both use the nodes of `warpforth.ir.nodes`.
"""

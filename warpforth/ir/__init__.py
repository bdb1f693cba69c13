"""The intermediate representation: SSA with structured control flow, and its analyses and passes.

The checker builds one graph for each word, in which cells have no type yet. Lowering inlines those into one typed graph
for the kernel. `nodes` has the graph, `opcodes` and `attributes` its operations, and `stages` the steps in between.
"""

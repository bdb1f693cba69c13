"""Writes `run` for a kernel that waits for other threads, or whose order a seed decides.

A *task* is some lanes of one warp, with a frame that says where they stand. A worker holds several *resident* blocks,
each in a slot of its scratch memory. `passes` runs whichever tasks can go on, and starts blocks. `tasks` splits a
warp and joins it again, and `blocked` decides what becomes of a block in which no task can go on.
"""

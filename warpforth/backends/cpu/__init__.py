"""The CPU back end: each warp is one vector with a mask of active lanes.

`pointers` turns addresses into checked offsets, `shapes` finds the values that need no vector, and
`control` emits one resumable function for a warp. `driver` runs that over the warps and blocks.
"""

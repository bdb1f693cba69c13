"""How many thread groups share a block, for the kernels that include thread-groups.forth."""

from warpforth import limits

BLOCK_THREADS = 128


def groups_in_block(group_size: int) -> int:
    """How many thread groups a block holds. A group of several warps needs the block's barrier to itself."""
    return BLOCK_THREADS // group_size if group_size <= limits.WARP else 1

"""Keeps a role's accesses for one sum ahead of those for the next, whichever threads hold their elements.

The sanitizer sees the CPU's layout, in which a warp has 16 whole rows. Here other lanes have those rows' elements, a
column's are held four times over, and in a squarer layout other warps have them.
"""

from collections.abc import Sequence

from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Node, Op, walk

# Barrier 0 is the block's. The turns' barriers start at 8, which only an eighth role needs, and then none takes turns.
_FIRST_BARRIER = 1


def accesses_memory(nodes: Sequence[Node]) -> bool:
    return any(isinstance(node, Op) and node.opcode in opcodes.ACCESSES for node in walk(nodes))


def order_accesses(build: Builder, role: BlockRole, roles: Sequence[BlockRole], *, warps_share_rows: bool) -> None:
    """Makes the threads meet that may have held the same row of any of the role's sums."""
    if warps_share_rows:
        instruction(build, f"bar.sync {_FIRST_BARRIER + roles.index(role)}, {len(role.threads)};")
    else:
        build.op(opcodes.WARP_SYNC)

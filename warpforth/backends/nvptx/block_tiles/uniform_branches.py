"""Finds the branches whose conditions ptxas must be shown to be the same in all of a warp's lanes.

A role's threads agree on every branch that decides whether they run a product. ptxas cannot tell that of a condition
that comes from a load or a long division. It would keep the descriptors in ordinary registers, and copy them for each
`wgmma`. A vote shows it.
"""

from collections.abc import Iterator, Sequence

from warpforth.backends.nvptx.block_tiles.sums import wgmma
from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import settle
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value, walk

_PER_THREAD = (RegisterKind.TID, RegisterKind.LANE, RegisterKind.WARP)


def needing_votes(body: Sequence[Node]) -> set[Branch]:
    """`body` has been expanded."""
    deciding = list(_deciding_branches(body, None, is_a_loop=False))
    doubtful = _doubtful_values(body) if deciding else ()
    return {branch for branch in deciding if branch.condition in doubtful}


def _deciding_branches(body: Sequence[Node], block: Block | None, *, is_a_loop: bool) -> Iterator[Branch]:
    """The branches that skip a product by leaving the innermost block, and that whole warps are sure to reach."""
    with_products = [n for n, node in enumerate(body) if any(map(wgmma.starts_a_product, walk([node])))]
    if not with_products:
        return
    for position, node in enumerate(body if is_a_loop else body[: with_products[-1] + 1]):
        if isinstance(node, Branch) and node.condition and node.target is block:
            yield node
        elif isinstance(node, (Block, Loop)) and position in with_products:
            is_inner_loop = isinstance(node, Loop)
            yield from _deciding_branches(
                node.body, node if isinstance(node, Block) else block, is_a_loop=is_inner_loop
            )


def _doubtful_values(body: Sequence[Node]) -> set[Value]:
    """The values that ptxas may take to differ between lanes."""
    doubtful: set[Value] = set()

    def visit(node: Node) -> None:
        if (
            isinstance(node, Op)
            and not _is_broadcast(node)
            and (_is_source(node) or not doubtful.isdisjoint(node.args))
        ):
            doubtful.add(node)

    def join(bound: Sequence[Value], args: Sequence[Value]) -> bool:
        new = {value for value, arg in zip(bound, args, strict=True) if arg in doubtful} - doubtful
        doubtful.update(new)
        return bool(new)

    settle(body, visit, join, doubtful.__contains__)
    return doubtful


def _is_broadcast(op: Op) -> bool:
    return op.opcode is opcodes.SHFL and op.attribute is None and isinstance(op.args[1], Const)


def _is_source(op: Op) -> bool:
    if op.opcode is opcodes.REGISTER:
        return op.attribute_as(Register).kind in _PER_THREAD
    if op.opcode in opcodes.DIVISIONS:
        return not isinstance(op.args[-1], Const)
    return not op.opcode.pure and op.opcode is not opcodes.BOUNDED

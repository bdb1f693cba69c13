"""Checks that the code between each `EACH` and its `ENDEACH` can run for one element at a time, in any thread."""

from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Exit, Loop, Node, Op, Value, is_op, operands, walk
from warpforth.lowering.typer import UntypableError

_FORBIDDEN = opcodes.ROLE_WIDE | opcodes.WARP_WIDE | {opcodes.BARRIER, opcodes.ROLE_END}


def check_each_regions(body: Sequence[Node]) -> None:
    """Raises `UntypableError`."""
    _check_body(body, {})


def _check_body(body: Sequence[Node], enclosed: dict[Value, Op]) -> None:
    """`enclosed` has each value that an earlier region has made, with that region's `EACH`."""
    nodes = iter(body)
    for node in nodes:
        for each in filter(None, map(enclosed.get, operands(node))):
            raise _refusal(each, "lets a value other than the element's result leave it")
        if isinstance(node, (Block, Loop)):
            _check_body(node.body, enclosed)
        elif isinstance(node, Op) and node.opcode is opcodes.EACH:
            region: list[Node] = []
            while not (is_op(last := next(nodes, None), opcodes.END_EACH) and last and operands(last)[0] is node):
                if last is None:
                    raise _refusal(node, "needs its `ENDEACH` on every path")
                region.append(last)
            enclosed.update(dict.fromkeys(_check_region(node, region, enclosed), node))
        elif isinstance(node, Op) and node.opcode in (*opcodes.OF_AN_ELEMENT, opcodes.END_EACH):
            raise _refusal(node, "has no `EACH`")


def _check_region(each: Op, region: Sequence[Node], enclosed: dict[Value, Op]) -> list[Value]:
    """Returns the values that the region makes."""
    made: list[Value] = [each]
    structures = {node for node in walk(region) if isinstance(node, (Block, Loop))}
    for node in walk(region):
        if isinstance(node, Exit) or (isinstance(node, Branch) and node.target not in structures):
            raise _refusal(each, "needs its `ENDEACH` on every path")
        for earlier in filter(None, map(enclosed.get, operands(node))):
            raise _refusal(earlier, "lets a value other than the element's result leave it")
        if isinstance(node, Op) and node.opcode in _FORBIDDEN:
            raise _refusal(node, "cannot be inside `EACH`, since threads run it together")
        made += [node] if isinstance(node, Op) else node.results if isinstance(node, Block) else []
    return made


def _refusal(op: Op, complaint: str) -> UntypableError:
    return UntypableError("tile-mismatch", op.site, complaint)

"""Keeps a traced kernel's probes from changing how the rest of it is compiled.

A probe uses values that nothing else may, and makes the graph larger. So every decision that counts uses or nodes is
made with the probes hidden, when the graph is the untraced one, node for node.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Loop, Node, Op, Value, is_op, operands, walk


def probe_only(body: Sequence[Node]) -> set[Op]:
    """The probes, and the operations that would be dropped without them."""
    nodes = list(walk(body))
    found = {node for node in nodes if isinstance(node, Op) and is_op(node, opcodes.PROBE)}
    used: set[Value] = set()
    for node in reversed(nodes) if found else ():
        if isinstance(node, Op) and node.opcode.pure and node not in used:
            found.add(node)
        elif node not in found:
            used.update(operands(node))
    return found


@contextmanager
def probes_hidden(body: list[Node]) -> Iterator[None]:
    """Takes the nodes of `probe_only` out of a body, in place, while the code inside reads it."""
    hidden = probe_only(body)
    regions = [body, *(node.body for node in walk(body) if isinstance(node, (Block, Loop)))] if hidden else []
    whole = [region.copy() for region in regions]
    for region in regions:
        region[:] = [node for node in region if node not in hidden]
    try:
        yield
    finally:
        for region, nodes in zip(regions, whole, strict=True):
            region[:] = nodes

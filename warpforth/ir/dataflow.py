"""The loop that an analysis repeats until it learns nothing more."""

from collections.abc import Callable, Sequence

from warpforth.ir.nodes import Branch, Loop, Node, Value, walk


def settle(
    body: Sequence[Node], visit: Callable[[Node], None], join: Callable[[Sequence[Value], Sequence[Value]], bool]
) -> None:
    """`join` takes an edge's bound values and its arguments, and says whether that changed anything.

    `visit` gets every node but the edges.
    """
    nodes, again = list(walk(body)), True
    while again:
        again = False
        for node in nodes:
            if isinstance(node, Loop):
                join(node.params, node.inits)
            elif isinstance(node, Branch):
                again |= join(node.bound, node.args) and isinstance(node.target, Loop)
            else:
                visit(node)

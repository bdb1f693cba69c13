"""Checks that the code between each `EACH` and its `ENDEACH` can run for one element at a time, in any thread."""

from collections.abc import Sequence

from warpforth.frontend.checks.protocol.findings import Note, ProtocolError
from warpforth.frontend.checks.provable_errors import collectives_of
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Call, Node, Op, operands, walk

_FORBIDDEN = (opcodes.ROLE_WIDE - {opcodes.END_EACH}) | opcodes.COLLECTIVES


def check_each_regions(body: Sequence[Node], *, is_whole: bool) -> None:
    """Raises `ProtocolError`. Unless the body `is_whole`, a caller may run it inside an `EACH`."""
    each: Op | None = None
    made: dict[object, Op] = {}  # the values of the regions so far, each with its `EACH`
    for node in walk(body):
        for earlier in filter(None, map(made.get, operands(node))):
            if earlier is not each:  # through a variable, which only lowering turns into a value
                complaint = "lets a value other than the element's result leave it"
                raise ProtocolError("bad-each", earlier.site, complaint)
        if each and (together := _what_threads_share(node)):
            assert isinstance(node, (Op, Call))
            note = "each element's code runs by itself, in any thread: move this out"
            complaint = f"cannot be inside `EACH`, since {together}"
            raise ProtocolError("bad-each", node.site, complaint, Note(each.site, "it is inside this"), help=note)
        if not isinstance(node, Op):
            made.update(dict.fromkeys(node.results, each) if each and isinstance(node, (Block, Call)) else {})
        elif node.opcode is opcodes.EACH or node.opcode is opcodes.END_EACH:
            each = node if node.opcode is opcodes.EACH else None
        elif each:
            made[node] = each
        elif node.opcode in opcodes.OF_AN_ELEMENT and is_whole:
            note = "it means the element that an `EACH .. ENDEACH` is working on"
            raise ProtocolError("bad-each", node.site, "is not inside an `EACH`", help=note, blames_caller=True)


def _what_threads_share(node: Node) -> str | None:
    """Says why a node needs several threads to run it together, if it does."""
    if isinstance(node, Call) and (inside := collectives_of(node)):
        return "it has a barrier" if opcodes.BARRIER in inside else "it has a warp word"
    if not isinstance(node, Op) or node.opcode not in _FORBIDDEN:
        return None
    group = "block" if node.opcode is opcodes.BARRIER else "warp" if node.opcode in opcodes.WARP_WIDE else "role"
    return f"a {group}'s threads run it together"

"""What the planner of spans leaves for the code that runs them."""

from collections.abc import Iterator

from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.analysis.spans.steps import FAULTS, Steps
from warpforth.backends.llvm.text import I1, I64, Code, Operand, Type
from warpforth.ir import opcodes
from warpforth.ir.nodes import Branch, Const, Node, Op, Value, passed_along, walk

MOST_SPANS = 1024  # of a strip
_SAME_IN_EVERY_SPAN = (opcodes.PARAM, opcodes.ADDRESS, opcodes.LENGTH)


def is_launch_input(value: Value) -> bool:
    return isinstance(value, Op) and value.opcode in _SAME_IN_EVERY_SPAN


def regular_inputs(node: Node, steps: Steps) -> Iterator[Value]:
    """The regular values that running a node needs, other than its address."""
    inputs: list[Value] = []
    if isinstance(node, Branch):
        inputs = [arg for result, arg in passed_along(node) if not steps.is_regular(result)]
        inputs += [node.condition] if node.condition else []
    elif isinstance(node, Op) and not steps.is_regular(node) and node.opcode not in FAULTS:
        inputs = list(node.args[:-3] if node in steps.accesses else node.args)
    return (each for each in inputs if steps.is_regular(each) and not isinstance(each, Const))


class RecordLayout:
    """A span's record is its number of threads, and then a word for each of `slots`.

    That of an access is its first thread's address, and that of a regular value is its first thread's value.
    """

    def __init__(self, steps: Steps) -> None:
        inputs = (each for node in walk(steps.body) for each in regular_inputs(node, steps))
        kept = dict.fromkeys([*steps.accesses, *(each for each in inputs if not is_launch_input(each))])
        self.slots: dict[Value, int] = {value: position * WORD for position, value in enumerate(kept, 1)}
        self.size = (len(self.slots) + 1) * WORD

    def write(self, code: Code, record: Operand, value: Value, first: Operand) -> None:
        code.store(code.cast("zext", first, I64) if first.type == I1 else first, code.offset(record, self.slots[value]))

    def read(self, code: Code, record: Operand, value: Value, type: Type) -> Operand:
        word = code.load(I64 if type == I1 else type, code.offset(record, self.slots[value]))
        return code.cast("trunc", word, type)

"""Stacks as Forth programmers draw them: `( addr n f )`."""

from collections.abc import Sequence

from warpforth.frontend.events import Trace
from warpforth.frontend.kinds import Kind, Kinds, arrays_of, is_float, is_integer
from warpforth.frontend.source import printable
from warpforth.ir.nodes import Value

_MOST_SLOTS = 8


def slot_name(kind: Kind) -> str:
    return "n" if is_integer(kind) else "f" if is_float(kind) else "addr" if arrays_of(kind) else "x"


def picture(*slots: str) -> str:
    return printable(" ".join(["(", *(slot[:24] for slot in slots), ")"]))


def top_slots(slots: Sequence[str]) -> list[str]:
    return list(slots) if len(slots) <= _MOST_SLOTS else ["..", *slots[-_MOST_SLOTS:]]


class Pictures:
    def __init__(self, trace: Trace, kinds: Kinds) -> None:
        self._trace = trace
        self._kinds = kinds

    def slots(self, stack: Sequence[Value]) -> list[str]:
        """Leaves out what stood below a word's inputs."""
        shown = [value for value in stack if self._trace.resolve(value) not in self._trace.spare]
        return [self._trace.names.get(value) or slot_name(self._kinds.of(value)) for value in shown]

    def of(self, stack: Sequence[Value]) -> str:
        return picture(*top_slots(self.slots(stack)))

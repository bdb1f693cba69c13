"""What a trace gives its callers, as plain data.

A *step* is one word that one thread runs. Steps are numbered from 0 in each thread, and a step's state is that just
before its word. A definition's `;` is a step, and a thread that finishes has a last step, which holds its final state.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from warpforth.diagnostics.sites import Frame as Place
from warpforth.dtypes import DType
from warpforth.errors import KernelFault

__all__ = ["Access", "ArrayInfo", "Call", "Ending", "Kind", "Outcome", "Place", "Point", "Step", "Value"]


class Kind(StrEnum):
    INTEGER = "integer"
    FLOAT = "float"
    FLAG = "flag"
    ADDRESS = "address"
    # A value of one of these kinds has no number.
    TILE = "tile"
    PIPE = "pipe"
    STAGE = "stage"
    PANEL = "panel"
    SUM = "sum"


class Value(NamedTuple):
    """One cell of one thread."""

    kind: Kind
    number: int | float | None  # for an address, its distance in bytes from the first element of `array`
    text: str  # such as `-3`, `0.5`, `true`, `X[3,4]` or `BODIES[3].pos[1]`
    name: str | None = None  # from a stack comment, a local or a param
    array: str | None = None  # that an address points into


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    """A word of the inlined kernel. A word in a definition has a point for each chain of calls that reaches it."""

    number: int  # its index among the kernel's points
    place: Place  # whose line and column count from 1
    definition: str  # the name of the word that it is in, or of the kernel
    caller: Point | None
    depth: int  # how many calls lead to it
    is_end: bool = False  # it is a thread's last step, and runs nothing

    @property
    def places(self) -> tuple[Place, ...]:
        """Its own place, and then that of each call that leads to it."""
        places, point = [self.place], self.caller
        while point:
            places.append(point.place)
            point = point.caller
        return tuple(places)


class Call(NamedTuple):
    """A word that is running, or the kernel's top-level code."""

    point: Point  # where it has got to
    locals: Mapping[str, Value]  # those in scope, in the order of their declarations
    indices: tuple[Value, ...]  # of its open `DO` loops, the innermost last. They are named `I`, `J` and so on.


class Step(NamedTuple):
    """A thread's state just before a word."""

    thread: int
    number: int
    stack: tuple[Value, ...]  # the deepest first, with the callers' values
    returns: tuple[Value, ...]  # the return stack, likewise
    calls: tuple[Call, ...]  # the innermost first
    variables: Mapping[str, Value]  # each `VARIABLE` and `VALUE`. One whose address is passed around is an array.

    @property
    def point(self) -> Point:
        return self.calls[0].point

    @property
    def locals(self) -> Mapping[str, Value]:
        return self.calls[0].locals


class Outcome(StrEnum):
    FINISHED = "finished"
    FAULTED = "faulted"  # in the word of its last step
    STOPPED = "stopped"  # by another thread's fault, perhaps before its first step


class Ending(NamedTuple):
    """How a thread ended."""

    outcome: Outcome
    steps: int  # how many it has
    fault: KernelFault | None = None
    faulting_thread: int | None = None


class ArrayInfo(NamedTuple):
    """An array whose contents a trace can show."""

    name: str
    space: str  # `global`, `shared` or `private`
    type: str  # of an element, as the header writes it
    shape: tuple[int, ...]
    dtype: DType


class Access(NamedTuple):
    """One thread's access to a watched element."""

    thread: int
    places: tuple[Place, ...]  # of the word, and then of each call that led to it
    writes: bool
    is_atomic: bool
    value: object  # a NumPy scalar: what a store leaves in the element, or what a load finds there
    step: int | None = None  # known only for the thread that is traced

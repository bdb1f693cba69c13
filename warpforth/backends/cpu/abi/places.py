"""The places in a kernel that generated code names by number: where it may stop, and where it calls Python.

They are plain data, which is all that the runtime needs to explain a fault or to answer a call. Numbers start at 1.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple, TypeVar

from warpforth.diagnostics.sites import Site
from warpforth.dtypes import DType
from warpforth.ir.attributes import Access, Axis
from warpforth.ir.block_tiles import BlockRole, Panel, PipeEnd
from warpforth.ir.types import Array, Space

_Place = TypeVar("_Place")


class Numbering(list[_Place]):
    """The places of one kind, in the order in which the emitter met them."""

    def add(self, place: _Place) -> int:
        """Appends a place, and returns its number."""
        self.append(place)
        return len(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class ArrayAccess(Access):
    """The attribute of a load, a store or an atomic, once the arrays that it can reach are known."""

    dtype: DType
    arrays: tuple[Array, ...]
    is_checked: bool  # an earlier check has shown it to be aligned and within its array
    is_staged: bool  # its values stay in the staging buffer: a load leaves them there for the next operation
    is_async: bool  # it is either half of an asynchronous copy

    @property
    def is_of_tables(self) -> bool:
        return self.space is Space.GLOBAL and bool(self.arrays) and self.arrays[0].is_data

    @property
    def may_race(self) -> bool:
        """Whether it reaches memory that another thread could write."""
        return self.space is not Space.PRIVATE and not self.is_of_tables

    @property
    def values_stored(self) -> int:
        return 0 if self.is_staged else self.elements


class Cause(StrEnum):
    ACCESS = "access"  # it is misaligned, or outside its array
    INDEX = "index"  # it is outside its dimension
    DIVISION = "division-by-zero"
    WIDE_DIVISION = "wide-division"
    ASSERTION = "assertion"
    BARRIER = "barrier"  # a live thread is not at it
    WARP_WORD = "warp word"  # a live lane is not at it
    GROUP_WORD = "group word"  # a live lane is not at it, though another of its group is
    TILE = "tile"  # a warp has fewer than 32 lanes there
    ENDED = "ended"  # a thread has ended, and every launched one is needed
    ROLE_WORD = "role word"  # the threads of a role disagree on it, as a `Disagreement` says
    PANEL_FILL = "panel fill"  # a panel is not filled exactly once, as a `BadFill` says
    UNPAIRED = "unpaired"  # the blocks of a pair have loaded different windows into a paired panel
    PIPE_WORD = "pipe word"  # a lane of the warp is not at it, or has another stage
    DEADLOCK = "deadlock"  # nothing can end this wait for a stage
    STAGE_NOT_HELD = "stage not held"  # it is sent or released by a warp that does not have it
    STAGE_KEPT = "stage kept"  # the block has ended, and a warp still has the stage that it took here
    STAGE_UNRECEIVED = "stage unreceived"  # the block has ended, and the stage that was sent here is still in its pipe
    SPIN = "spin"  # the sanitizer has seen this loop wait for a block that may not be resident, or for nothing
    PAUSE = "pause"  # a seed may let other tasks run here, which is never a fault
    STOPPED = "timeout"  # the worker was told to stop


class Trap(NamedTuple):
    """A place at which generated code may stop a block."""

    cause: Cause
    site: Site
    # An `Axis` is the dimension indexed, and a string is the text of an assertion.
    subject: ArrayAccess | Axis | BlockRole | Panel | PipeEnd | str | None = None


class Print(NamedTuple):
    """The host call of a debugging word."""

    format: str  # for `%`: it takes the block's three indices, the thread's, and the operands
    are_floats: tuple[bool, ...]  # for each operand
    is_signed: bool  # whether the integers are


class EventKind(Enum):
    COPY_START = auto()
    COPY_COMMIT = auto()
    COPY_WAIT = auto()


class Event(NamedTuple):
    """The host call by which the sanitizer learns of an asynchronous copy, or of a wait for some."""

    kind: EventKind
    pending_groups: int = 0  # how many groups of copies the wait leaves unfinished


HostCall = Print | Event

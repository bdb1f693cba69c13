"""The findings and the counts of a sanitized launch, as plain data for its caller.

Each `file`, `line` and `column` is in the kernel's own source: for an access in a library, that is the call which leads
there. `trace` starts at the access itself, in whichever file.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.sites import Frame
from warpforth.dtypes import DType
from warpforth.limits import Dim3

if TYPE_CHECKING:
    from numpy.typing import NDArray


def field_at(dtype: DType, byte: int) -> str | None:
    """The field that holds a byte of an array, such as `pos[1]`. It is None in padding, and outside records."""
    leaf = dtype.leaf_at(byte % dtype.size)
    return (leaf and leaf.path) or None


def element_name(array: str, shape: Sequence[int], element: int, field: str | None = None) -> str:
    """Spells an element from its row-major number, as in `TILE[3,17]` or `BODIES[3].pos[1]`."""
    indices = list[int]()
    for extent in reversed(shape[1:]):
        element, index = divmod(element, extent)
        indices.insert(0, index)
    return f"{array}[{','.join(map(str, [element, *indices]))}]{f'.{field}' if field else ''}"


@dataclass(frozen=True)
class OtherAccess:
    """The second access of a race."""

    file: str
    line: int
    column: int
    trace: tuple[Frame, ...]
    block: Dim3
    thread: Dim3


@dataclass(frozen=True)
class Finding:
    """One bug that the sanitizer found. `str()` gives its report.

    The block, the thread and the index are those of the first time that it happened.
    """

    diagnostic: Diagnostic = dataclasses.field(repr=False)
    code: str
    message: str
    file: str
    line: int
    column: int
    trace: tuple[Frame, ...]
    block: Dim3
    thread: Dim3
    array: str | None
    index: int | None
    count: int  # of accesses; or for a fault, of the blocks that it stopped
    other: OtherAccess | None = None
    schedule_seed: int | None = None  # that repeats it, if the kernel's order could make a difference
    field: str | None = None  # of the record at `index`, such as "pos[1]"

    def __str__(self) -> str:
        return str(self.diagnostic)


@dataclass(frozen=True)
class ArrayCounts:
    """The accesses to one array. An atomic is neither a load nor a store, but its bytes are both read and written."""

    space: str
    loads: int
    stores: int
    atomics: int
    bytes_read: int
    bytes_written: int
    # For a param that the kernel writes: how often each element was written, in the array's shape.
    # For records it is a structured array, with a count in place of each number.
    writes: NDArray[Any] | None = dataclasses.field(repr=False, compare=False)


@dataclass(frozen=True)
class SiteCounts:
    """The accesses by one word of the source, reached through one chain of calls."""

    file: str
    line: int
    column: int
    word: str
    trace: tuple[Frame, ...]
    kind: str  # "load", "store" or "atomic"
    space: str
    arrays: tuple[str, ...]
    requests: int  # by a warp
    accesses: int  # by a thread
    # For global memory, sectors of 32 bytes. For shared memory, passes over the banks.
    transactions: int
    fewest_transactions: int

    @property
    def efficiency(self) -> float:
        """The fewest transactions over the actual ones: 1 if perfectly coalesced, or free of bank conflicts."""
        return self.fewest_transactions / self.transactions

    @property
    def bank_conflicts(self) -> int:
        return self.transactions - self.fewest_transactions if self.space == "shared" else 0


@dataclass(frozen=True)
class Counts:
    """All the accesses of a launch.

    Each access by each thread counts once, however wide it is. A barrier counts once for the whole block.
    """

    global_loads: int
    global_stores: int
    shared_loads: int
    shared_stores: int
    atomics: int
    barriers: int
    arrays: dict[str, ArrayCounts]
    sites: tuple[SiteCounts, ...]

    @property
    def bytes_read(self) -> dict[str, int]:
        return {name: counts.bytes_read for name, counts in self.arrays.items()}

    @property
    def bytes_written(self) -> dict[str, int]:
        return {name: counts.bytes_written for name, counts in self.arrays.items()}

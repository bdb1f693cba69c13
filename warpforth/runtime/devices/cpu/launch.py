"""One launch: the header that generated code reads, and a record that faults, printing and the sanitizer consult."""

import sys
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.abi.table import WORD
from warpforth.ir.types import Array, Dimension
from warpforth.limits import Dim3
from warpforth.runtime.devices.cpu.program import Program


def launch_header(program: Program, grid: Dim3, workers: int) -> LaunchHeader:
    """The header of a launch that makes no host call, and leaves its blocks to the pool's own threads."""
    header = LaunchHeader.new()
    header.size = program.arguments.launch_size
    header.entry = program.entry
    header.workers = workers
    header.grid = grid
    return header


class Launch(NamedTuple):
    program: Program
    grid: Dim3
    block: Dim3
    arguments: bytes  # as `ArgumentLayout` describes them

    def address_of(self, param: Array) -> int:
        return self._word(self.program.arguments.values[param])

    def length_of(self, array: Array) -> int:
        """How many elements the kernel may reach, of a param or of one of its own arrays."""
        offset = self.program.arguments.lengths.get(array)
        return array.size // array.dtype.size if offset is None else self._word(offset)

    def shape_of(self, array: Array) -> tuple[int, ...]:
        def extent(dimension: Dimension) -> int:
            if dimension is None:
                return self.length_of(array)
            if isinstance(dimension, int):
                return dimension
            return self._word(self.program.arguments.values[dimension])

        return tuple(map(extent, array.shape))

    def block_coordinates(self, number: int) -> Dim3:
        return _coordinates(number, self.grid)

    def thread_coordinates(self, number: int) -> Dim3:
        return _coordinates(number, self.block)

    def _word(self, offset: int) -> int:
        return int.from_bytes(self.arguments[offset : offset + WORD], sys.byteorder)


def _coordinates(number: int, extents: Dim3) -> Dim3:
    x, y, _ = extents
    return number % x, number // x % y, number // (x * y)

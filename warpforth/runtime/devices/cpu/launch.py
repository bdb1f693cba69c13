"""One launch: the header that generated code reads, and a record that faults, printing and the sanitizer consult."""

import operator
import sys
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.abi.table import WORD
from warpforth.dtypes import wrap
from warpforth.ir.types import Array, Dimension
from warpforth.limits import Dim3
from warpforth.runtime.devices.cpu.program import Program
from warpforth.runtime.devices.cpu.residency import residents_of
from warpforth.runtime.views import layouts


def launch_header(program: Program, grid: Dim3, block: Dim3, workers: int, seed: int = 0) -> LaunchHeader:
    """The header of a launch that makes no host call, and leaves its blocks to the pool's own threads."""
    header = LaunchHeader.new()
    header.size = program.arguments.launch_size
    header.entry = program.entry
    header.workers, header.shares = workers, 1
    header.grid = grid
    header.schedule_seed = seed
    header.sure_residents, header.most_residents = residents_of(program.code, grid, block, workers)
    return header


class Launch(NamedTuple):
    program: Program
    grid: Dim3
    block: Dim3
    arguments: bytes  # as `ArgumentLayout` describes them
    seed: int = 0  # of the schedule

    def address_of(self, param: Array) -> int:
        """Where a param's memory starts. For a strided one, that is at its lowest element."""
        return self._word(self.program.arguments.values[param]) - self.origin_of(param) * param.dtype.size

    def origin_of(self, array: Array) -> int:
        """How many elements an array's first lies above its lowest."""
        return self._word(self.program.arguments.values[array.origin]) if array.is_strided else 0

    def strides_of(self, array: Array) -> tuple[int, ...]:
        """An array's strides, in elements."""
        if not array.is_strided:
            return layouts.row_major(self.shape_of(array))
        return tuple(wrap(self._word(self.program.arguments.values[each])) for each in array.strides)

    def element_at(self, array: Array, position: int) -> int | None:
        """The row-major number of the element at a position in an array's memory, or None in a strided one's gaps."""
        if not array.is_strided:
            return position
        shape = self.shape_of(array)
        indices = layouts.indices_at(shape, self.strides_of(array), position - self.origin_of(array))
        return None if indices is None else sum(map(operator.mul, indices, layouts.row_major(shape)))

    def position_of(self, array: Array, element: int) -> int:
        """The position in an array's memory of the element with a row-major number."""
        shape = self.shape_of(array)
        indices = (element // stride % extent for stride, extent in zip(layouts.row_major(shape), shape, strict=True))
        return self.origin_of(array) + sum(map(operator.mul, indices, self.strides_of(array)))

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

        return tuple(map(extent, array.extents))

    def block_coordinates(self, number: int) -> Dim3:
        return coordinates(number, self.grid)

    def thread_coordinates(self, number: int) -> Dim3:
        return coordinates(number, self.block)

    def _word(self, offset: int) -> int:
        return int.from_bytes(self.arguments[offset : offset + WORD], sys.byteorder)


def coordinates(number: int, extents: Dim3) -> Dim3:
    """The indices of a block or a thread, whose number counts x fastest."""
    x, y, _ = extents
    return number % x, number // x % y, number // (x * y)

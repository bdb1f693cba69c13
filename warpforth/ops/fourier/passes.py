"""Plans the transform of a smooth length, as passes of Stockham's algorithm."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from warpforth.ops.common.sizing import ceil_div, has_vector_warps
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.fourier import factors, signals, vector_tiles
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder
from warpforth.target import Target

# For powers of two, the logarithm of the points for each block. The smaller tile makes more blocks.
_SMALL_TILE_BITS, _LARGE_TILE_BITS = 10, 12
_MOST_BITS_IN_ONE_OF_SEVERAL_PASSES = 10  # with more, a tile's rows would be shorter than a sector of memory

_SHORTEST_WITH_A_KERNEL = 16

_ROW_BYTES = 128  # of a tile of mixed radices: all the banks
_SHORT_COLUMN = 256  # the points in a column of a tile with such rows
_THREADS = 256  # in a block
_MOST_ROWS_FOR_A_BLOCK = 8192  # of the tiles that share its tables


def takes_any_strides(target: Target, length: int) -> bool:
    """Whether the length has a kernel of its own. The other kernel needs a row's points to be adjacent."""
    return length.bit_count() == 1 and length >= _SHORTEST_WITH_A_KERNEL and not has_vector_warps(target)


class Passes:
    """Adds transforms to a plan. Those that need scratch memory share it, so the first must be the largest.

    With `shares_kernels`, not even a power of two is compiled by itself.
    """

    def __init__(self, plan: PlanBuilder, target: Target, *, shares_kernels: bool = False) -> None:
        self._plan, self._target, self._shares_kernels = plan, target, shares_kernels
        self._scratch: ArrayRef | None = None

    def transform(self, x: ArrayRef, y: ArrayRef, *, may_alias: bool, inverse: bool = False) -> None:
        """Adds the launches that transform `x` into `y`. `may_alias` says that they might be the same array."""
        if takes_any_strides(self._target, length := x.shape[-1]) and not self._shares_kernels:
            radices, launch = _powers_of_two(length), _launch_power_of_two
        elif has_vector_warps(self._target):
            radices, launch = vector_tiles.launch_radices(self._target, length, y.itemsize), _launch_on_vectors
        else:
            radices, launch = factors.pass_radices(length), _launch_mixed_radix
        # The passes write to `y` and to scratch in turn. Only the last writes each tile where it read it, so only
        # that one may have the same array on both sides.
        starts_with_y = len(radices) % 2 == 0 and not may_alias
        for n, radix in enumerate(radices):
            result = y if n == len(radices) - 1 or (n % 2 == 0) == starts_with_y else self._scratch_like(y)
            for rows in strided_rows({"X": x, "Y": result}):
                launch(self._plan, self._target, rows, math.prod(radices[:n]), radix, inverse)
            x = result

    def _scratch_like(self, y: ArrayRef) -> ArrayRef:
        self._scratch = self._scratch or self._plan.scratch(y.shape, y.dtype)
        assert y.length <= self._scratch.length
        return self._scratch.reshaped(*y.shape)


def _powers_of_two(length: int) -> list[int]:
    bits = _bits(length)
    count = 1 if bits <= _LARGE_TILE_BITS else ceil_div(bits, _MOST_BITS_IN_ONE_OF_SEVERAL_PASSES)
    return [2 ** ((bits + n) // count) for n in reversed(range(count))]


def _bits(power: int) -> int:
    return power.bit_length() - 1


def _launch_power_of_two(plan: PlanBuilder, target: Target, rows: Rows, done: int, radix: int, inverse: bool) -> None:
    bits = _bits(rows.length)
    may_be_small = bits <= _LARGE_TILE_BITS
    defines = {
        **signals.reading(*rows.arrays.values()),
        "AXES": rows.axes,
        "LENGTH-BITS": bits,
        "DONE-BITS": _bits(done),
        "RADIX-BITS": _bits(radix),
        "TILE-BITS": max(bits, _SMALL_TILE_BITS) if may_be_small else _LARGE_TILE_BITS,
        "INVERSE": inverse,
    }
    arrays = {param: signals.with_axis_of_parts(each) for param, each in rows.arrays.items()}
    plan.launch("fourier/power-of-two", defines, {**arrays, "POINTS": rows.rows * rows.length})


def _launch_mixed_radix(plan: PlanBuilder, target: Target, rows: Rows, done: int, radix: int, inverse: bool) -> None:
    x, y = rows.arrays.values()
    longest = _SHORT_COLUMN if radix <= _SHORT_COLUMN else factors.LARGEST_RADIX
    width = _ROW_BYTES // y.itemsize * _SHORT_COLUMN // longest
    tile = {"COLUMNS-AT-ONCE": width, "SHARERS": _THREADS // width, "LONGEST": longest}
    for part in _joined(rows, _SHORT_COLUMN // rows.length):
        shape = _Pass.of(part, rows.length, done, radix)
        arguments = shape.arguments(target, shape.tiles(width), _MOST_ROWS_FOR_A_BLOCK // shape.height, inverse)
        arguments["MORE-RADICES"], arguments["RADICES"] = divmod(_as_bytes(radix), 2**32)
        plan.launch("fourier/mixed-radix", {**signals.reading(x, y), **tile, "AXES": part.axes}, arguments)


def _launch_on_vectors(plan: PlanBuilder, target: Target, rows: Rows, done: int, radix: int, inverse: bool) -> None:
    """A radix that is the whole length may take two passes, in one launch."""
    x, y = rows.arrays.values()
    tile = vector_tiles.defines(target, y.itemsize)
    first = vector_tiles.first_radix(target, radix, y.itemsize) if radix == rows.length else radix
    for part in _joined(rows, vector_tiles.signals_in_a_column(target, rows.length, y.itemsize)):
        shape = _Pass.of(part, rows.length, done, first)
        tiles, rows_of_each = (part.rows, radix // tile["WIDTH"]) if first < radix else (shape.tiles(tile["WIDTH"]), 0)
        most = _MOST_ROWS_FOR_A_BLOCK // max(shape.height, rows_of_each)
        arguments = shape.arguments(target, tiles, most, inverse)
        arguments |= {"RADICES": _as_bytes(first), "NEXT-RADICES": _as_bytes(radix // first)}
        if first < radix:
            arguments["SCALE"] = 1 / radix if inverse else 1.0
        arguments |= {f"{name}-PITCH": signals.interleaved(each).steps[-2] for name, each in part.arrays.items()}
        arguments["PACE"] = vector_tiles.pace(first, radix // first)
        reading = {**signals.reading(x, y), "LOAD": signals.LOADS[signals.component_type(x)]}
        plan.launch("fourier/vector-pass", {**reading, **tile, "AXES": part.axes}, arguments)


class _Pass(NamedTuple):
    """A pass of a run-time radix, as its kernels see it."""

    rows: Rows
    length: int
    done: int
    radix: int
    height: int
    columns: int  # in a group
    groups: int  # in a signal

    @classmethod
    def of(cls, rows: Rows, length: int, done: int, radix: int) -> "_Pass":
        if radix == length:
            return cls(rows, length, done, radix, height=rows.length, columns=rows.rows, groups=1)
        columns = done if done > 1 else length // radix
        return cls(rows, length, done, radix, height=radix, columns=columns, groups=length // (radix * columns))

    def tiles(self, width: int) -> int:
        return (1 if self.radix == self.length else self.rows.rows) * self.groups * ceil_div(self.columns, width)

    def arguments(self, target: Target, tiles: int, most_for_a_block: int, inverse: bool) -> dict[str, Argument]:
        return {
            **{param: signals.interleaved(each) for param, each in self.rows.arrays.items()},
            "RADIX": self.radix,
            "HEIGHT": self.height,
            "DONE": self.done,
            "COLUMNS": self.columns,
            "GROUPS": self.groups,
            "TILES": tiles,
            "TILES-EACH": min(ceil_div(tiles, 8 * target.multiprocessors), most_for_a_block),
            "INVERSE": inverse,
            "SCALE": 1 / self.length if inverse and self.done * self.radix == self.length else 1.0,
        }


def _as_bytes(radix: int) -> int:
    return int.from_bytes(factors.round_radices(radix), "little")


def _joined(rows: Rows, most: int) -> Iterator[Rows]:
    """Makes one row of so many adjacent signals. Any that are left over make a launch of their own."""
    *leading, count, length = rows.arrays["X"].shape
    most = min(most, count)
    if most <= 1 or any(each.byte_strides[-2] != length * each.itemsize for each in rows.arrays.values()):
        yield rows
        return
    full, rest = divmod(count, most)
    for first, joined_rows, each_row in [(0, full, most), (full * most, 1, rest)][: 1 + (rest > 0)]:
        shape, arrays = (*leading, joined_rows, each_row * length), {}
        for param, array in rows.arrays.items():
            *outer, step, _ = array.byte_strides
            arrays[param] = array.restrided(shape, (*outer, step * each_row, array.itemsize), first * step)
        yield Rows(arrays, rows.axes, math.prod(shape[:-1]), shape[-1])

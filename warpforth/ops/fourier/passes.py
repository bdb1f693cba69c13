"""Plans the transform of a smooth length, as passes of Stockham's algorithm."""

import math
from collections.abc import Iterator

from warpforth.ops.common.sizing import ceil_div, has_vector_warps
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.fourier import factors, signals
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder
from warpforth.target import Target

# For powers of two, the logarithm of the points for each block. The smaller tile makes more blocks.
_SMALL_TILE_BITS, _LARGE_TILE_BITS = 10, 12
# With a shorter radix, only the large tile's transposition reaches all the banks of shared memory.
_LEAST_BITS_IN_A_SMALL_TILE = 4
_MOST_BITS_IN_ONE_OF_SEVERAL_PASSES = 10  # with more, a tile's rows would be shorter than a sector of memory

_ROW_BYTES = 128  # of a tile of mixed radices: two vectors, or all the banks
_SHORT_COLUMN = 256  # the points in a column, where a tile of such rows is to fit in a first-level cache
_THREADS = 256  # in a block, unless it is one vector
_LANES = 16  # the most in such a vector
_MOST_ROWS_FOR_A_BLOCK = 8192  # of the tiles that share its tables


def takes_any_strides(target: Target, length: int) -> bool:
    """Whether the length has a kernel of its own. The other kernel needs a row's points to be adjacent."""
    return length.bit_count() == 1 and not has_vector_warps(target)


class Passes:
    """Adds transforms to a plan. Those that need scratch memory share it, so the first must be the largest."""

    def __init__(self, plan: PlanBuilder, target: Target) -> None:
        self._plan, self._target = plan, target
        self._scratch: ArrayRef | None = None

    def transform(self, x: ArrayRef, y: ArrayRef, *, may_alias: bool, inverse: bool = False) -> None:
        """Adds the launches that transform `x` into `y`. `may_alias` says that they might be the same array."""
        if takes_any_strides(self._target, length := x.shape[-1]):
            radices, launch = _powers_of_two(length), _launch_power_of_two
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
    may_be_small = _LEAST_BITS_IN_A_SMALL_TILE <= bits <= _LARGE_TILE_BITS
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
    tile, length = _tile(target, radix, y.itemsize), rows.length
    for part in _with_short_signals_joined(target, rows):
        if radix == length:
            height, columns, groups, count = part.length, part.rows, 1, 1
        else:
            height, columns, count = radix, done if done > 1 else length // radix, part.rows
            groups = length // (radix * columns)
        tiles = count * groups * ceil_div(columns, int(tile["COLUMNS-AT-ONCE"]))
        arguments: dict[str, Argument] = {
            **{param: signals.interleaved(each) for param, each in part.arrays.items()},
            "RADIX": radix,
            "RADICES": int.from_bytes(factors.round_radices(radix), "little"),
            "HEIGHT": height,
            "DONE": done,
            "COLUMNS": columns,
            "GROUPS": groups,
            "TILES": tiles,
            "TILES-EACH": min(ceil_div(tiles, 8 * target.multiprocessors), _MOST_ROWS_FOR_A_BLOCK // height),
            "INVERSE": inverse,
            "SCALE": 1 / length if inverse and done * radix == length else 1.0,
        }
        plan.launch("fourier/mixed-radix", {**signals.reading(x, y), **tile, "AXES": part.axes}, arguments)


def _tile(target: Target, radix: int, point_size: int) -> Defines:
    columns, longest, spare = _ROW_BYTES // point_size, factors.LARGEST_RADIX, factors.LARGEST_PRIME + 1
    if has_vector_warps(target):
        return {"COLUMNS-AT-ONCE": columns, "SHARERS": 1, "LONGEST": longest, "SPARE": spare}
    longest = _SHORT_COLUMN if radix <= _SHORT_COLUMN else longest
    columns = columns * _SHORT_COLUMN // longest
    return {"COLUMNS-AT-ONCE": columns, "SHARERS": _THREADS // columns, "LONGEST": longest, "SPARE": spare}


def _with_short_signals_joined(target: Target, rows: Rows) -> Iterator[Rows]:
    """Makes one row of as many adjacent signals as fill a column. Any that are left over make a launch of their own."""
    *leading, count, length = rows.arrays["X"].shape
    most = min(_SHORT_COLUMN // length, count)
    if has_vector_warps(target):
        # Whole vectors are enough, and a small tile is fetched while the one before it is transformed.
        most = min(most, math.lcm(length, _LANES) // length)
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

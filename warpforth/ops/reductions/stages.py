"""Plans the launches of a reduction. Each folds the segments of an axis, and the next folds what that leaves."""

import math
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.axis_order import slabs
from warpforth.ops.common.compensated_sums import CARRY_INTERVAL
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.common.thread_groups import reduction_layout
from warpforth.ops.plan import FLOATS_AND_F64, Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type
from warpforth.target import Target

_THREADS = 256
_MOST_SEGMENTS = 4096
_FEWEST_STEPS, _MOST_STEPS = 32, 1024  # of one thread through a segment
_WAVES = 64  # of blocks, so that the last of them leaves the GPU idle for little of the time
_WIDEST_PACK = 4  # a wider one would cost more in registers and shared memory than it saves in loads
_ROWS_FOR_A_THREAD = 16


class Partials(NamedTuple):
    """What a stage reads: the caller's array, or the results of the stage before."""

    values: ArrayRef
    found: ArrayRef | None = None  # for argmax, the index in the caller's array of each value
    # If several rows have been joined into one, each had `run` values, whose indices count from its own start.
    run: int = 1
    run_length: int = 0


class Folder:
    """Adds the launches of one reduction to a plan. `hooks` are the kernels' Forth for it."""

    def __init__(self, plan: PlanBuilder, target: Target, hooks: Defines, dtype: DType | str, *, op: str) -> None:
        self._plan, self._target, self._hooks = plan, target, hooks
        is_float = dtype in FLOATS_AND_F64
        self._wide = arithmetic_type(dtype) if is_float else dtypes.I64
        self._is_argmax, self._is_float_sum = op == "argmax", is_float and op == "sum"

    def fold(self, source: Partials, axis: int, result: ArrayRef) -> None:
        """Folds all of an axis into `result`, in which that axis has one element."""
        source = self.stage(source, axis, result)
        while source.values.shape[axis] > 1:
            source = self.stage(source, axis, result, is_first=False)

    def stage(self, source: Partials, axis: int, result: ArrayRef | None = None, *, is_first: bool = True) -> Partials:
        """Folds each segment of an axis. If there is just one, it goes to the `result`, and otherwise to scratch."""
        before, length, after = source.values.shape[:axis], source.values.shape[axis], source.values.shape[axis + 1 :]
        segment = _segment(self._target, math.prod(before), length, math.prod(after), is_first=is_first)
        shape = (*before, max(ceil_div(length, segment), 1), *after)
        if shape[axis] > 1:
            result = None
        if self._is_argmax:
            folded = Partials(self._plan.scratch(shape, self._wide), result or self._plan.scratch(shape, dtypes.I64))
        else:
            folded = Partials(result or self._plan.scratch(shape, self._wide))

        # An axis that is too long for a param is taken in parts.
        longest = limits.DIMENSION // segment * segment
        for first in range(0, max(length, 1), longest):
            end = min(first + longest, length)
            read, written = (first, end), (first // segment, max(ceil_div(end, segment), 1))
            params = {
                "Y": (folded.values, written),
                "FOUND": (folded.found, written),
                "X": (source.values, read),
                "ORIGINS": (source.found, read),
            }
            arrays = {param: array.sliced(axis, *span) for param, (array, span) in params.items() if array}
            for piece in slabs(arrays, axis):
                self._launch(piece, source, segment, first, has_columns=bool(after))
        return folded

    def _launch(self, piece: Rows, source: Partials, segment: int, first: int, *, has_columns: bool) -> None:
        x, y = piece.arrays["X"], piece.arrays["Y"]
        length, segments = x.shape[-2], y.shape[-2]
        defines = {**self._hooks, "WIDE": str(self._wide), "T": str(x.dtype), "TY": str(y.dtype), "AXES": piece.axes}
        defines |= {f"{param}?": False for param in ("FOUND", "ORIGINS") if param not in piece.arrays}
        arguments: dict[str, Argument] = {"SEGMENT": segment, "FIRST": first}
        if has_columns:
            width = 1 if has_vector_warps(self._target) else min(vector_width(piece.length, x), _WIDEST_PACK)
            packs = piece.rows * piece.length // width
            block = across, step = _column_block(packs, length)
            kernel, grid = "reductions/reduce-columns", (ceil_div(packs, across), segments)
            defines["WIDTH"] = width
            arguments |= piece.arrays
        else:
            rows = {param: each.reshaped(*each.shape[:-1]) for param, each in piece.arrays.items()}
            layout = reduction_layout(
                self._target, piece.rows, length, rows["X"], most_threads=_THREADS, segments=segments
            )
            kernel, grid, block, step = "reductions/reduce-rows", layout.grid, layout.block, layout.chunk
            defines |= layout.defines
            arguments |= {**rows, "RUN": source.run, "RUN-LENGTH": source.run_length}
        defines["LONG"] = self._is_float_sum and min(length, segment) > CARRY_INTERVAL * step
        self._plan.launch(kernel, defines, arguments, grid, block)


def _segment(target: Target, outer: int, length: int, inner: int, *, is_first: bool) -> int:
    """The elements along the axis that one block folds.

    Along the last axis this follows from the length alone, so that a batch sums each row as it would singly.
    """
    if has_vector_warps(target):
        longest_unsplit = shortest_segment = limits.WARP * _MOST_STEPS
        wanted_blocks = 16
    else:
        longest_unsplit, shortest_segment = 16_384, 4096
        wanted_blocks = _WAVES * blocks_to_saturate(target)
    if inner == 1:
        if length <= longest_unsplit:
            return max(length, 1)
        return max(power_of_two(ceil_div(length, _MOST_SEGMENTS)), shortest_segment)
    across, down = _column_block(outer * inner, length)
    wanted_segments = ceil_div(wanted_blocks, ceil_div(outer * inner, across))
    # A later stage has too few values to be worth another launch.
    steps = min(max(ceil_div(length, wanted_segments * down), _FEWEST_STEPS), _MOST_STEPS) if is_first else _MOST_STEPS
    return max(steps * down, ceil_div(length, most_blocks_along_y(target)))


def _column_block(columns: int, length: int) -> tuple[int, int]:
    """A block of up to a warp's worth of columns, and as many rows as then fit and have work."""
    down = min(_THREADS // min(power_of_two(columns), limits.WARP), power_of_two(length // _ROWS_FOR_A_THREAD))
    return _THREADS // down, down

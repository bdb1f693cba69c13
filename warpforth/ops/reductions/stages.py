"""Plans the launches of a reduction. Each folds the segments of an axis, and the next folds what that leaves."""

import math
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.axis_order import slabs
from warpforth.ops.common.size_classes import is_short
from warpforth.ops.common.sizing import ceil_div, has_vector_warps
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.plan import FLOATS_AND_F64, Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type
from warpforth.ops.reductions import divisions
from warpforth.target import Target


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
        self._wide = arithmetic_type(dtype) if dtype in FLOATS_AND_F64 else dtypes.I64
        self._is_argmax = op == "argmax"

    def fold(self, source: Partials, axis: int, result: ArrayRef) -> None:
        """Folds all of an axis into `result`, in which that axis has one element."""
        if divisions.should_widen(self._target, source.values, axis) and not self._is_argmax:
            source = self.stage(self._widened_stage(source.values, axis, result), axis, result, is_first=False)
        else:
            source = self.stage(source, axis, result)
        while source.values.shape[axis] > 1:
            source = self.stage(source, axis, result, is_first=False)

    def stage(self, source: Partials, axis: int, result: ArrayRef | None = None, *, is_first: bool = True) -> Partials:
        """Folds each segment of an axis. If there is just one, it goes to the `result`, and otherwise to scratch."""
        before, length, after = source.values.shape[:axis], source.values.shape[axis], source.values.shape[axis + 1 :]
        segment = divisions.segment(self._target, math.prod(before), length, math.prod(after), is_first=is_first)
        segment = min(segment, limits.DIMENSION)
        shape = (*before, max(ceil_div(length, segment), 1), *after)
        final = result if shape[axis] == 1 else None
        if self._is_argmax:
            folded = Partials(self._plan.scratch(shape, self._wide), final or self._plan.scratch(shape, dtypes.I64))
        else:
            folded = Partials(final or self._plan.scratch(shape, self._wide))
        self._fold_segments(source, folded, axis, segment, result, is_first=is_first)
        return folded

    def _widened_stage(self, x: ArrayRef, axis: int, result: ArrayRef) -> Partials:
        """A first stage that joins a warp's worth of short rows into one, so that its vectors are full."""
        before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        (rows, rest), inner = divmod(length, limits.WARP), math.prod(after)
        segment = divisions.segment(self._target, math.prod(before), rows, limits.WARP * inner, is_first=True)
        kept = ceil_div(rows, segment) * limits.WARP
        folded = self._plan.scratch((*before, kept + rest, *after), self._wide)
        for joined, read, written in (
            (limits.WARP, (0, length - rest), (0, kept)),
            (rest, (length - rest, length), (kept, kept + rest)),
        ):
            if joined:
                source, target = (
                    Partials(each.sliced(axis, start, end).reshaped(*before, (end - start) // joined, joined * inner))
                    for each, (start, end) in ((x, read), (folded, written))
                )
                self._fold_segments(source, target, axis, segment, result, is_first=True)
        return Partials(folded)

    def _fold_segments(
        self, source: Partials, folded: Partials, axis: int, segment: int, result: ArrayRef | None, *, is_first: bool
    ) -> None:
        length, has_columns = source.values.shape[axis], len(source.values.shape) > axis + 1
        rounded = result.dtype if result and not self._is_argmax and result.dtype != self._wide else None
        is_short_rows = has_vector_warps(self._target) and is_short(length) and not has_columns and not source.found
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
                if is_short_rows and is_first:
                    self._launch_for_short_rows(piece)
                else:
                    self._launch(piece, source, segment, first, rounded, has_columns=has_columns, is_first=is_first)

    def _launch_for_short_rows(self, piece: Rows) -> None:
        x, y = piece.arrays["X"], piece.arrays["Y"]
        arrays = {
            param: each.reshaped(*each.shape[: -1 if param == "X" else -2]) for param, each in piece.arrays.items()
        }
        threads, height = divisions.of_short_rows(self._target, x.shape[-2])
        defines = {hook: code for hook, code in self._hooks.items() if hook != "CARRY-FOLD"}
        defines |= {"WIDE": str(self._wide), "T": str(x.dtype), "TY": str(y.dtype), "THREADS": threads}
        defines |= {} if self._is_argmax else {"FOUND?": False}
        self._plan.launch("reductions/reduce-short-rows", defines, {**arrays, "HEIGHT": height})

    def _launch(
        self,
        piece: Rows,
        source: Partials,
        segment: int,
        first: int,
        rounded: DType | str | None,
        *,
        has_columns: bool,
        is_first: bool,
    ) -> None:
        """`rounded` is the type of the reduction's result, if that is narrower than the arithmetic."""
        arrays, x = dict(piece.arrays), piece.arrays["X"]
        defines = {**self._hooks, "WIDE": str(self._wide), "T": str(x.dtype), "AXES": piece.axes}
        if rounded:
            # One kernel stores either type, since it has a param for each, of which one is empty.
            y = arrays["Y"]
            empty = self._plan.unused(self._wide).reshaped(*y.shape[:-2], 0, y.shape[-1])
            is_final = y.dtype == rounded
            arrays |= {"Y": empty, "ROUNDED": y} if is_final else {"ROUNDED": empty._replace(dtype=rounded)}
            defines["TY"] = str(rounded)
        defines |= {f"{param}?": False for param in ("ROUNDED", "FOUND", "ORIGINS") if param not in arrays}
        arguments: dict[str, Argument] = {"SEGMENT": segment, "FIRST": first}
        if has_columns:
            division = divisions.of_columns(self._target, piece, segment, is_first=is_first)
        else:
            division = divisions.of_rows(self._target, piece, segment, is_first=is_first)
            arrays = {param: each.reshaped(*each.shape[:-1]) for param, each in arrays.items()}
            arguments |= {"RUN": source.run, "RUN-LENGTH": source.run_length}
        grid = division.blocks, piece.arrays["Y"].shape[-2]
        arguments |= arrays | division.arguments
        self._plan.launch(division.kernel, defines | division.defines, arguments, grid, division.block)

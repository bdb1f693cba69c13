"""Sums, extremes and the places of maxima, along an axis or over a whole array."""

import math
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import (
    CARRY_INTERVAL,
    MOST_BLOCKS_ALONG_Y,
    PLENTY_OF_BLOCKS,
    ceil_div,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.thread_groups import team_defines, team_extents
from warpforth.ops.operation import FLOATS, INTEGERS, Operation, kernel
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

# Each one's word, and its identity among floats and among integers.
_FOLDS = {
    "sum": ("ANY+", "0.0", "0"),
    "max": ("ANYMAX", "FINF FNEGATE", str(dtypes.CELL_MIN)),
    "min": ("ANYMIN", "FINF", str(dtypes.CELL_MAX)),
    "argmax": ("ANYMAX", "FINF FNEGATE", str(dtypes.CELL_MIN)),
}
_THREADS = 256
_MOST_SEGMENTS = 1024
_LONGEST_RUN = 1024  # of rows for one thread
_CPU_SEGMENT = limits.WARP * _LONGEST_RUN


class _Stage(NamedTuple):
    """One launch, which folds each `segment` of the middle axis of `[outer, length, inner]`."""

    outer: int
    length: int
    inner: int
    segment: int

    @property
    def segments(self) -> int:
        return max(ceil_div(self.length, self.segment), 1)


@untraced
def reduce(x: Any, op: str, axis: int | None = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """The `"sum"`, `"max"`, `"min"` or `"argmax"` along `axis`, or of all of `x` as an array with no dimensions.

    `x` holds floats or integers. The result has its type, except that `argmax` and a sum of integers, which wraps,
    are int64. As in NumPy a NaN wins, `argmax` gives the first of equals, and only a sum may be of nothing.
    No atomics are used, so a call always gives the same bits.
    """
    operation = Operation("reduce", device, out)
    source = operation.input("x", x, FLOATS + INTEGERS)
    if not isinstance(op, str) or op not in _FOLDS:
        raise operation.refusal("op", '"sum", "max", "min" or "argmax"', op)
    before, length, after = _split(operation, source.shape, axis)
    if length == 0 and op != "sum":
        raise operation.error("x", f"has the shape {source.shape}, so there is nothing to take the {op} of")
    is_float, finds = source.dtype in FLOATS, op == "argmax"
    wide = dtypes.F32 if is_float else dtypes.I64
    result = operation.output(before + after, dtypes.I64 if finds or (op == "sum" and not is_float) else source.dtype)
    fold, *identities = _FOLDS[op]
    hooks = {"FOLD": fold, "IDENTITY": identities[not is_float], "BEATS": "FLOAT-BEATS" if is_float else ">"}
    hooks["CARRY-FOLD"] = "CARRY" if is_float else "( total part -- total part )"
    rounds = is_float and op == "sum"

    outer, inner, origins = math.prod(before), math.prod(after), None
    while outer and inner:
        stage = _Stage(outer, length, inner, _segment(operation, outer, length, inner, is_first=origins is None))
        is_last, shape = stage.segments == 1, (outer, stage.segments, inner)
        values = result if is_last and not finds else operation.scratch(shape, wide)
        found = result if is_last and finds else operation.scratch(shape if finds else (0,), dtypes.I64)
        arrays = {"X": source, "Y": values, "ORIGINS": origins or found, "FOUND": found}
        _launch(operation, stage, arrays, wide, rounds, **hooks, FINDS=finds, RESUMES=finds and origins is not None)
        if is_last:
            break
        source, origins, length = values, found, stage.segments
    return operation.result


def _split(
    operation: Operation, shape: tuple[int, ...], axis: int | None
) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    if axis is None:
        return (), math.prod(shape), ()
    if not shape:
        raise operation.error("axis", "must be None, as `x` has no dimensions")
    axis = operation.integer("axis", axis, -len(shape), len(shape) - 1) % len(shape)
    return shape[:axis], shape[axis], shape[axis + 1 :]


def _segment(operation: Operation, outer: int, length: int, inner: int, *, is_first: bool) -> int:
    """Along the last axis this follows from the length alone, so that a batch sums each row as it would singly."""
    if inner == 1:
        if length <= (16_384 if operation.gpu else _CPU_SEGMENT):
            return max(length, 1)
        return max(power_of_two(ceil_div(length, _MOST_SEGMENTS)), 4096 if operation.gpu else _CPU_SEGMENT)
    across, down = _column_block(outer * inner, length)
    wanted = ceil_div(16 * PLENTY_OF_BLOCKS if operation.gpu else 16, ceil_div(outer * inner, across))
    # The segments' results are too few to be worth a third launch.
    run = min(max(ceil_div(length, wanted * down), 32), _LONGEST_RUN) if is_first else _LONGEST_RUN
    return max(run * down, ceil_div(length, MOST_BLOCKS_ALONG_Y))


def _column_block(columns: int, length: int) -> tuple[int, int]:
    """Up to a warp's worth of columns, and as many rows as then fit, but never more than there is work for."""
    down = min(_THREADS // min(power_of_two(columns), limits.WARP), power_of_two(length // 16))
    return _THREADS // down, down


def _launch(
    operation: Operation, stage: _Stage, arrays: dict[str, ArrayRecord], wide: DType, rounds: bool, **defines: int | str
) -> None:
    """`rounds` says that the fold is a sum of floats."""
    x, y = arrays["X"], arrays["Y"]
    defines |= {"T": str(x.dtype), "TY": str(y.dtype), "WIDE": str(wide)}
    terms = min(stage.length, stage.segment)
    args = {**arrays, "N": stage.length, "SEGMENT": stage.segment}
    if stage.inner == 1:
        team = team_defines(operation, stage.length, x, most_threads=_THREADS)
        defines["LONG"] = rounds and terms > CARRY_INTERVAL * team["TEAM"] * team["SHARE"]
        grid, block = team_extents(team, stage.outer, stage.segments)
        operation.launch(kernel("reduce-rows", **defines, **team), args | {"ROWS": stage.outer}, grid, block)
        return
    # Wider packs would cost more in registers and shared memory than they save in loads.
    width = min(vector_width(stage.inner, x, y), 4) if operation.gpu else 1
    packs = stage.outer * stage.inner // width
    block = _column_block(packs, stage.length)
    defines["LONG"] = rounds and terms > CARRY_INTERVAL * block[1]
    args |= {"OUTER": stage.outer, "INNER": stage.inner}
    grid = ceil_div(packs, block[0]), stage.segments
    operation.launch(kernel("reduce-columns", **defines, WIDTH=width), args, grid, block)

"""Plans the launches of elementwise.forth, for every op that maps the matching elements of arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.axis_order import axes_by_stride
from warpforth.ops.common.size_classes import lanes_for, widest_or_one
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, power_of_two, vector_lanes
from warpforth.ops.common.strided_rows import LEADING_AXES, Rows, strided_rows
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder, ScalarRef, UserHook, arithmetic_type
from warpforth.ops.pointwise.widening import widened
from warpforth.target import Target

MOST_OPERANDS = 8
_OPTIONAL_PARAMS = ("Y2", *(f"{kind}{n + 1}" for kind in ("X", "NUMBER-") for n in range(MOST_OPERANDS)))
_THREADS = 128
_TILE, _TRANSPOSED_TILE = 2**13, 2**15  # elements
_SHORTEST_TO_TURN = 64  # of the sides of a transposed matrix
# Of rows that are better taken down their columns if an input is transposed. AVX2's masks cost more than AVX-512's.
_LONGEST_THIN_ROW, _LONGEST_WITH_CHEAP_MASKS = 12, 6
_TURNED_COLUMNS = 512  # of all the transposed inputs together, which then fit in the nearest cache


class _Layout(NamedTuple):
    """The kernel's constants for one launch, and the size of its tiles if it has any."""

    defines: dict[str, int]
    height: int = 1
    breadth: int = 1


def map_elements(
    plan: PlanBuilder,
    target: Target,
    code: str,
    operands: Sequence[ArrayRef | ScalarRef],
    *results: ArrayRef,
    user_hook: UserHook | None = None,
    backwards: bool = False,
    has_huge_number: bool = False,
    broadcasts: bool = False,
    may_widen: bool = True,
) -> None:
    """Adds the launch in which `code` takes an element of each operand, and leaves one for each of the results.

    The arrays have any strides, and are known to broadcast to the results' shape. Two results need three operands.
    With `backwards`, a GPU starts at the arrays' end. `has_huge_number` says that a number is past the range of f32.
    With `broadcasts`, all operands but the first count as broadcast at any shape and rank, which takes fewer kernels.
    Unless `may_widen` is false, a small operand may be written out first, so that short rows can be joined.
    """
    y = results[0]
    if not y.length and not user_hook:  # a mistake in a caller's code is an error for empty arrays too
        return
    arrays = dict(zip(("Y", "Y2"), results, strict=False))
    numbers: dict[str, Argument] = {}
    wide = arithmetic_type(y.dtype)
    defines: dict[str, int | str] = {"T": str(y.dtype), "WIDE": str(wide), "ARITY": len(operands)}
    defines["NUMBER"] = str(dtypes.F64 if has_huge_number else wide)
    defines["BACKWARDS"] = backwards and not has_vector_warps(target)
    defines[f"OF-{len(operands)}" if len(results) == 1 else "BOTH-OF-3"] = code
    for n, operand in enumerate(operands, 1):
        if isinstance(operand, ScalarRef):
            numbers[f"NUMBER-{n}"] = operand
        else:
            arrays[f"X{n}"], defines[f"T{n}"] = operand.broadcast_to(y.shape), str(operand.dtype)
    defines |= {f"{param}?": False for param in _OPTIONAL_PARAMS if param not in arrays | numbers}

    inputs = [param for param in arrays if param.startswith("X")]
    broadcast = inputs[1:] if broadcasts else [param for param in inputs if arrays[param].is_broadcast()]
    # Axes that happen to have one element, or to merge, are not worth a kernel of their own.
    least_axes = 2 if broadcasts else min(len(y.shape) - 1, 2) if broadcast else 0
    streams = len(inputs) - len(broadcast)

    def copied(array: ArrayRef) -> ArrayRef:
        map_elements(plan, target, "", [array], copy := plan.scratch(array.shape, array.dtype), may_widen=False)
        return copy

    pieces = _merged(arrays)
    if has_vector_warps(target) and may_widen:
        pieces = [each for rows in pieces for each in widened(rows, copied, splits_rows=not broadcasts)]
    if has_vector_warps(target):
        pieces = [_along_columns_if_thin(target, rows) for rows in pieces]
    for rows in pieces:
        layout = _tiles(target, rows, broadcast) if has_vector_warps(target) else _chunks(rows, streams, least_axes)
        sizes = {"LENGTH": rows.rows * rows.length, "HEIGHT": layout.height, "BREADTH": layout.breadth}
        constants = defines | layout.defines | {"REPEATED": _bits(rows, inputs, _repeats)}
        plan.launch("pointwise/elementwise", constants, {**rows.arrays, **numbers, **sizes}, user_hook=user_hook)


def _merged(arrays: Mapping[str, ArrayRef]) -> Iterable[Rows]:
    """Takes the axes in Y's order in memory, so that stores are coalesced and arrays transposed alike merge."""
    if not arrays["Y"].length:
        return [Rows({param: each.reshaped(1, 1, 1, 1, 0) for param, each in arrays.items()}, axes=1, rows=1, length=0)]
    order = axes_by_stride(arrays["Y"])
    ordered = {param: each.transposed(*order) if order else each for param, each in arrays.items()}
    return strided_rows(ordered, is_pointwise=True)


def _bits(rows: Rows, inputs: Iterable[str], holds: Callable[[ArrayRef], bool]) -> int:
    """A bit for each of these inputs of which something holds."""
    return sum(1 << (int(param[1:]) - 1) for param in inputs if holds(rows.arrays[param]))


def _repeats(array: ArrayRef) -> bool:
    """Whether it has one value for a whole row."""
    return not array.has_unit_stride and not array.steps[-1]


def _is_shared(array: ArrayRef) -> bool:
    """Whether neighbouring rows have the same values, and more than one."""
    return not _repeats(array) and (array.shape[-2] == 1 or not array.steps[-2])


def _is_transposed(array: ArrayRef) -> bool:
    return array.shape[-2] > 1 and array.steps[-2] == 1 and abs(array.steps[-1]) > 1


def _along_columns_if_thin(target: Target, rows: Rows) -> Rows:
    """Exchanges the last two axes if rows are very short and an input is transposed, so that vectors are full."""
    height = rows.arrays["Y"].shape[-2]
    longest = _LONGEST_WITH_CHEAP_MASKS if target.vector_bytes == 64 else _LONGEST_THIN_ROW
    if rows.length > longest or height < _SHORTEST_TO_TURN or not any(map(_is_transposed, rows.arrays.values())):
        return rows
    arrays = {param: each.transposed() for param, each in rows.arrays.items()}
    return rows._replace(arrays=arrays, rows=rows.rows // height * rows.length, length=height)


def _tiles(target: Target, rows: Rows, broadcast: Iterable[str]) -> _Layout:
    """For vector warps: a vector for each tile."""
    defines = {"BY-TILES": True, "AXES": LEADING_AXES, "ITEMS": 1}
    transposed = _bits(rows, (param for param in rows.arrays if param.startswith("X")), _is_transposed)
    matrix_height = rows.arrays["Y"].shape[-2]
    if transposed and min(matrix_height, rows.length) >= _SHORTEST_TO_TURN:
        side = vector_lanes(target, 4)
        strip = _TURNED_COLUMNS // power_of_two(transposed.bit_count())
        breadth = min(rows.length, strip)
        defines |= {"THREADS": side, "TRANSPOSED": transposed, "STRIP": strip}
        return _Layout(defines, ceil_div(_TRANSPOSED_TILE, breadth * side) * side, breadth)
    # A thin matrix that is transposed is gathered. A tile has all its rows, so that it uses the whole of each line.
    widest = _TILE // power_of_two(min(matrix_height, _SHORTEST_TO_TURN)) if transposed else _TILE
    breadth = max(min(rows.length, widest), 1)
    defines["THREADS"] = lanes_for(target, rows.length) if rows.rows > 1 else limits.WARP
    defines["SHARED"] = _bits(rows, broadcast, _is_shared)
    return _Layout(defines, _TILE // breadth, breadth)


def _chunks(rows: Rows, streams: int, least_axes: int) -> _Layout:
    """For a GPU: a block for each chunk. If few arrays stream from memory, a thread needs more items in flight."""
    adjacent = [each for each in rows.arrays.values() if each.has_unit_stride]
    width = widest_or_one(rows.length, rows.arrays["Y"], *adjacent)
    widest = limits.WIDEST_ACCESS // rows.arrays["Y"].itemsize
    items = max(2 * widest, 8) if streams <= 1 else max(widest, 8 if streams == 2 else 4)
    axes = max(rows.axes if rows.rows > 1 else 0, least_axes)
    return _Layout({"AXES": axes, "THREADS": _THREADS, "ITEMS": max(items, width), "WIDTH": width})

"""Plans the launches of elementwise.forth, for every op that maps the matching elements of arrays."""

from collections.abc import Iterable, Mapping, Sequence

from warpforth import dtypes, limits
from warpforth.ops.common.axis_order import axes_by_stride
from warpforth.ops.common.sizing import has_vector_warps, power_of_two, vector_width
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder, ScalarRef, UserHook, arithmetic_type
from warpforth.target import Target

MOST_OPERANDS = 8
_OPTIONAL_PARAMS = ("Y2", *(f"{kind}{n + 1}" for kind in ("X", "NUMBER-") for n in range(MOST_OPERANDS)))
_THREADS, _THREADS_FOR_VECTOR_WARPS = 128, 512
# A vector that is mostly empty is still faster than one that gathers.
_SHORTEST_VECTOR_ROW = 8


def map_elements(
    plan: PlanBuilder,
    target: Target,
    code: str,
    operands: Sequence[ArrayRef | ScalarRef],
    *results: ArrayRef,
    user_hook: UserHook | None = None,
    backwards: bool = False,
    has_huge_number: bool = False,
) -> None:
    """Adds the launch in which `code` takes an element of each operand, and leaves one for each of the results.

    The arrays have any strides, and are known to broadcast to the results' shape. Two results need three operands.
    With `backwards`, a GPU starts at the arrays' end. `has_huge_number` says that a number is past the range of f32.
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

    for rows in _merged(arrays):
        layout = _layout(target, rows)
        length = rows.length if layout["BY-ROWS"] else rows.rows * rows.length
        arguments = {**rows.arrays, **numbers, "LENGTH": length}
        plan.launch("pointwise/elementwise", defines | layout, arguments, user_hook=user_hook)


def _merged(arrays: Mapping[str, ArrayRef]) -> Iterable[Rows]:
    """Takes the axes in Y's order in memory, so that stores are coalesced and arrays transposed alike merge."""
    if not arrays["Y"].length:
        return [Rows({param: each.reshaped(1, 1, 1, 1, 0) for param, each in arrays.items()}, axes=1, rows=1, length=0)]
    order = axes_by_stride(arrays["Y"])
    ordered = {param: each.transposed(*order) if order else each for param, each in arrays.items()}
    return strided_rows(ordered, is_pointwise=True)


def _layout(target: Target, rows: Rows) -> dict[str, int]:
    """The kernel's constants for one launch."""
    inputs = {n: each for n in range(MOST_OPERANDS) if (each := rows.arrays.get(f"X{n + 1}"))}
    threads, width, items, by_rows = _THREADS, 1, 1, False
    if has_vector_warps(target):
        threads, by_rows = _THREADS_FOR_VECTOR_WARPS, rows.rows > 1 and rows.length >= _SHORTEST_VECTOR_ROW
        if by_rows:
            threads = min(max(power_of_two(rows.length), limits.WARP), threads)
    else:
        y = rows.arrays["Y"]
        width = vector_width(rows.length, y, *(each for each in rows.arrays.values() if each.has_unit_stride))
        items = _items(width, sum(not each.is_broadcast() for each in inputs.values()))
    return {
        "AXES": rows.axes if rows.rows > 1 else 0,
        "BY-ROWS": by_rows,
        "REPEATED": sum(1 << n for n, each in inputs.items() if not each.has_unit_stride and not each.steps[-1]),
        "THREADS": threads,
        "ITEMS": items,
        "WIDTH": width,
    }


def _items(width: int, streams: int) -> int:
    """A thread's elements of each array. If few arrays stream from memory, it needs more to keep loads in flight."""
    return max(2 * width, 8) if streams <= 1 else max(width, 8 if streams == 2 else 4)

"""Chooses and sizes the kernels of a running sum.

Only the target, the type and the length of a row decide the order of its additions: its batch and its strides do not.
"""

from collections.abc import Iterator, Mapping

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.axis_order import axes_by_stride
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, power_of_two, vector_width
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder
from warpforth.target import Feature, Target

_FAN_OUT = limits.WARP  # of the tree in sum-tree.forth

# With vector warps.
_LONGEST_SERIAL_ROW = 32
_VECTOR_TILE = 16384  # small enough to be in the cache for its second reading
_LONGEST_WHOLE_ROW = 2**17  # of integers, whose sums are the same in any order, and so need no tiles
_GATHERED, _GATHERED_ROWS = 4096, 256  # the elements that a block gathers, and the most rows of a transpose in those

# Without them. A tile has about as many elements as CUB's, and the items are by the size of a sum.
_LONGEST_ROW_IN_A_BAND = 256
_WARPS = 8
_THREADS = _WARPS * limits.WARP
_TILE_ITEMS = {4: 20, 8: 14}
_BAND_ITEMS = {4: 16, 8: 8}
_BAND_MULTIPLE = 8  # rows, so that a band of f32 has whole sectors, whichever way it lies


def scan_rows(plan: PlanBuilder, target: Target, x: ArrayRef, y: ArrayRef) -> None:
    """Adds the launches that give `y` the running sums of the rows of `x`, which is not empty."""
    if has_vector_warps(target):
        longest_short_row, scan_short, scan_long = _LONGEST_SERIAL_ROW, _scan_serial, _scan_vectors
    else:
        longest_short_row, scan_short, scan_long = _LONGEST_ROW_IN_A_BAND, _scan_bands, _scan_tiles
    if x.shape[-1] <= longest_short_row:
        for rows in _rows(x, y):
            scan_short(plan, target, rows)
        return
    y = plan.staged(y) if _is_scattered(y) else y
    if has_vector_warps(target) and y.has_unit_stride and not x.has_unit_stride:
        for rows in _rows(x, y):
            _gather(plan, rows)
        x = y
    for rows in _rows(plan.copied(x) if _is_scattered(x) else x, y):
        scan_long(plan, target, rows)


def _rows(x: ArrayRef, y: ArrayRef) -> Iterator[Rows]:
    """Both arrays as rows. If `x` lies by columns, those that share its lines of memory come together."""
    if _lies_by_columns(x):
        last = len(x.shape) - 1
        order = [*(axis for axis in axes_by_stride(x) if axis != last), last]
        x, y = x.transposed(*order), y.transposed(*order)
    return strided_rows({"X": x, "Y": y})


def _lies_by_columns(array: ArrayRef) -> bool:
    """Whether an element has a nearer neighbour in another row than in its own."""
    *leading, step = map(abs, array.steps)
    return any(extent > 1 and 0 < other < step for extent, other in zip(array.shape, leading, strict=False))


def _is_scattered(array: ArrayRef) -> bool:
    """Whether taking each row by itself would move more memory than a transposing copy does."""
    return _lies_by_columns(array) and abs(array.steps[-1]) > 2


def _sum_type(rows: Rows) -> DType:
    result = rows.arrays["Y"].dtype
    assert isinstance(result, DType)
    return dtypes.F32 if result in dtypes.HALVES else result


def _arithmetic(rows: Rows) -> Defines:
    return {"SUM": str(_sum_type(rows)), "ZERO": "-0.0" if _sum_type(rows).is_float else "0"}


def _elements(rows: Rows) -> Defines:
    x, y = rows.arrays.values()
    term = {"TERM": "NEGATE"} if x.dtype == dtypes.BOOL else {}  # a true flag is -1
    return {"T": str(x.dtype), "TY": str(y.dtype), "AXES": rows.axes, **term}


def _defines(rows: Rows) -> Defines:
    return {**_elements(rows), **_arithmetic(rows)}


def _gather(plan: PlanBuilder, rows: Rows) -> None:
    neighbours = min(rows.rows, _GATHERED_ROWS) if _lies_by_columns(rows.arrays["X"]) else 1
    span = min(_GATHERED // neighbours, rows.length)
    plan.launch("scans/gather-rows", _elements(rows), {**rows.arrays, "BAND": _GATHERED // span, "SPAN": span})


def _scan_serial(plan: PlanBuilder, target: Target, rows: Rows) -> None:
    plan.launch("scans/scan-serial", _defines(rows), {**rows.arrays, "BAND": _VECTOR_TILE // rows.length})


def _scan_bands(plan: PlanBuilder, target: Target, rows: Rows) -> None:
    items = _BAND_ITEMS[_sum_type(rows).size]
    band = min(items * _THREADS // rows.length, (items + 1) * _THREADS // (rows.length | 1))
    orders = {f"{name}-BY-COLUMNS": -_is_scattered(array) for name, array in rows.arrays.items()}
    flat = {f"FLAT-{name}": array for name, array in rows.arrays.items() if array.strides is None}
    defines = {**_defines(rows), "THREADS": _THREADS, "ITEMS": items, **orders}
    plan.launch("scans/scan-bands", defines, {**rows.arrays, **flat, "BAND": band - band % _BAND_MULTIPLE})


def _scan_vectors(plan: PlanBuilder, target: Target, rows: Rows) -> None:
    is_whole = not _sum_type(rows).is_float and rows.length <= _LONGEST_WHOLE_ROW
    tile = rows.length if is_whole else _VECTOR_TILE
    _launch_passes(plan, target, rows, "scans/scan-vectors", {"TILE-LENGTH": _VECTOR_TILE}, {}, tile=tile)


def _scan_tiles(plan: PlanBuilder, target: Target, rows: Rows) -> None:
    size = _sum_type(rows).size
    items, pack = _TILE_ITEMS[size], limits.WIDEST_ACCESS // size
    warps = min(power_of_two(ceil_div(rows.length, items * limits.WARP)), _WARPS)
    # A row may end within a pack, so its length matters only if another row follows it.
    is_wide = vector_width(rows.length if rows.rows > 1 else pack, *rows.arrays.values()) >= pack
    defines = {"WARPS": _WARPS, "ITEMS": items, "WIDTH": pack if is_wide else 1}
    arguments = {"LOG-WARPS": warps.bit_length() - 1}
    _launch_passes(plan, target, rows, "scans/scan-tiles", defines, arguments, tile=items * _THREADS)


def _launch_passes(
    plan: PlanBuilder,
    target: Target,
    rows: Rows,
    kernel: str,
    defines: Defines,
    arguments: Mapping[str, Argument],
    *,
    tile: int,
) -> None:
    """Launches a kernel that takes rows in tiles: once, or twice if its blocks would have to wait and may not."""
    tiles = ceil_div(rows.length, tile)
    defines, arguments = {**_defines(rows), **defines}, {**rows.arrays, "TILES": tiles, **arguments}
    if tiles == 1:
        plan.launch(kernel, defines, arguments)
        return
    nodes = tiles + tiles // (_FAN_OUT - 1)
    cells = plan.scratch((rows.rows * nodes * 2 + 1,), dtypes.I64)
    trees, tickets = cells.reshaped(rows.rows, nodes, 2), cells.sliced(0, cells.length - 1, cells.length)
    if Feature.BLOCK_PROGRESS in target.features:
        plan.launch("scans/clear", {}, {"CELLS": cells})
        plan.launch(kernel, defines, {**arguments, "TREES": trees, "TICKETS": tickets})
        return
    plan.launch(kernel, {**defines, "STORES": 0}, {**arguments, "TREES": trees})
    level = 0
    while _FAN_OUT ** (level + 1) < tiles:
        plan.launch("scans/sum-level", _arithmetic(rows), {"TREES": trees, "TILES": tiles, "LEVEL": level})
        level += 1
    plan.launch(kernel, {**defines, "PUBLISHES": 0}, {**arguments, "TREES": trees})

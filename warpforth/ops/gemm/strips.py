"""Computes a product on the CPU in tiles whose shape is a run-time value: thin and small products, and all of f64."""

from warpforth.ops.common.sizing import ceil_div, vector_lanes
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.flat_arrays import flat_arguments, readable_length
from warpforth.ops.gemm.matrices import Matrices, is_transposed, with_axis_of_one
from warpforth.ops.gemm.split_k import SplitK, sum_type
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder
from warpforth.target import Target

_ROWS, _ROWS_IF_SHORT_OF_REGISTERS = 6, 5  # each has sums in one or two
_WIDEST_VECTOR = 64  # bytes. There are 32 such registers, and 16 of any other
_PANEL_BYTES, _HELD_BYTES, _MOST_COLUMNS = 2**17, 2**16, 1024
_NEAREST_CACHE_BYTES = 2**14  # for a panel that few rows read
_DEPTH = 128
_MOST_GATHERED_TERMS = 2  # of each row, which take less time than a store for that row alone
_STREAMS = 16  # the rows of B that are read side by side, where reading it is most of the work
_TERMS_WORTH_A_SCATTER = 16  # for each element of a row of the result
_FEW_ROWS = 2  # whose products take less time than transposing B does
_ROWS_IN_PLACE = 3  # which take less time to read B one after another than to pack it
_MANY_ROWS = 16  # which fill a strip
_ELEMENTS_FOR_A_BLOCK = 2**15


def launch(
    plan: PlanBuilder,
    target: Target,
    matrices: Matrices,
    finishing: Finishing,
    split: SplitK,
    *,
    bias_by_row: bool = False,
) -> None:
    matrices = matrices._replace(c=split.batch_of_parts)
    if not bias_by_row and _is_better_transposed(matrices, finishing):
        matrices = matrices.transposed()
    a, b, c = matrices
    (rows, terms), columns = a.shape[-2:], c.shape[-1]
    size = sum_type(a.dtype).size
    lanes = vector_lanes(target, size)
    is_mostly_transposing = is_transposed(b) and rows <= _FEW_ROWS  # which takes less in narrow squares
    lanes *= 1 if columns <= lanes or is_mostly_transposing else 2
    vector_bytes, terms = lanes * size, max(split.segment or terms, 1)

    at_once = _ROWS if target.vector_bytes == _WIDEST_VECTOR else _ROWS_IF_SHORT_OF_REGISTERS
    strips = min(ceil_div(columns, lanes), _MOST_COLUMNS // lanes)
    is_in_place = b.has_unit_stride and (rows <= _FEW_ROWS or (rows <= _ROWS_IN_PLACE and columns > 2 * lanes))
    if is_in_place:
        room = _PANEL_BYTES // vector_bytes - lanes
        depth = min(terms, max(_STREAMS, _NEAREST_CACHE_BYTES // vector_bytes // strips))
    elif rows <= 2 * at_once:
        room = _NEAREST_CACHE_BYTES // vector_bytes
        depth = min(terms, _DEPTH if is_transposed(b) else max(_STREAMS, room // strips))
    else:
        room, depth = _PANEL_BYTES // vector_bytes - lanes, ceil_div(terms, ceil_div(terms, _DEPTH))
    strips = max(min(strips, room // depth), 1)
    if depth < terms:
        height = _HELD_BYTES // vector_bytes // strips // at_once * at_once
    else:
        height = max(_ELEMENTS_FOR_A_BLOCK // (min(strips * lanes, columns) + terms) // at_once, 16) * at_once
    bias_length = rows if bias_by_row else columns
    elements = rows * columns + (rows + columns) * terms

    defines: Defines = {
        **matrices.types,
        "RESULT": str(split.result.dtype),
        "C-HAS-GAPS": not c.has_unit_stride,
        "BIAS-BY-ROW": bias_by_row,
        "LANES": lanes,
        "ROWS": at_once,
        "MOST-STRIPS": _MOST_COLUMNS // lanes,
        "PANEL-ROOM": _PANEL_BYTES // vector_bytes,
        "HELD-ROOM": _HELD_BYTES // vector_bytes,
    }
    arguments: dict[str, Argument] = {
        **split.arguments(plan),
        **_as_memory("A", a),
        **_as_memory("B", b),
        **_as_memory("C", c),
        **dict(zip(("B0", "B1", "B2", "M", "TERMS"), a.shape, strict=True)),
        "N": columns,
        "BIAS-LENGTH": bias_length,
        "HEIGHT": min(height, rows),
        "STRIPS": strips,
        "DEPTH": depth,
        "IN-PLACE": is_in_place,
        "B-READABLE": readable_length(b),
        "MATRICES": max(_ELEMENTS_FOR_A_BLOCK // elements, 1),
    }
    if split.segment:
        arguments["C"] = split.result.restrided((0,), (split.result.itemsize,))
    bias = finishing.bias and with_axis_of_one(finishing.bias.broadcast_to((bias_length,)))
    finishing._replace(bias=bias).launch(plan, "gemm/matmul-strips", defines, arguments)


def _is_better_transposed(matrices: Matrices, finishing: Finishing) -> bool:
    """Whether the lanes should lie down the columns of the result. A bias must then have one element."""
    (rows, terms), columns = matrices.a.shape[-2:], matrices.c.shape[-1]
    is_left_by_columns = is_transposed(matrices.a)
    if columns == 1:
        return rows > 1 and (is_left_by_columns or terms <= _MOST_GATHERED_TERMS or rows >= _MANY_ROWS)
    is_tall = min(rows, terms) >= _TERMS_WORTH_A_SCATTER * columns
    return finishing.bias is None and (is_transposed(matrices.c) or (is_left_by_columns and is_tall))


def _as_memory(name: str, array: ArrayRef) -> dict[str, Argument]:
    return flat_arguments(name, array, (*array.steps[:-1], 1 if array.has_unit_stride else array.steps[-1]))

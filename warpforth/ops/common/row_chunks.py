"""Plans the launches of the kernels that include row-chunks.forth."""

from collections.abc import Collection, Mapping

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.common.thread_groups import RowLayout, reduction_layout
from warpforth.ops.plan import AT_LEAST_1D, FLOATS, Argument, ArrayRef, BadArgumentError, Defines, PlanBuilder
from warpforth.target import Target

MOST_LAG = 63  # the columns by which `LAG` may start a row's chunks early, to align their stores
_MOST_UNCOMPENSATED_STEPS = 256  # of one thread along a row
_INSIDE_STEP = 8  # a multiple of any pack, which keeps the variants few


def row_input(plan: PlanBuilder, name: str, types: Collection[DType | str] = FLOATS) -> ArrayRef:
    """Takes an input whose rows lie along its last axis, with any strides."""
    array = plan.strided_input(name, types, AT_LEAST_1D)
    if (length := array.shape[-1]) > limits.DIMENSION:
        raise BadArgumentError(name, f"has rows of {length:,} elements, and the most is {limits.DIMENSION:,}")
    return array


def chunk_layout(
    target: Target, rows: Rows, span: int, *arrays: ArrayRef, items: int, most_threads: int, segments: int = 1
) -> RowLayout:
    """The layout in which a group takes `span` elements of a row, with wide accesses to `arrays` where it can."""
    layout = reduction_layout(
        target, rows.rows, rows.length, *arrays, most_threads=most_threads, segments=segments, items=items
    )
    (size, groups), fits = layout.block, span <= layout.chunk
    are_groups_full = fits and segments == 1 and size >= limits.WARP and rows.rows % groups == 0
    inside = span // (size * _INSIDE_STEP) * _INSIDE_STEP if are_groups_full else 0
    sizes = {
        "FITS": fits,
        "INSIDE": inside,
        "LONG": span > _MOST_UNCOMPENSATED_STEPS * layout.chunk,
        "AXES": rows.axes,
    }
    return layout._replace(defines=layout.defines | sizes)


def launch_rows(
    plan: PlanBuilder, kernel: str, rows: Rows, layout: RowLayout, defines: Defines, others: Mapping[str, Argument]
) -> None:
    """Launches a kernel on the arrays of `rows`, and on `others`."""
    arguments = {**rows.arrays, "ROWS": rows.rows, **others}
    plan.launch(kernel, {**defines, **layout.defines}, arguments, layout.grid, layout.block)

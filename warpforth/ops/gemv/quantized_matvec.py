"""Vectors times a matrix of weights that are stored as ggml's quantised blocks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common import ggml
from warpforth.ops.common.compensated_sums import LONGEST_UNCOMPENSATED_ROW
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
)
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options
from warpforth.ops.executor import execute
from warpforth.ops.gather.quantized_rows import add_decoding
from warpforth.ops.gemm.slabs import add_product_in_slabs
from warpforth.ops.gemm.split_k import Adding, SplitK, split_into
from warpforth.ops.plan import (
    AT_LEAST_1D,
    FLOATS,
    Argument,
    ArrayRef,
    BadArgumentError,
    Defines,
    OpPlan,
    PlanBuilder,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

FEW_VECTORS = 16  # up to so many, each gives the same bits as it does alone
_FEW_ROWS = 32  # of weights, which cost less to decode again and again than to multiply in tiles
_ROWS_OF_A_LAYER = 64  # a model's matrices have a multiple of it, and are worth a GPU's tuned kernels
_SEGMENT = 4096  # the weights in each split of a long row
_WARPS = 4
_SMALL_BATCH = 2
_BATCH = 4  # of vectors that share one decoding of the weights

_CHUNK = 256  # the weights that a thread of the staged kernel takes at once
_LEAST_STAGED_SIDE = 1024  # of a matrix
_LARGEST_SMALL_CHUNK = 192  # in bytes


class _Kernel(NamedTuple):
    """A kernel for few vectors. The order of its sums follows from the weights alone, and not from the batch."""

    name: str
    defines: Defines
    arguments: Mapping[str, Argument]


def quantized_matvec(weights: Any, x: Any, format: str, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ W.T`, where `weights` holds W as raw ggml blocks: u8 `[N, row_bytes]`.

    `x` is `[..., K]`, and the result is `[..., N]`, of its type. `format` is "q4_k", "q5_k" or "q6_k", for which K is
    a multiple of 256, or "q4_0", "q5_0" or "q8_0", for which it is a multiple of 32. `x` is not quantised.

    On one device, each of up to 16 rows gives the same bits as it does alone. More take a matrix product, for which
    the weights are decoded to the type of `x`, a slab at a time, unless N is at most 32.

    `weights` is copied at every call unless its rows are 2-aligned, or for "q4_k" and "q5_k" 16-aligned, as those of a
    GGUF file's tensors are.
    """
    return execute(QUANTIZED_MATVEC, {"x": x, "weights": weights}, {"format": format}, out, device)


def plan_quantized_matvec(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    format = options["format"]
    block = ggml.FORMATS[format]
    x = plan.strided_input("x", FLOATS, AT_LEAST_1D)
    weights = ggml.take_blocks(plan, "weights", block)
    rows, width = weights.shape[0], x.shape[-1]
    if width % block.weights:
        raise BadArgumentError("x", f"has rows of {width}, but {format} needs a multiple of {block.weights}")
    require_shape(weights, (rows, width // block.weights * block.size), f"for rows of {width} weights in {format}")
    y = plan.strided_output((*x.shape[:-1], rows), x.dtype)
    if y.length > (FEW_VECTORS if rows > _FEW_ROWS else _BATCH * most_blocks_along_y(target)) * rows:

        def decode(slab: ArrayRef, first: int) -> None:
            add_decoding(plan, target, format, weights.sliced(0, first, first + slab.shape[0]), None, slab)

        add_product_in_slabs(plan, target, x, y, decode, is_irregular=rows % _ROWS_OF_A_LAYER != 0)
    elif y.length:
        for vectors in strided_rows({"Y": y, "X": plan.with_unit_stride(x)}):
            _add_vectors(plan, target, format, weights, vectors)
    return plan.finish()


def _add_vectors(plan: PlanBuilder, target: Target, format: str, weights: ArrayRef, vectors: Rows) -> None:
    x, y = vectors.arrays["X"], vectors.arrays["Y"]
    width, split = x.shape[-1], None
    if has_vector_warps(target):
        kernel: _Kernel | None = _lanes_kernel(format, weights, vectors)
    else:
        kernel = _staged_kernel(target, format, weights, vectors)
    if kernel is None:
        segment = max(_SEGMENT, power_of_two(ceil_div(width, target.limits.grid[2])))
        split = split_into(plan.scratch, y, width, segment if width > 2 * _SEGMENT else 0)
        kernel = _direct_kernel(plan, format, weights, vectors, split)
    plan.launch(kernel.name, {**kernel.defines, "T": str(x.dtype), "AXES": vectors.axes}, kernel.arguments)
    if split and split.segment:
        split.add_parts(plan, adding=Adding.SHARED_ACROSS_ROWS)


def _lanes_kernel(format: str, weights: ArrayRef, vectors: Rows) -> _Kernel:
    """The CPU's kernel. One vector takes two rows at once, since each sum must wait for its last term."""
    block, x = ggml.FORMATS[format], vectors.arrays["X"]
    batch, rows = (1, 2) if vectors.rows == 1 else (_BATCH, 1)
    height = ggml.rows_for_a_block(rows * x.shape[-1])
    arrays = {"W": ggml.in_blocks(weights, block.size), "X": ggml.in_blocks(x, block.weights), "Y": vectors.arrays["Y"]}
    defines = {**ggml.lane_defines(format), "BATCH": batch, "ROWS": rows}
    return _Kernel("gemv/quantized-matvec-lanes", defines, {**arrays, "HEIGHT": height})


def _direct_kernel(plan: PlanBuilder, format: str, weights: ArrayRef, vectors: Rows, split: SplitK) -> _Kernel:
    """The kernel for a small or narrow matrix on a GPU."""
    run, groups = ggml.FORMATS[format].run, vectors.arrays["X"].shape[-1] // ggml.GROUP
    defines: Defines = {"DECODE": format, "RUN": run, "BATCH": 1 if vectors.rows == 1 else _BATCH, "WARPS": _WARPS}
    arguments = {**split.arguments(plan), **vectors.arrays, "W": weights}
    del arguments["C"]  # which is Y here
    arguments["SHIFT"] = min(power_of_two(groups), run).bit_length() - 1
    return _Kernel("gemv/quantized-matvec", defines, arguments)


def _staged_kernel(target: Target, format: str, weights: ArrayRef, vectors: Rows) -> _Kernel | None:
    """The kernel for a large matrix on a GPU, if the weights can be copied 16 bytes at a time."""
    block, (rows, size), width = ggml.FORMATS[format], weights.shape, vectors.arrays["X"].shape[-1]
    is_worth_compiling = rows % _ROWS_OF_A_LAYER == 0 or rows * width >= 8 * _LEAST_STAGED_SIDE**2
    if min(rows, width) < _LEAST_STAGED_SIDE or not is_worth_compiling:
        return None
    # Rows of any even size end on 16 bytes if eight of them are joined.
    joined = 1 if size % limits.WIDEST_ACCESS == 0 else limits.WIDEST_ACCESS // 2
    if rows % joined or joined * size > limits.DIMENSION or not weights.can_be_reshaped(rows // joined, joined * size):
        return None
    weights = weights.reshaped(rows // joined, joined * size)
    if weights.stride_alignment < limits.WIDEST_ACCESS:
        return None

    chunk_bytes = _CHUNK // block.weights * block.size
    warps = 2 * _WARPS if width >= 2 * _WARPS * _CHUNK else _WARPS
    if _staged_bytes(warps, chunk_bytes) > target.limits.shared_bytes:
        warps = _WARPS
    batch, is_large = min(power_of_two(vectors.rows), _BATCH), chunk_bytes > _LARGEST_SMALL_CHUNK
    # The branches of `BY-GROUPS` also keep ptxas from loading so many inputs ahead that a large chunk spills.
    by_groups = width % _CHUNK != 0 or (is_large and batch > _SMALL_BATCH)
    tiling = {"CHUNK-BYTES": chunk_bytes, "WARPS": warps, "JOINED": joined, "BATCH": batch, "BY-GROUPS": by_groups}
    defines: Defines = {**tiling, "DECODE": format, "LONG": width > LONGEST_UNCOMPENSATED_ROW}
    # q6_k is slow to decode, and has only two blocks resident. They stay, so that only their first copy is waited for.
    stays = chunk_bytes % limits.WIDEST_ACCESS and warps > _WARPS
    most_blocks = blocks_to_saturate(target) if stays else limits.DIMENSION
    return _Kernel(
        "gemv/quantized-matvec-staged", defines, {**vectors.arrays, "W": weights, "MOST-BLOCKS": most_blocks}
    )


def _staged_bytes(warps: int, chunk_bytes: int) -> int:
    """The shared memory that the staged kernel may need, for its chunks, its inputs and its results."""
    floats = warps * _BATCH * (_CHUNK + limits.WARP)
    return limits.WARP * (warps * chunk_bytes + 3 * limits.WIDEST_ACCESS) + floats * dtypes.F32.size


QUANTIZED_MATVEC = Op("quantized_matvec", plan_quantized_matvec, ("x", "weights"), {"format": Option(ggml.format_name)})

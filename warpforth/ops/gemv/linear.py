"""A few vectors times a matrix of weights, whose rows are stored whole or as ggml's quantised blocks."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common import ggml
from warpforth.ops.common.sizing import PLENTY_OF_BLOCKS, power_of_two, size_of
from warpforth.ops.operation import FLOATS, Operation, kernel, reshaped
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_MOST_VECTORS = 8
_WARPS = 4
_LONGEST_UNCARRIED = 1024 * limits.WARP


@untraced
def linear(x: Any, weight: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ weight.T`, where `weight` is `[N, K]`, of any float type.

    `x` is `[K]` or `[M, K]`, and the result is `[N]` or `[M, N]`, of its type. On one device, each row of a batch
    gives the same bits as it does alone. It reads the weights once for eight rows, so for many `matmul` is faster.
    """
    operation = Operation("linear", device, out)
    vectors = operation.input("x", x, FLOATS, (1, 2), limits.WIDEST_ACCESS)
    matrix = operation.input("weight", weight, FLOATS, (2,))
    width = vectors.shape[-1]
    operation.require_shape("weight", matrix, (matrix.shape[0], width), "to match the last axis of `x`")
    run = limits.WIDEST_ACCESS // size_of(matrix.dtype)
    if width % run or matrix.address % limits.WIDEST_ACCESS:
        run = 1
    return _project(operation, "linear", matrix, vectors, run, TW=str(matrix.dtype))


@untraced
def quantized_matvec(weights: Any, x: Any, format: str, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ W.T`, where `weights` holds W as raw ggml blocks: u8 `[N, row_bytes]`.

    `x` is `[K]` or `[M, K]`, and the result is `[N]` or `[M, N]`, of its type. `format` is "q4_k" or "q6_k", for
    which K is a multiple of 256, or "q5_0" or "q8_0", for which it is a multiple of 32. `x` is not quantised.
    On one device, each row of a batch gives the same bits as it does alone.

    `weights` is copied at every call unless it is 2-aligned, or for "q4_k" 16-aligned, as a GGUF file's tensors are.
    """
    operation = Operation("quantized_matvec", device, out)
    block = ggml.format_named(operation, format)
    vectors = operation.input("x", x, FLOATS, (1, 2), limits.WIDEST_ACCESS)
    matrix = operation.input("weights", weights, [dtypes.U8], (2,), block.alignment)
    width = vectors.shape[-1]
    if width % block.weights:
        raise operation.error("x", f"has rows of {width}, but {format} needs a multiple of {block.weights}")
    shape = matrix.shape[0], width // block.weights * block.size
    operation.require_shape("weights", matrix, shape, f"for rows of {width} weights in {format}")
    return _project(operation, "quantized-matvec", matrix, vectors, block.run, DECODE=format)


def _project(
    operation: Operation, file: str, matrix: ArrayRecord, vectors: ArrayRecord, run: int, **defines: str
) -> Any:
    *batch, width = vectors.shape
    rows, count = matrix.shape[0], batch[0] if batch else 1
    result = operation.output((*batch, rows), vectors.dtype)
    if result.length:
        product = kernel(
            file,
            T=str(vectors.dtype),
            BATCH=min(power_of_two(count), _MOST_VECTORS),
            LONG=width > _LONGEST_UNCARRIED,
            **defines,
            **_shares(operation, run, rows),
        )
        operation.launch(
            product, {"W": matrix, "X": reshaped(vectors, count, width), "Y": reshaped(result, count, rows)}
        )
    return operation.result


def _shares(operation: Operation, run: int, rows: int) -> dict[str, int]:
    if operation.gpu is None:
        # With a weight for each lane, every access is one vector's.
        return {"RUN": 1, "ROWS": 1, "WARPS": _WARPS}
    return {"RUN": run, "ROWS": 2 if rows >= 2 * _WARPS * PLENTY_OF_BLOCKS else 1, "WARPS": _WARPS}

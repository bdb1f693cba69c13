"""Products with matrices that are stored as ggml's quantised blocks."""

from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.frontend.problems import one_of
from warpforth.ops.operation import FLOATS, PLENTY_OF_BLOCKS, Operation, kernel, reshaped


class _Format(NamedTuple):
    weights: int  # in a block
    size: int  # of a block, in bytes
    alignment: int
    run: int  # the weights that a GPU's lane decodes at once: more where the scales are dear to unpack


_FORMATS = {
    "q4_k": _Format(256, 144, 16, 8),
    "q6_k": _Format(256, 210, 2, 8),
    "q5_0": _Format(32, 22, 2, 4),
    "q8_0": _Format(32, 34, 2, 4),
}
_MOST_VECTORS = 8
_WARPS = 4


def quantized_matvec(weights: Any, x: Any, format: str, *, out: Any = None, device: str | None = None) -> Any:
    """`x @ W.T`, where `weights` holds W as raw ggml blocks: u8 `[N, row_bytes]`.

    `x` is `[K]` or `[M, K]`, and the result is `[N]` or `[M, N]`, of its type. `format` is "q4_k" or "q6_k", for
    which K is a multiple of 256, or "q5_0" or "q8_0", for which it is a multiple of 32. `x` is not quantised.
    On one device, each row of a batch gives the same bits as it does alone.

    `weights` is copied at every call unless it is 2-aligned, or for "q4_k" 16-aligned, as a GGUF file's tensors are.
    """
    operation = Operation("quantized_matvec", device, out)
    if not isinstance(format, str) or format not in _FORMATS:
        raise operation.refusal("format", one_of(list(_FORMATS)), format)
    block = _FORMATS[format]
    vectors = operation.input("x", x, FLOATS, (1, 2), limits.WIDEST_ACCESS)
    matrix = operation.input("weights", weights, [dtypes.U8], (2,), block.alignment)
    *batch, width = vectors.shape
    rows, count = matrix.shape[0], batch[0] if batch else 1
    if width % block.weights:
        raise operation.error("x", f"has rows of {width}, but {format} needs a multiple of {block.weights}")
    row_bytes = width // block.weights * block.size
    operation.require_shape("weights", matrix, (rows, row_bytes), f"for rows of {width} weights in {format}")
    result = operation.output((*batch, rows), vectors.dtype)
    if result.length:
        product = kernel(
            "quantized-matvec",
            T=str(vectors.dtype),
            DECODE=format,
            BATCH=min(1 << (count - 1).bit_length(), _MOST_VECTORS),
            **_division(operation, block, rows),
        )
        operation.launch(
            product, {"W": matrix, "X": reshaped(vectors, count, width), "Y": reshaped(result, count, rows)}
        )
    return operation.result


def _division(operation: Operation, block: _Format, rows: int) -> dict[str, int]:
    if operation.gpu is None:
        # With a weight for each lane, every access is one vector's.
        return {"RUN": 1, "ROWS": 1, "WARPS": _WARPS}
    return {"RUN": block.run, "ROWS": 2 if rows >= 2 * _WARPS * PLENTY_OF_BLOCKS else 1, "WARPS": _WARPS}

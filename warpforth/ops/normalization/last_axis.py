"""Operations that normalise each row along the last axis."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.thread_groups import as_rows, team_defines, team_extents
from warpforth.ops.operation import Operation, kernel
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_RANKS = range(1, 65)
# The most in a team. A full block leaves each thread 64 registers, and layer_norm would spill.
_THREADS = {"rmsnorm": 1024, "layer-norm": 768, "softmax": 1024}
_MOST_UNCARRIED_STEPS = 256  # of one thread along a row


@untraced
def rmsnorm(x: Any, weight: Any, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x * weight / sqrt(mean(x**2) + eps)` over the last axis. `weight` may be another float type, and `out` `x`."""
    operation = Operation("rmsnorm", device, out)
    source = operation.input("x", x, ranks=_RANKS)
    columns = {"WEIGHT": _column_values(operation, "weight", weight, source)}
    return _normalize(operation, "rmsnorm", source, columns, EPS=epsilon(operation, eps))


@untraced
def layer_norm(x: Any, weight: Any, bias: Any, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None) -> Any:
    """`(x - mean) / sqrt(var + eps) * weight + bias` over the last axis, with the biased variance.

    `weight` and `bias` may be other float types, and `out` may be `x`. A large mean costs no accuracy.
    """
    operation = Operation("layer_norm", device, out)
    source = operation.input("x", x, ranks=_RANKS)
    columns = {
        "WEIGHT": _column_values(operation, "weight", weight, source),
        "BIAS": _column_values(operation, "bias", bias, source),
    }
    return _normalize(operation, "layer-norm", source, columns, EPS=epsilon(operation, eps))


@untraced
def softmax(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`exp(x) / sum(exp(x))` over the last axis, without overflow. `out` may be `x`.

    An entry of -inf gives 0. As in PyTorch, a row with a NaN or +inf, or with only -inf, gives NaNs.
    """
    operation = Operation("softmax", device, out)
    return _normalize(operation, "softmax", operation.input("x", x, ranks=_RANKS), {})


def epsilon(operation: Operation, eps: object) -> float:
    if (value := operation.number("eps", eps)) < 0:
        raise operation.refusal("eps", "at least 0", value)
    return value


def _column_values(operation: Operation, name: str, value: object, x: ArrayRecord) -> ArrayRecord:
    record = operation.input(name, value)
    operation.require_shape(name, record, x.shape[-1:], "one for each column of `x`")
    return record


def _normalize(
    operation: Operation, file: str, x: ArrayRecord, columns: dict[str, ArrayRecord], **scalars: float
) -> Any:
    rows, length = as_rows(x)
    if length > limits.DIMENSION:
        raise operation.error("x", f"has rows of {length:,} elements, and the most is {limits.DIMENSION:,}")
    y = operation.output(x.shape, x.dtype, may_be=["x"])
    defines = team_defines(operation, length, x, y, *columns.values(), most_threads=_THREADS[file])
    defines["LONG"] = length > _MOST_UNCARRIED_STEPS * defines["TEAM"] * defines["SHARE"]
    types = {f"T{name[0]}": str(array.dtype) for name, array in columns.items()}
    if rows and length:
        # Passing these spares the launch from evaluating the header's.
        grid, block = team_extents(defines, rows)
        args = {"X": x, "Y": y, "ROWS": rows, "N": length, **columns, **scalars}
        operation.launch(kernel(file, T=str(x.dtype), **types, **defines), args, grid, block)
    return operation.result

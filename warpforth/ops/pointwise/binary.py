"""Operations on the matching elements of two arrays, with the batch on the grid's y."""

from typing import Any

from warpforth.ops.common.thread_groups import as_rows, stream
from warpforth.ops.operation import Operation, kernel
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced


@untraced
def residual_add(a: Any, b: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`a + b`, for arrays of one shape and type. `out` may be either of them."""
    return _combine("residual_add", {"a": a, "b": b}, out, device)


@untraced
def swiglu(gate: Any, up: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`up * gate / (1 + exp(-gate))`, for arrays of one shape and type. `out` may be either of them."""
    return _combine("swiglu", {"gate": gate, "up": up}, out, device)


def _combine(name: str, inputs: dict[str, Any], out: Any, device: DeviceName) -> Any:
    operation = Operation(name, device, out)
    left, right = inputs
    first = operation.input(left, inputs[left])
    second = operation.input(right, inputs[right], [first.dtype])
    operation.require_shape(right, second, first.shape, f"that of `{left}`")
    y = operation.output(first.shape, first.dtype, may_be=inputs)
    rows, length = as_rows(first)
    defines, grid, block = stream(operation, rows, length, first, second, y)
    if rows and length:
        args = {left.upper(): first, right.upper(): second, "Y": y, "ROWS": rows, "N": length}
        operation.launch(kernel(name.replace("_", "-"), T=str(y.dtype), **defines), args, grid, block)
    return operation.result

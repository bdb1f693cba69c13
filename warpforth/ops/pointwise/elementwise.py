"""Any chain of elementwise operations, written in Forth, as one launch."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common.sizing import vector_width
from warpforth.ops.operation import Operation
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_MOST_ARRAYS = 8


@untraced
def elementwise(code: str, *arrays: Any, out: Any = None, device: DeviceName = None) -> Any:
    """Runs `code` on the matching elements of one to eight arrays of one shape: `elementwise("F+ GELU", a, b)`.

    The code finds an f32 from each array on the stack, the last on top, and leaves one. It may use locals, control
    flow and the `activations` library, and any error or warning in it is an `ArgumentError`. The result has the
    arrays' type, or f32 if they differ. `out` may be any of them.
    """
    operation = Operation("elementwise", device, out)
    code = operation.forth("code", code)
    if not 1 <= len(arrays) <= _MOST_ARRAYS:
        raise operation.error("arrays", f"must be from 1 to {_MOST_ARRAYS} arrays, not {len(arrays)}")
    inputs = {f"arrays[{n}]": operation.input(f"arrays[{n}]", array) for n, array in enumerate(arrays)}
    first, *others = records = list(inputs.values())
    for name, record in inputs.items():
        operation.require_shape(name, record, first.shape, "that of the first")
    dtype = first.dtype if all(each.dtype == first.dtype for each in others) else dtypes.F32
    y = operation.output(first.shape, dtype, may_be=inputs)

    width = share = 1
    if operation.gpu:
        # With few arrays, a thread needs more of each to keep enough loads in flight.
        width = vector_width(first.length, y, *records)
        share = max(width, 8 if len(records) <= 2 else 4)
    # The kernel reads only the first ARITY of its params.
    operands = dict(enumerate(records + [first] * (_MOST_ARRAYS - len(records)), 1))
    types = {f"T{n}": str(record.dtype) for n, record in operands.items()}
    arity = len(records)
    duty = f"take {arity} float{'s' * (arity > 1)}, one from each array, and leave one"
    defines = {"T": str(dtype), **types, f"OF-{arity}": code}
    compiled = operation.hooked_kernel("code", duty, "elementwise", ARITY=arity, **defines, SHARE=share, WIDTH=width)
    operation.launch(compiled, {"Y": y, "LENGTH": y.length} | {f"X{n}": record for n, record in operands.items()})
    return operation.result

"""The matrix product."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common.sizing import MULTIPROCESSORS, ceil_div, vector_width
from warpforth.ops.gemm import split_k
from warpforth.ops.operation import FLOATS, Operation, kernel, reshaped
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_LARGE_SPAN = 128
_DUTY = "take one float and leave one"


@untraced
def matmul(a: Any, b: Any, epilogue: str | None = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """`a @ b`, for `[M, K]` and `[K, N]`. `epilogue` is Forth that maps each sum, such as "0.5 F* GELU"."""
    operation = Operation("matmul", device, out)
    left = operation.input("a", a, (*FLOATS, dtypes.F64), [2])
    right = operation.input("b", b, [left.dtype], [2])
    (rows, inner), columns = left.shape, right.shape[1]
    operation.require_shape("b", right, (inner, columns), "to match the columns of `a`")
    epilogue = "" if epilogue is None else operation.forth("epilogue", epilogue)
    product = operation.output((rows, columns), left.dtype)
    split = split_k.split(operation, product, rows, inner)
    width = min(vector_width(inner, left), vector_width(columns, right, split.parts))
    is_large = ceil_div(rows, _LARGE_SPAN) * ceil_div(columns, _LARGE_SPAN) >= MULTIPROCESSORS
    defines: dict[str, int | str] = {"T": str(left.dtype), "RESULT": str(split.parts.dtype), "SEGMENT": split.segment}
    if left.dtype in dtypes.HALVES and operation.has_tensor_cores:
        file = "matmul-tensor"
        defines |= {"SIDE": 4 if is_large else 2, "WIDTH": 8 if width == 8 else 1}
    else:
        file, is_double = "matmul-scalar", left.dtype == dtypes.F64
        side = 8 if is_large and not is_double else 4
        defines |= {"SUM": str(split_k.sum_type(left.dtype)), "SIDE": side, "RUN": 2 if is_double else 4}
        defines["WIDTH"] = min(width, side // 2)
        if operation.gpu is None:  # whose vectors are of neighbouring lanes' elements
            defines |= {"SIDE": 4, "RUN": 1, "WIDTH": 1}
    args = {"A": left, "B": right, "C": reshaped(split.parts, split.splits, rows, columns)}
    if split.segment:  # the epilogue is for whole sums
        merging = operation.hooked_kernel("epilogue", _DUTY, "sum-parts", **split.merge_defines, EPILOGUE=epilogue)
        operation.launch(kernel(file, **defines), args)
        operation.launch(merging, split.merge_args)
    else:
        operation.launch(operation.hooked_kernel("epilogue", _DUTY, file, **defines, EPILOGUE=epilogue), args)
    return operation.result

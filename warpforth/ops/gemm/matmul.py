"""The matrix product."""

from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.array_refs import broadcast_shape
from warpforth.ops.definition import Op, Operands, Option, Options, element_type, flag, forth_text, number
from warpforth.ops.executor import execute
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.product import add_product
from warpforth.ops.gemm.split_k import sum_type
from warpforth.ops.plan import (
    AT_LEAST_1D,
    FLOATS,
    ArrayRef,
    BadArgumentError,
    OpPlan,
    PlanBuilder,
    ScalarRef,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target
from warpforth.text import one_of

_OPERAND_TYPES = (*FLOATS, dtypes.F64, *dtypes.F8_TYPES, dtypes.I8)


def matmul(
    a: Any,
    b: Any,
    epilogue: str | None = None,
    *,
    out_dtype: Any = None,
    scale: float | None = None,
    tf32: bool = False,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`a @ b`, as NumPy's: leading axes broadcast, and an operand with one axis is a vector.

    The result has the operands' type, but int32 for int8 and f32 for 8-bit floats, unless `out_dtype` names another.
    Each sum of floats is multiplied by `scale`, and then mapped by `epilogue`, which is Forth such as "0.5 F* GELU".
    With `tf32`, products of f32 may ignore the low 13 bits of each element, and so run on the tensor cores.
    """
    options = {"epilogue": epilogue, "out_dtype": out_dtype, "scale": scale, "tf32": tf32}
    return execute(MATMUL, {"a": a, "b": b}, options, out, device)


def plan_matmul(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    a = plan.strided_input("a", _OPERAND_TYPES, AT_LEAST_1D)
    b = plan.strided_input("b", dtypes.F8_TYPES if a.dtype in dtypes.F8_TYPES else [a.dtype], AT_LEAST_1D)
    rows, terms = a.shape[-2:-1], a.shape[-1]  # a vector has no axis of rows, or of columns
    columns = b.shape[1:][-1:]
    require_shape(b, (*b.shape[:-2], terms, *columns), "to match the columns of `a`")
    if (leading := broadcast_shape(a.shape[:-2], b.shape[:-2])) is None:
        complaint = f"has the leading axes {b.shape[:-2]}, which do not broadcast with those of `a`, {a.shape[:-2]}"
        raise BadArgumentError("b", complaint)
    for name in "epilogue", "scale":
        if a.dtype == dtypes.I8 and options[name] is not None:
            raise BadArgumentError(name, "is for sums of floats, but `a` and `b` hold int8")
    c = plan.strided_output((*leading, *rows, *columns), _result_type(a, options["out_dtype"]))

    a, b = a if rows else a.reshaped(1, terms), b if columns else b.reshaped(terms, 1)
    finishing = Finishing(scale=ScalarRef("scale") if options["scale"] else None, epilogue=options["epilogue"])
    add_product(plan, target, a, b, c.reshaped(*leading, a.shape[-2], b.shape[-1]), finishing, tf32=options["tf32"])
    return plan.finish()


def _result_type(a: ArrayRef, name: str | None) -> DType | str:
    sums = sum_type(a.dtype)
    if name is None:
        return a.dtype if a.dtype in FLOATS else sums
    allowed = {each.numpy_name: each for each in ((*FLOATS, *dtypes.F8_TYPES) if sums == dtypes.F32 else [sums])}
    if name not in allowed:
        assert isinstance(a.dtype, DType)
        raise BadArgumentError(
            "out_dtype", f"is {name}, but a product of {a.dtype.numpy_name} gives {one_of([*allowed])}"
        )
    return allowed[name]


MATMUL = Op(
    "matmul",
    plan_matmul,
    ("a", "b"),
    {
        "epilogue": Option(forth_text, may_be_none=True),
        "out_dtype": Option(
            element_type(dtypes.ELEMENTS.values(), "an element type, such as float32"), may_be_none=True
        ),
        "scale": Option(number(), may_be_none=True, is_scalar=True),
        "tf32": Option(flag),
    },
)

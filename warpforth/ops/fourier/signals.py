"""How the transform's kernels see an array of signals, whether it is complex or real."""

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.plan import FLOATS, FLOATS_AND_F64, INTEGERS, ArrayRef, Defines
from warpforth.runtime.views.view import COMPLEX_PARTS

# For each type that a signal may have, the Forth that loads a point from its address.
LOADS: dict[DType | str, str] = {
    **dict.fromkeys(("complex64", "complex128"), "Z@"),
    **dict.fromkeys(FLOATS_AND_F64, "[]@ 0.0"),
    **dict.fromkeys(INTEGERS, "[]@ S>F 0.0"),
    dtypes.U64: "[]@ 0 D>F 0.0",
    dtypes.BOOL: "[]@ NEGATE S>F 0.0",
}


def spectrum_type(dtype: DType | str) -> str:
    return "complex64" if dtype in ("complex64", *FLOATS) else "complex128"


def component_type(array: ArrayRef) -> DType:
    return array.dtype if isinstance(array.dtype, DType) else COMPLEX_PARTS[array.dtype]


def parts_of(array: ArrayRef) -> int:
    return array.itemsize // component_type(array).size


def reading(x: ArrayRef, y: ArrayRef) -> Defines:
    """The defines of a kernel that reads `x` and writes `y`."""
    return {"S": str(component_type(x)), "T": str(component_type(y)), "PARTS": parts_of(x), "LOAD": LOADS[x.dtype]}


def with_axis_of_parts(array: ArrayRef) -> ArrayRef:
    """The array's components, with a last axis for the parts of a point."""
    component = component_type(array)
    shape, strides = (*array.shape, parts_of(array)), (*array.byte_strides, component.size)
    return array._replace(dtype=component).restrided(shape, strides)


def interleaved(array: ArrayRef) -> ArrayRef:
    """The components of an array that has unit stride, with the parts of each point side by side along the row."""
    component = component_type(array)
    shape, strides = (*array.shape[:-1], array.shape[-1] * parts_of(array)), (*array.byte_strides[:-1], component.size)
    return array._replace(dtype=component).restrided(shape, strides)

"""The fast Fourier transform."""

from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options, flag
from warpforth.ops.executor import execute
from warpforth.ops.plan import AT_LEAST_1D, ArrayRef, BadArgumentError, Defines, OpPlan, PlanBuilder
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_COMPONENT_TYPES: dict[DType | str, DType] = {"complex64": dtypes.F32, "complex128": dtypes.F64}
_LONGEST = 2**20
# The logarithm of the points for each block. The smaller tile makes more blocks.
_SMALL_TILE_BITS, _LARGE_TILE_BITS = 10, 12
# With a shorter radix, only the large tile's transposition reaches all the banks of shared memory.
_LEAST_BITS_IN_A_SMALL_TILE = 4


def fft(x: Any, inverse: bool = False, *, out: Any = None, device: DeviceName = None) -> Any:
    """The Fourier transform along the last axis, with the sign and the scale of NumPy's `fft` and `ifft`.

    `x` is complex64, or complex128, which is computed in f64. The axis's length is a power of two from 1 to 2^20.
    Up to 4,096 it takes one launch, and beyond that two, with scratch memory as large as `x`. `out` may be `x`.
    Each length is compiled when it is first used.
    """
    return execute(FFT, {"x": x}, {"inverse": inverse}, out, device)


def plan_fft(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", _COMPONENT_TYPES, AT_LEAST_1D)
    length = x.shape[-1]
    if length.bit_count() != 1 or length > _LONGEST:
        raise BadArgumentError("x", f"has a last axis of {length:,}, but needs a power of two from 1 to {_LONGEST:,}")
    y = plan.strided_output(x.shape, x.dtype, may_alias=["x"])
    if not y.length:
        return plan.finish()
    bits = length.bit_length() - 1
    passes = [bits] if bits <= _LARGE_TILE_BITS else [bits - bits // 2, bits // 2]  # the logarithm of each one's radix
    intermediates = [plan.scratch(x.shape, x.dtype) for _ in passes[1:]]
    arrays = [x, *intermediates, y]
    may_be_small = _LEAST_BITS_IN_A_SMALL_TILE <= bits <= _LARGE_TILE_BITS
    defines: Defines = {
        "T": str(_COMPONENT_TYPES[x.dtype]),
        "LENGTH-BITS": bits,
        "TILE-BITS": max(bits, _SMALL_TILE_BITS) if may_be_small else _LARGE_TILE_BITS,
        "INVERSE": options["inverse"],
        "HAS-BANKS": not has_vector_warps(target),
    }
    for n, radix_bits in enumerate(passes):
        for rows in strided_rows({"X": arrays[n], "Y": arrays[n + 1]}):
            plan.launch(
                "fourier/fft",
                {**defines, "AXES": rows.axes, "DONE-BITS": sum(passes[:n]), "RADIX-BITS": radix_bits},
                {**{param: _as_pairs(each) for param, each in rows.arrays.items()}, "POINTS": rows.rows * length},
            )
    return plan.finish()


def _as_pairs(array: ArrayRef) -> ArrayRef:
    """Complex numbers as floats, with a last axis for the two parts."""
    component = _COMPONENT_TYPES[array.dtype]
    return array._replace(dtype=component).restrided((*array.shape, 2), (*array.byte_strides, component.size))


FFT = Op("fft", plan_fft, ("x",), {"inverse": Option(flag)})

"""The fast Fourier transform."""

from typing import Any

from warpforth.ops.definition import Op, Operands, Option, Options, flag
from warpforth.ops.executor import execute
from warpforth.ops.fourier import bluestein, factors, passes, signals
from warpforth.ops.plan import AT_LEAST_1D, OUT, BadArgumentError, OpPlan, PlanBuilder
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_LONGEST = 2**28  # Bluestein's algorithm doubles it, and the floats of that must fit in a dimension


def fft(x: Any, inverse: bool = False, *, out: Any = None, device: DeviceName = None) -> Any:
    """The Fourier transform along the last axis, with the sign and the scale of NumPy's `fft` and `ifft`.

    `x` is complex or real, and a real `x` gives the whole spectrum. The result is complex64 for complex64, f32, f16 and
    bf16, and otherwise complex128, which is computed in f64. The axis has any length up to 2^28. `out` may be `x`.
    """
    return execute(FFT, {"x": x}, {"inverse": inverse}, out, device)


def plan_fft(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", signals.LOADS, AT_LEAST_1D)
    length = x.shape[-1]
    if length > _LONGEST:
        raise BadArgumentError("x", f"has a last axis of {length:,}, but the longest transform is of {_LONGEST:,}")
    is_complex = signals.parts_of(x) == 2
    y = plan.strided_output(x.shape, signals.spectrum_type(x.dtype), may_alias=["x"] if is_complex else [])
    if not y.length:
        return plan.finish()
    if not passes.takes_any_strides(target, length):
        x, y = plan.with_unit_stride(x), y if y.has_unit_stride else plan.staged(y)
    if factors.is_smooth(length):
        passes.Passes(plan, target).transform(
            x, y, may_alias=is_complex and OUT in operands, inverse=options["inverse"]
        )
    else:
        bluestein.transform(plan, target, x, y, inverse=options["inverse"])
    return plan.finish()


FFT = Op("fft", plan_fft, ("x",), {"inverse": Option(flag)})

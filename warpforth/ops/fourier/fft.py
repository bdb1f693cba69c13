"""Discrete Fourier transforms."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.operation import Operation, kernel, reshaped
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_PARTS: dict[dtypes.DType | str, dtypes.DType] = {"complex64": dtypes.F32, "complex128": dtypes.F64}
_LONGEST = 2**20
# The points for each block, in bits. The smaller makes more blocks.
_SMALL_TILE, _LARGE_TILE = 10, 12
# In bits too. Where a tile's rows are apart in memory, each should fill a sector of 32 bytes.
_LEAST_WIDTH = 2


@untraced
def fft(x: Any, inverse: bool = False, *, out: Any = None, device: DeviceName = None) -> Any:
    """The Fourier transform along the last axis, with the sign and the scale of NumPy's `fft` and `ifft`.

    `x` is complex64, or complex128, which is computed in f64. The axis's length is a power of two from 1 to 2^20.
    Up to 4,096 it takes one launch, and beyond that two, with scratch memory as large as `x`. `out` may be `x`.
    """
    operation = Operation("fft", device, out)
    inverse = operation.flag("inverse", inverse)
    signals = operation.input("x", x, _PARTS, range(1, 65))
    length, part = signals.shape[-1], _PARTS[signals.dtype]
    if length.bit_count() != 1 or length > _LONGEST:
        raise operation.error("x", f"has a last axis of {length:,}, but needs a power of two from 1 to {_LONGEST:,}")
    result = operation.output(signals.shape, signals.dtype, may_be=["x"])
    if not result.length:
        return operation.result
    bits, floats = length.bit_length() - 1, 2 * signals.length
    radices = [bits] if bits <= _LARGE_TILE else [bits - bits // 2, bits // 2]
    between = [operation.scratch((floats,), part) for _ in radices[1:]]
    arrays = [reshaped(each, floats, dtype=part) for each in (signals, *between, result)]
    least_tile = radices[0] + (_LEAST_WIDTH if between else 0)
    tile = _SMALL_TILE if least_tile <= _SMALL_TILE else _LARGE_TILE
    transform = kernel("fft", T=str(part), **{"TILE-BITS": tile})
    for number, radix in enumerate(radices):
        operation.launch(
            transform,
            {
                "X": arrays[number],
                "Y": arrays[number + 1],
                "POINTS": signals.length,
                "LENGTH-BITS": bits,
                "DONE-BITS": sum(radices[:number]),
                "RADIX-BITS": radix,
                "INVERSE": int(inverse),
            },
        )
    return operation.result

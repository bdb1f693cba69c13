"""Runs the two ops that use block tiles on a device, against NumPy, for `warpforth doctor`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth import ops
from warpforth.errors import KernelFault, ToolError, WarpForthError
from warpforth.runtime.devices.base import StatusLine

_SIDE = 256  # enough for both ops to use block tiles, and for blocks to run in pairs
_INNER = 512  # enough for a pipe to go round
_FEATURES = 64
_TOLERANCE = 0.01  # a few roundings to f16, in results near 1

_Results = tuple[NDArray[Any], NDArray[Any]]  # what the device gives, and what it should


def try_ops(device: str) -> Iterator[StatusLine]:
    """Raises `ToolError` if the machine lacks something that compiling needs, which is no fault of the device."""
    cases: dict[str, Callable[[str], _Results]] = {"matmul": _matmul, "attention": _attention}
    for name, case in cases.items():
        try:
            found, expected = case(device)
        except ToolError:
            raise
        except WarpForthError as error:
            cause = f"{error.message} ({error.code})" if isinstance(error, KernelFault) else str(error)
            yield StatusLine(device, f"ops.{name} failed: {cause}", is_ok=False)
            continue
        wrong = np.count_nonzero(~(np.abs(found - expected) <= _TOLERANCE))
        verdict = f"is wrong in {wrong:,} of {found.size:,} elements" if wrong else "gives the right answer"
        yield StatusLine(device, f"ops.{name} {verdict}", is_ok=not wrong)


def _matmul(device: str) -> _Results:
    """The elements are small integers, so the product is exact."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, shape).astype(np.float32) for shape in ((_SIDE, _INNER), (_INNER, _SIDE)))
    return ops.matmul(a.astype(np.float16), b.astype(np.float16), device=device), a @ b


def _attention(device: str) -> _Results:
    inputs = np.random.default_rng(0).standard_normal((3, 1, 1, _SIDE, _FEATURES)).astype(np.float16)
    q, k, v = inputs.astype(np.float64)
    weights = np.tril(np.exp(q @ k.swapaxes(2, 3) / np.sqrt(_FEATURES)))
    return ops.attention(*inputs, causal=True, device=device), weights @ v / weights.sum(3, keepdims=True)

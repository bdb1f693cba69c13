"""Handles an op's unusual arguments: arrays that cannot be used, and options that come as arrays."""

import sys
from typing import Any

import numpy as np

from warpforth.ops.plan import BadArgumentError
from warpforth.runtime import recording
from warpforth.runtime.describing import NotAnArrayError, describe
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import tensors
from warpforth.runtime.views.view import UnusableArrayError


def unusable(name: str, value: object, error: UnusableArrayError) -> BadArgumentError:
    """The op's error for an argument that the runtime could not describe as an array."""
    if isinstance(error, NotAnArrayError):
        return BadArgumentError(name, f"must be an array, not {type(value).__name__}")
    return BadArgumentError(name, f"cannot be used: {error}")


def is_read_by_kernel(value: Any) -> bool:
    """Whether an argument that may be a number or an array goes to the kernel as an array.

    One number in NumPy's array or a CPU tensor is read at once, which spares a GPU a copy and a wait, unless a
    recording must read it again.
    """
    if type(value) is int or not is_array(value):
        return False
    is_readable = isinstance(value, np.ndarray) or (tensors.is_tensor(value) and value.is_cpu)
    return not is_readable or value.ndim > 0 or (not _is_compiling() and recording.is_recording())


def _is_compiling() -> bool:
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    return compiler is not None and compiler.is_dynamo_compiling()


def readable_option(name: str, value: Any, device: Device, stream: int | None) -> Any:
    """Prepares an option that may be an array of one element, or a pair of them, to be read as numbers on the host."""
    if isinstance(value, (tuple, list)) and any(map(is_array, value)):
        return [readable_option(name, each, device, stream) for each in value]
    if not is_array(value):
        return value
    if recording.is_recording():
        raise BadArgumentError(name, "cannot be an array inside `record`: a replay would not read it again")
    if device.is_capturing(stream):
        raise BadArgumentError(name, "cannot be an array inside a graph capture: the graph would not read it again")
    if not tensors.is_tensor(value):
        return value
    try:
        describe(value)  # which refuses a tensor with no value to read
    except UnusableArrayError as error:
        raise unusable(name, value, error) from error.__cause__
    return value.detach()


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")

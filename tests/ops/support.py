"""For the operations that choose other constants for a GPU than for the CPU."""

from types import SimpleNamespace
from unittest import mock

import numpy as np

from warpforth import ops
from warpforth.ops.operation import Operation


def sanitized_as_for_a_gpu(operation, *args, **options):
    """Runs the GPU's variants on the CPU, where the sanitizer must find nothing. Gives the result and the launches."""
    with mock.patch.object(Operation, "gpu", SimpleNamespace(label="cpu")), ops.sanitized() as launches:
        result = operation(*args, **options)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    return result, launches


def misaligned(array):
    """A copy that starts one element past a multiple of 16 bytes."""
    room = np.empty(array.size + 32, array.dtype)
    start = -room.ctypes.data % 16 // array.itemsize + 1
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()

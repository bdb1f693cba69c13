"""Turns any library's array into one plain record, without copying it."""

from contextlib import suppress
from typing import Any

import numpy as np

from warpforth.errors import WarpForthError
from warpforth.runtime.devices.cuda import array_interface, driver, pointers, streams
from warpforth.runtime.launch import recording
from warpforth.runtime.views import dlpack, libraries, ndarrays, placements
from warpforth.runtime.views.view import ANY_GPU, HOST, OF_ANOTHER_CONTEXT, ArrayRecord, Described, UnusableArrayError

__all__ = [
    "ANY_GPU",
    "HOST",
    "ArrayRecord",
    "UnusableArrayError",
    "describe",
    "describe_other",
    "describe_own",
    "stream_precedence",
    "with_placements",
]


def describe_own(value: object) -> ArrayRecord | None:
    """For the kinds that need not be told the launch's stream: plain NumPy arrays, and ours."""
    if type(value) is np.ndarray:
        return ndarrays.describe(value)
    if isinstance(value, Described):
        return value._record if value._producer is None else value._producer.renew(value._record)
    return value if isinstance(value, ArrayRecord) else None


def describe(value: object, stream: int | None = None) -> ArrayRecord | None:
    """None if it is no array. `stream` is the launch's, if that is settled: a DLPack producer must be told it."""
    record = describe_own(value) or describe_other(value, stream)
    return with_placements(record, value) if record and recording.is_recording() else record


def with_placements(record: ArrayRecord, value: object) -> ArrayRecord:
    """For a recording, which must know if the array that `record` describes is given other memory."""
    return record._replace(placements=record.placements + placements.of_array(value))


def describe_other(value: object, stream: int | None) -> ArrayRecord | None:
    """For the kinds that `describe_own` does not know."""
    if isinstance(value, np.ndarray):
        return ndarrays.describe(value)
    try:
        return _describe_foreign(value, stream)
    except (UnusableArrayError, WarpForthError):
        raise
    except Exception as error:  # each library refuses in a way of its own
        reason = f"{type(error).__name__}: {error}"
        raise UnusableArrayError(f"the {type(value).__name__} cannot be shared ({reason})") from error


def stream_precedence(value: object) -> int:
    """Described in this order, the first array that has a stream gives the launch its own."""
    if libraries.is_torch(value) or isinstance(value, np.ndarray):
        return 0
    if isinstance(value, (Described, ArrayRecord)):
        return 3
    if libraries.is_cupy(value):
        return 1
    return 2 if _declared_stream(value) else 3


def _describe_foreign(value: Any, stream: int | None) -> ArrayRecord | None:
    if libraries.is_torch(value):
        return libraries.describe_torch(value)
    if libraries.is_cupy(value):
        return libraries.describe_cupy(value)
    if hasattr(value, "__dlpack__"):  # preferred, since the other cannot spell bf16
        return dlpack.describe(value, None) if dlpack.gpu_number(value) is None else _borrow_on_gpu(value, stream)
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else array_interface.describe(interface, value)


def _borrow_on_gpu(value: object, stream: int | None) -> ArrayRecord:
    own = _declared_stream(value)
    stream = stream or own or streams.LEGACY_DEFAULT
    record = dlpack.describe(value, stream)
    memory = None if driver.why_unavailable() else pointers.memory_at(record.address)
    if memory and not memory.is_reachable:
        raise UnusableArrayError(OF_ANOTHER_CONTEXT)
    # XLA's streams, for one, do not wait even for the legacy default stream.
    return record._replace(stream=own or stream, ignores_stream=own is None)


def _declared_stream(value: Any) -> int | None:
    with suppress(Exception):  # if the interface is missing or broken, either DLPack serves or `describe` says so
        return array_interface.stream_of(value.__cuda_array_interface__)
    return None

"""Copies between arrays on any devices, which a recording can repeat."""

import numpy as np

from warpforth.runtime import devices, recording
from warpforth.runtime.devices.base import Device, RecordedCopy
from warpforth.runtime.replay import Step
from warpforth.runtime.views.ndarrays import byte_size, bytes_at, numpy_type
from warpforth.runtime.views.view import HOST, ArrayView


def copy(target: ArrayView, source: ArrayView) -> None:
    """Overwrites a contiguous array. `source` has its shape and type, and is contiguous or NumPy's."""
    if target.announce_write:
        target.announce_write()
    _copy(target, source)
    if recording.is_recording():
        step = Step(
            device=_device_for(target, source),
            command=RecordedCopy(target, source),
            run_alone=(lambda timeout: _copy(target, source)) if target.length else None,
            arrays={"a copy's target": target, "a copy's source": source},
            written=[target],
            may_be_batched=source.is_contiguous,
        )
        recording.keep(step)


def _copy(target: ArrayView, source: ArrayView) -> None:
    if not target.length:
        return
    if not source.is_contiguous and target.device == HOST:
        elements = bytes_at(target.address, byte_size(target)).view(numpy_type(target.dtype))
        assert isinstance(source.owner, np.ndarray)
        np.copyto(elements.reshape(target.shape), source.owner)
        return
    if not source.is_contiguous or len({target.device, source.device} - {HOST}) > 1:
        staged = devices.choose(HOST).allocate(source.shape, source.dtype)
        _copy(staged, source)
        source = staged
    _device_for(target, source).copy(target, source)


def _device_for(target: ArrayView, source: ArrayView) -> Device:
    return devices.choose(source.device if target.device == HOST else target.device)

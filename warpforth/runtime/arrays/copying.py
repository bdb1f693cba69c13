"""Copies between arrays on any devices, which a recording can repeat."""

import numpy as np

from warpforth.runtime import devices, recording
from warpforth.runtime.devices.base import Device, RecordedCopy
from warpforth.runtime.replay import Step
from warpforth.runtime.views.ndarrays import elements_at, extent_of, numpy_type, strides_of
from warpforth.runtime.views.view import HOST, ArrayView


def copy(target: ArrayView, source: ArrayView) -> None:
    """Overwrites an array with one of its shape and type. Either may be strided, and they may overlap."""
    if target.announce_write:
        target.announce_write()
    if target.length and any(view.device != HOST and not view.is_contiguous for view in (target, source)):
        _copy_by_kernel(target, source)
        return
    _copy(target, source)
    if recording.is_recording():
        step = Step(
            device=_device_for(target, source),
            command=RecordedCopy(target, source),
            run_alone=(lambda timeout: _copy(target, source)) if target.length else None,
            arrays={"a copy's target": target, "a copy's source": source},
            written=[target],
            may_be_batched=source.is_contiguous and target.is_contiguous,
        )
        recording.keep(step)


def _copy_by_kernel(target: ArrayView, source: ArrayView) -> None:
    """Copies to or from a strided array on a GPU. It takes steps that a recording keeps by themselves."""
    from warpforth.runtime.arrays.strided_copy import copy_elements  # which loads all that a launch needs

    strided = source if source.device != HOST and not source.is_contiguous else target
    device = devices.choose(strided.device)
    if target.device != source.device or _may_overlap(target, source):
        staged = device.allocate(source.shape, source.dtype, beside=[strided])
        copy(staged, source)
        copy(target, staged)
        return
    copy_elements(target, source, device)
    if not (target.allocator and source.allocator) and not device.is_capturing(source.stream):
        device.wait(source.stream)  # another library may change or reuse its memory


def _copy(target: ArrayView, source: ArrayView) -> None:
    """Copies between arrays of which only those on the host may be strided."""
    if not target.length:
        return
    if target.is_contiguous and source.is_contiguous and len({target.device, source.device} - {HOST}) <= 1:
        _device_for(target, source).copy(target, source)
    elif target.device == source.device:
        size = numpy_type(target.dtype).itemsize
        into, out_of = (elements_at(view.address, view.shape, strides_of(view), size) for view in (target, source))
        # NumPy's own care for overlap misses some arrays with one dimension.
        np.copyto(into, out_of.copy() if _may_overlap(target, source) else out_of)
    else:
        staged = devices.choose(HOST).allocate(source.shape, source.dtype)
        _copy(staged, source)
        _copy(target, staged)


def _may_overlap(*views: ArrayView) -> bool:
    extents = [extent_of(view) for view in views]
    return max(extent.start for extent in extents) < min(extent.stop for extent in extents)


def _device_for(target: ArrayView, source: ArrayView) -> Device:
    return devices.choose(source.device if target.device == HOST else target.device)

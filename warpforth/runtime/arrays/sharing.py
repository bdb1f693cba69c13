"""Keeps a device array in step with the other library whose memory it shares."""

from typing import Any

from warpforth.runtime.describing import describe
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import placements, tensors
from warpforth.runtime.views.streams import LEGACY_DEFAULT
from warpforth.runtime.views.view import CAUSES_OF_A_MOVE, ArrayView, Lifetime, UnusableArrayError


def share(array: Any, view: ArrayView, device: Device) -> tuple[ArrayView, "SharedArray | None"]:
    """The view for a device array on the memory of `array`, and what must renew that view at each use."""
    view = view.replace(placements=placements.of_memory(array))
    if device.has_streams:
        view = view.replace(device=device.label, stream=view.stream or LEGACY_DEFAULT, lifetime=Lifetime.HELD)
    elif not hasattr(array, "__cuda_array_interface__"):  # which may show pinned memory, with a stream
        return view, SharedArray(None, view, device) if view.placements else None
    # An alias keeps to the storage when the tensor is given another.
    return view, SharedArray(array.detach() if tensors.is_tensor(array) else array, view, device)


class SharedArray:
    """The other library's array, which is None if that library queues no work on it."""

    def __init__(self, array: object, view: ArrayView, device: Device) -> None:
        self._array = array
        self._device = device
        self._latest = view  # whose owner may be all that holds its stream

    def renew(self, view: ArrayView) -> ArrayView:
        """Gives the view with the library's stream of the moment, which is made to follow the ones that it had."""
        for placement in view.placements:
            if placement.has_moved():
                raise UnusableArrayError(
                    f"the memory that the array shares has moved, {CAUSES_OF_A_MOVE}: share it again"
                )
        if self._array is None:
            return view
        fresh = describe(self._array)  # a producer with DLPack alone orders its work here
        if not self._device.has_streams:
            return view
        stream = fresh.stream or LEGACY_DEFAULT
        for earlier in {view.stream, self._latest.stream}:
            self._device.order(earlier, stream)
        self._latest = fresh
        return view.replace(owner=(view.owner, fresh.owner), stream=stream)

"""Keeps a device array in step with the other library whose memory it shares."""

from typing import Any

from warpforth.runtime import arrays
from warpforth.runtime.arrays import ArrayRecord, UnusableArrayError
from warpforth.runtime.devices.cuda import resident
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.views import libraries, placements


def share(array: Any, record: ArrayRecord, gpu: Device | None) -> tuple[ArrayRecord, "Producer | None"]:
    """The record for a device array on the memory that `record` describes, and what must renew it at each use."""
    record = record._replace(placements=placements.of_memory(array))
    if gpu:
        stream = record.stream or LEGACY_DEFAULT
        record = record._replace(device=gpu.label, stream=stream, is_freed_in_stream_order=False)
    elif not hasattr(array, "__cuda_array_interface__"):  # which may show pinned memory, with a stream
        return record, Producer(None, record, None) if record.placements else None
    # An alias keeps to the storage when the tensor is given another.
    return record, Producer(array.detach() if libraries.is_torch(array) else array, record, gpu)


class Producer:
    """`array` is None if its library queues no work on it."""

    def __init__(self, array: object, record: ArrayRecord, gpu: Device | None) -> None:
        self._array = array
        self._gpu = gpu
        self._latest = record  # whose owner may be all that holds its stream

    def renew(self, record: ArrayRecord) -> ArrayRecord:
        """Gives the record with the library's stream of the moment, which then follows the ones that it had."""
        for placement in record.placements:
            if placement.has_moved():
                raise UnusableArrayError(
                    f"the memory that the array shares has moved, {placements.CAUSES}: share it again"
                )
        if self._array is None:
            return record
        fresh = arrays.describe(self._array)  # a producer with DLPack alone orders its work here
        if self._gpu is None or fresh is None:
            return record
        stream = fresh.stream or LEGACY_DEFAULT
        for earlier in {record.stream, self._latest.stream}:
            resident.order(self._gpu, earlier=earlier or LEGACY_DEFAULT, later=stream)
        self._latest = fresh
        return record._replace(owner=(record.owner, fresh.owner), stream=stream)

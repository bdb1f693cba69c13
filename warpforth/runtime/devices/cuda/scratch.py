"""Launches of a kernel that has `scratch` arrays, on a GPU.

A launch allocates them, zeroes them and frees them in the order of its own stream, so it waits for no other. A graph
instead keeps memory for as long as it lives, and zeroes it in each replay.
"""

from collections.abc import Callable
from typing import TypeVar

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.allocation import Allocation
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.devices.scratch import ScratchLayout

_Memory = TypeVar("_Memory")
_Enqueue = Callable[[bytes, int], None]  # takes the packed arguments and the stream


class Scratch:
    """Supplies the scratch memory of one plan's launches."""

    def __init__(self, resources: Resources, layout: ScratchLayout) -> None:
        self.layout = layout
        self._resources = resources

    def enqueue(self, launch: _Enqueue, arguments: bytes, stream: int) -> None:
        resources, size = self._resources, self.layout.size
        with resources.context.current():  # in which allocating cannot ruin another thread's capture
            if not resources.pool.is_supported:
                memory = self.allocate()  # once dropped, it is freed after all the work so far
                self._zero_and_launch(launch, arguments, stream, memory.address)
                return
            address = self._blaming(lambda: resources.allocate(size, lambda: resources.pool.allocate(size, stream)))
            try:
                self._zero_and_launch(launch, arguments, stream, address)
            finally:
                resources.pool.free(address, size, stream)

    def enqueue_in_capture(self, launch: _Enqueue, arguments: bytes, stream: int) -> None:
        memory = self.allocate(may_wait=False)
        self._resources.graph_references.add(stream, [memory])
        self._zero_and_launch(launch, arguments, stream, memory.address)

    def allocate(self, *, may_wait: bool = True) -> Allocation:
        """Memory that any stream may use at once. The context must be current."""
        return self._blaming(lambda: Allocation(self._resources, self.layout.size, is_pooled=False, may_wait=may_wait))

    def _zero_and_launch(self, launch: _Enqueue, arguments: bytes, stream: int, address: int) -> None:
        if self.layout.zeroed_size:
            driver.zero_on_device(address, self.layout.zeroed_size, stream)
        launch(self.layout.placed(arguments, address), stream)

    def _blaming(self, allocate: Callable[[], _Memory]) -> _Memory:
        try:
            return allocate()
        except driver.DriverError:
            raise
        except DeviceError as error:
            raise self.layout.no_room(error) from None

"""All that is kept in one GPU's context between launches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import captures, events, memory
from warpforth.runtime.devices.cuda.captures import GraphReferences
from warpforth.runtime.devices.cuda.context import Context
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.devices.cuda.driver_pool import DriverPool
from warpforth.runtime.devices.cuda.pending import PendingLaunches
from warpforth.runtime.devices.cuda.releases import DeferredReleases
from warpforth.runtime.views.streams import LEGACY_DEFAULT
from warpforth.runtime.views.view import ArrayView, Lifetime

_Result = TypeVar("_Result")


class Resources:
    """A context's events, launches and memory. All but `capturing` need the context to be current.

    `pool` is the device's from before a reset, which it outlives.
    """

    def __init__(self, context: Context, device_handle: Any, memory_bytes: int, pool: DriverPool | None) -> None:
        most_idle_bytes = memory.most_idle_bytes(memory_bytes)
        self.context = context
        self.events = events.EventPool()
        self.pending = PendingLaunches(context, self.events)
        self.pool = pool or DriverPool(device_handle, most_idle_bytes)
        self.idle_blocks = memory.IdleBlocks(most_idle_bytes)
        self.releases = DeferredReleases(context.ordinal, most_idle_bytes)
        self.graph_references = GraphReferences()
        # Set by loading a module, which cannot tell whether the launch that follows is being captured.
        self.is_release_due = False
        self._memory_bytes = memory_bytes

    def release_unused(self) -> None:
        """Frees what has been dropped, if enough has. Raises `DeviceError` while an interrupted kernel still runs."""
        self.pending.require_none_abandoned()
        self.is_release_due = False
        self.graph_references.drop_unused()
        if self.releases.is_over_limit():
            self.releases.collect()

    @contextmanager
    def capturing(self, streams: Sequence[int], views: Iterable[ArrayView], *held: object) -> Iterator[int]:
        """Gives the stream for work that uses these captured `streams`, and orders it with the rest of them.

        The graph keeps `held` alive, and the memory of `views` unless its library does that. Streams outside the
        capture cannot be ordered with it.
        """
        stream, *others = streams
        with self.context.current():
            owners = (view.owner for view in views if view.lifetime is not Lifetime.GRAPH_AWARE)
            self.graph_references.add(stream, (*held, *owners))
            self.events.order(others, [stream])
            yield stream
            self.events.order([stream], others)

    def allocate(self, size: int, allocator: Callable[[], int], *, may_wait: bool = True) -> int:
        """The address that `allocator` gives for an array of `size` bytes, or a `DeviceError` if there is no room."""
        try:
            if size <= self._memory_bytes:
                return self.retried_with_room(allocator) if may_wait else allocator()
        except DriverError as error:
            if error.name != "OUT_OF_MEMORY":
                raise
        spare, total = call("cuMemGetInfo")
        raise DeviceError(f"the GPU has no room for an array of {size:,} bytes: {spare:,} of {total:,} are free")

    def retried_with_room(self, attempt: Callable[[], _Result]) -> _Result:
        """Calls a function, and if it runs out of memory, calls it again once all that is unused has been freed."""
        try:
            return attempt()
        except DriverError as error:
            if error.name != "OUT_OF_MEMORY" or captures.is_any_seen(self.context.ordinal):
                raise
        events.wait_for_all_work()
        self.graph_references.drop_unused()
        self.releases.collect(may_wait=True)
        call("cuStreamSynchronize", LEGACY_DEFAULT)  # the driver's pool takes no poll as proof that a free is done
        self.idle_blocks.trim(0)
        self.pool.free_idle()
        return attempt()

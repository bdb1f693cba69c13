"""The memory of device arrays. It is allocated, copied and freed in the order of the legacy default stream.

A launch on any other stream is ordered with that one both before and after, so dropping an array need not wait.
"""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import captures, memory
from warpforth.runtime.devices.cuda.context import Scope
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.devices.cuda.releases import Release
from warpforth.runtime.devices.cuda.resources import Resources


class Allocation:
    """One array's memory, which is freed when this dies. It comes from the driver's pool if it `is_pooled`."""

    address = 0
    stream_owner: object = None  # keeps alive the stream that it was captured on, which its views name
    is_lent = False  # to another library, which may use it on streams that we know nothing of

    def __init__(self, resources: Resources, size: int, *, is_pooled: bool, may_wait: bool) -> None:
        self._resources = resources
        self._size = memory.whole_words(size)
        self._is_pooled = is_pooled
        self._process = os.getpid()
        if size:
            allocate = functools.partial(resources.pool.allocate if is_pooled else memory.allocate, self._size)
            self.address = resources.allocate(size, allocate, may_wait=may_wait)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Frees the memory. This may run anywhere, so it takes no lock, and leaves a fault for a launch to find."""
        if is_finalizing() or not self.address or self._process != os.getpid():
            return
        context = self._resources.context
        if not self._is_pooled and context.was_reset():  # which has freed all but a pool's memory
            return
        with suppress(DeviceError):
            scope = Scope(context)
            scope.__enter__()
            try:
                self._free()
            finally:
                scope.__exit__(None, None, None)  # recording a fault would take a lock

    def _free(self) -> None:
        resources, releases = self._resources, self._resources.releases
        if self._is_pooled:
            free = functools.partial(resources.pool.free, self.address, self._size)
        else:
            free = functools.partial(call, "cuMemFree", self.address)
        if self._is_pooled and not self.is_lent and not captures.forbids_legacy_stream():
            free()
            return
        releases.add(Release(free, self._size, follows_legacy_stream=self._is_pooled))
        if releases.is_over_limit() or resources.context.was_reset():
            releases.collect()

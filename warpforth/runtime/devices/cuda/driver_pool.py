"""The driver's stream-ordered memory pool, which holds device arrays. All of this needs a context to be current."""

import ctypes
from contextlib import suppress
from typing import Any

from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.views.streams import LEGACY_DEFAULT


class DriverPool:
    """A device's current pool, which other libraries may use too.

    It takes no lock, since the garbage collector calls it.
    """

    def __init__(self, device: Any, most_idle_bytes: int) -> None:
        attribute = driver.bindings().CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
        self.is_supported = bool(call("cuDeviceGetAttribute", attribute, device))
        self._device = device
        self._most_idle_bytes = most_idle_bytes
        self._used_bytes = 0
        self._wanted_threshold = self._applied_threshold = 0
        self._is_open_to_peers = False

    def allocate(self, size: int, stream: int = LEGACY_DEFAULT) -> int:
        address = ctypes.c_uint64()
        if result := driver.direct().allocate_in_pool(ctypes.byref(address), size, stream):
            raise driver.failure("cuMemAllocAsync", result)
        self._count(size)
        return address.value

    def free(self, address: int, size: int, stream: int = LEGACY_DEFAULT) -> None:
        if result := driver.direct().free_in_pool(address, stream):
            raise driver.failure("cuMemFreeAsync", result)
        self._count(-size)

    def free_idle(self) -> None:
        """Gives the memory that the pool holds unused back to the system."""
        if self._wanted_threshold:
            call("cuMemPoolTrimTo", self._handle(), 0)

    def open_to_peers(self) -> None:
        """Lets other GPUs reach the pool. A library that enables peer access expects that, but it covers no pool."""
        if self._is_open_to_peers:
            return
        self._is_open_to_peers = True
        bindings, grants = driver.bindings(), []
        for peer in range(driver.device_count()):
            if peer != int(self._device) and call("cuDeviceCanAccessPeer", peer, self._device):
                grants.append(grant := bindings.CUmemAccessDesc())
                grant.location.type, grant.location.id = bindings.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, peer
                grant.flags = bindings.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        if grants:
            with suppress(DriverError):  # a machine may allow fewer peers than it has, and most borrowers need none
                call("cuMemPoolSetAccess", self._handle(), grants, len(grants))

    def _handle(self) -> Any:
        return call("cuDeviceGetMemPool", self._device)

    def _count(self, change: int) -> None:
        """Keeps the release threshold above the memory in use. Otherwise each wait unmaps all that has been freed."""
        self._used_bytes += change
        if self._most_idle_bytes // 2 <= self._wanted_threshold - self._used_bytes <= self._most_idle_bytes:
            return
        self._wanted_threshold = wanted = self._used_bytes + self._most_idle_bytes * 3 // 4
        bindings, pool = driver.bindings(), self._handle()
        threshold = bindings.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        if int(call("cuMemPoolGetAttribute", pool, threshold)) == self._applied_threshold:  # or else it is another's
            call("cuMemPoolSetAttribute", pool, threshold, bindings.cuuint64_t(wanted))
            self._applied_threshold = wanted

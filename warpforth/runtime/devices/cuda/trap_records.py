"""The records that some kernels write before they trap. They lie in the host's memory, which outlives a fault."""

import ctypes
import math
import os
import struct
import threading
import weakref
from collections.abc import Sequence

from warpforth.backends.nvptx.hidden_params import RECORD_FORMAT, THREAD_BITS, TICK_BITS, TrapSite
from warpforth.diagnostics.sites import describe_site, diagnostic_at, trace_of
from warpforth.diagnostics.source import Source
from warpforth.dtypes import I32
from warpforth.errors import ArgumentError, KernelFault
from warpforth.runtime.devices.cuda import driver
from warpforth.text import printable, quoted

LIMIT_VARIABLE = "WARPFORTH_WAIT_LIMIT"
_DEFAULT_SECONDS = 30.0
_MOST_TICKS = 2**32 - 1
_RECORD = struct.Struct(RECORD_FORMAT)
_PAGE_BYTES = 4096


def _wait_limit() -> float:
    """The seconds for which a kernel may wait on a pipe, or 0 for no limit."""
    text = os.environ.get(LIMIT_VARIABLE, "")
    try:
        seconds = float(text or _DEFAULT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ArgumentError(f"{LIMIT_VARIABLE} is {text!r}, and must be a number of seconds, or 0 for no limit")
    return seconds


class TrapRecord:
    """One loaded kernel's record. `arguments` are the hidden ones that give its address, and the limit on a wait."""

    def __init__(self, address: int, sites: Sequence[TrapSite], source: Source) -> None:
        self._address = address
        self._sites = sites
        self._source = source
        self._seconds = _wait_limit()
        # A wait counts a tick when it starts, and may see the next at once.
        ticks = min(math.ceil(self._seconds * 1e9 / 2**TICK_BITS) + 2, _MOST_TICKS) if self._seconds else 0
        self.arguments = struct.pack("=QQ", address, ticks)

    def read(self) -> KernelFault | None:
        """The fault that the kernel has recorded, if any."""
        who, x, y, z, value = _RECORD.unpack(ctypes.string_at(self._address, _RECORD.size))
        number, thread_x = divmod(who, 2**THREAD_BITS)
        if not 0 < number <= len(self._sites):
            return None
        trap, block = self._sites[number - 1], (x, y, z)
        thread = (thread_x, 0, 0) if trap.names_thread else None
        label = f"in block {block}, thread {thread}" if thread else f"in block {block}"
        code, message, help = self._explain(trap, value)
        diagnostic = diagnostic_at(trap.site, code, message, self._source, label, help)
        return KernelFault(code, message, diagnostic, block, thread, trace=trace_of(trap.site, self._source))

    def _explain(self, trap: TrapSite, value: int) -> tuple[str, str, str]:
        if trap.text is not None:
            number = ctypes.c_int32(value).value
            beyond = {I32.integers[0]: " or less", I32.integers[-1]: " or more"}.get(number, "")
            return "assertion", f"{printable(trap.text)}: {number:,}{beyond}", ""
        if trap.end is None:
            return "assertion", f"{describe_site(trap.site)} was given a false flag", ""
        who = f"the role {quoted(trap.end.role.name)}, at its end," if trap.is_draining else describe_site(trap.site)
        message = f"{who} waited over {self._seconds:g} s for stage {value:,} of {quoted(trap.end.pipe.name)}"
        help = (
            f"run it on the CPU to see where each role stands, or raise {LIMIT_VARIABLE} if the wait would have ended"
        )
        return "deadlock", message, help


class TrapRecords:
    """The records of one context's kernels. None is used twice, since a kernel may still run after it is dropped."""

    def __init__(self) -> None:
        self._free: list[int] = []
        self._records: weakref.WeakSet[TrapRecord] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, sites: Sequence[TrapSite], source: Source) -> TrapRecord:
        """The context must be current."""
        with self._lock:
            if not self._free:
                # With unified addressing, which every supported system has, a GPU reaches it at the same address.
                page = int(driver.call("cuMemHostAlloc", _PAGE_BYTES, driver.bindings().CU_MEMHOSTALLOC_DEVICEMAP))
                ctypes.memset(page, 0, _PAGE_BYTES)
                self._free += range(page, page + _PAGE_BYTES, _RECORD.size)
            self._records.add(record := TrapRecord(self._free.pop(), sites, source))
            return record

    def find_fault(self) -> KernelFault | None:
        with self._lock:
            return next(filter(None, (record.read() for record in self._records)), None)

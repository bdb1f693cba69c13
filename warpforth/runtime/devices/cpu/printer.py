"""Collects what a launch's debugging words print, and writes it out block by block."""

import sys
import threading
from collections.abc import Iterator

from warpforth.backends.cpu.abi.places import Print
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch

MAX_LINES = 100_000


def lines_of(call: Print, warp: CallingWarp, launch: Launch) -> Iterator[str]:
    """A line for each of the warp's active threads."""
    for thread, operands in warp.threads(call.are_floats, is_signed=call.is_signed):
        yield call.format % (*launch.block_coordinates(warp.block), *launch.thread_coordinates(thread), *operands)


class Printer:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._lines: list[tuple[int, str]] = []  # each with its block
        self._dropped = 0
        self._lock = threading.Lock()

    def record(self, call: Print, warp: CallingWarp) -> None:
        """Adds a line for each of the warp's active threads."""
        with self._lock:
            if len(self._lines) >= MAX_LINES:
                self._dropped += warp.mask.bit_count()
                return
            self._lines += [(warp.block, line) for line in lines_of(call, warp, self._launch)]

    def text(self) -> str:
        """The lines so far, in an order that does not depend on which worker took which block."""
        with self._lock:
            lines = [line for _, line in sorted(self._lines, key=lambda pair: pair[0])]
            if self._dropped:
                lines.append(f"... and {self._dropped:,} more lines\n")
        return "".join(lines)

    def flush(self) -> None:
        """Writes the lines to standard output."""
        if (text := self.text()) and sys.stdout:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()

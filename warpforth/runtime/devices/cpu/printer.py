"""Collects what a launch's debugging words print, and writes it out block by block."""

import sys
import threading

from warpforth.backends.llvm.printing import line_format
from warpforth.runtime.devices.cpu.faults import Launch, coordinates
from warpforth.runtime.devices.cpu.host_calls import Notice

MOST_LINES = 100_000


class Printer:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._lines: list[tuple[int, str]] = []  # each with its block
        self._dropped = 0
        self._lock = threading.Lock()

    def record(self, notice: Notice) -> None:
        launch = self._launch
        with self._lock:
            if len(self._lines) >= MOST_LINES:
                self._dropped += notice.mask.bit_count()
                return
            text = line_format(notice.op, launch.analysis.source.name, launch.function.precision, integer="d")
            for thread, values in notice.threads():
                place = (*coordinates(notice.block, launch.grid), *coordinates(thread, launch.block))
                self._lines.append((notice.block, text % (*place, *values)))

    def flush(self) -> None:
        """In an order that does not depend on which worker took which block."""
        with self._lock:
            lines = [line for _, line in sorted(self._lines, key=lambda pair: pair[0])]
            lines += [f"... and {self._dropped:,} more lines\n"] * bool(self._dropped)
        if lines and sys.stdout:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            sys.stdout.write("".join(lines).encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()

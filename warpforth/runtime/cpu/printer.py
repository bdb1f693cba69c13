"""Collects what a launch's debugging words print, and writes it out block by block."""

from __future__ import annotations

import ctypes
import sys
import threading
from typing import TYPE_CHECKING

from warpforth.backends.cpu.abi import SLOT
from warpforth.backends.printing import line_format
from warpforth.ir.types import Basic
from warpforth.runtime.cpu.faults import Launch, coordinates

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

MOST_LINES = 100_000
_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 5)


class Printer:
    def __init__(self, program: Program, launch: Launch) -> None:
        self._program = program
        self._launch = launch
        self._lines: list[tuple[int, str]] = []  # each with its block
        self._dropped = 0
        self._lock = threading.Lock()
        self.callback = _CALLBACK(self._record)

    def _record(self, number: int, block: int, first_thread: int, mask: int, table: int) -> None:
        op, launch, lanes = self._program.traps.numbered(number).op, self._launch, self._program.lanes
        assert op
        with self._lock:
            if len(self._lines) >= MOST_LINES:
                self._dropped += mask.bit_count()
                return
            text = line_format(op, launch.analysis.source.name, launch.function.precision, integer="d")
            types = [ctypes.c_double if arg.type is Basic.FLOAT else ctypes.c_int64 for arg in op.args]
            for lane in (lane for lane in range(lanes) if mask >> lane & 1):
                values = (
                    each.from_address(table + (row * lanes + lane) * SLOT).value for row, each in enumerate(types)
                )
                place = (*coordinates(block, launch.grid), *coordinates(first_thread + lane, launch.block))
                self._lines.append((block, text % (*place, *values)))

    def flush(self) -> None:
        """In an order that does not depend on which worker took which block."""
        with self._lock:
            lines = [line for _, line in sorted(self._lines, key=lambda pair: pair[0])]
            lines += [f"... and {self._dropped:,} more lines\n"] * bool(self._dropped)
        if lines and sys.stdout:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            sys.stdout.write("".join(lines).encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()

"""Shows how far a sweep has come."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self, TextIO

from warpforth.text import printable

_SECONDS_BETWEEN_LINES = 5.0


class Progress:
    """On a terminal, one line that is rewritten and at last erased. In a log, a whole line every few seconds.

    With no `stream` it shows nothing, and a stream that fails does not stop the work.
    """

    def __init__(self, stream: TextIO | None, title: str, total: int) -> None:
        self._stream = stream
        self._title = title
        self._total = total
        self._started = 0
        self._width = 0  # of the line that the terminal shows
        self._next_line_at = 0.0
        self._is_terminal = False
        with suppress(AttributeError, OSError, ValueError):
            self._is_terminal = stream is not None and stream.isatty()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._erase()

    def start(self, defines: Mapping[str, object]) -> None:
        """Counts a configuration, whose measurement is about to begin."""
        self._started += 1
        line = printable(f"{self._title}: {self._started:,} of {self._total:,}, {spelt(defines)}")
        if self._is_terminal:
            self._erase()
            line = line[: shutil.get_terminal_size().columns - 1]  # a line that wraps cannot be erased
            self._width = len(line)
            self._write(line)
        elif time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES
            self._write(f"{line}\n")

    def finish(self, outcome: str) -> None:
        self._erase()
        self._write(printable(f"{self._title}: {outcome}") + "\n")

    def _erase(self) -> None:
        if self._width:
            self._write(f"\r{' ' * self._width}\r")
            self._width = 0

    def _write(self, text: str) -> None:
        if self._stream is not None:
            with suppress(OSError, ValueError):
                self._stream.write(text)
                self._stream.flush()


def spelt(defines: Mapping[str, object]) -> str:
    """A configuration, as "TILE=16 DEPTH=4"."""
    return printable(" ".join(f"{name}={value}" for name, value in defines.items()))

"""What a debugging session says as it goes."""

from collections import Counter
from typing import Protocol

from warpforth.diagnostics.diagnostic import Diagnostic


class Console(Protocol):
    def printed(self, text: str) -> None:
        """Shows what the kernel has printed."""

    def logged(self, message: str) -> None:
        """Shows a breakpoint's message, or a remark."""

    def notice(self, message: str) -> None:
        """Says why something that the user has asked for cannot be done."""

    def diagnostic(self, diagnostic: Diagnostic) -> None:
        """Shows the report of a fault or a finding."""


class Printing:
    """Passes on each line that a kernel prints once, however often it is run again."""

    def __init__(self, console: Console) -> None:
        self._console, self._shown = console, ""

    def catch_up(self, so_far: str) -> None:
        if self._shown.startswith(so_far):
            return
        if so_far.startswith(self._shown):
            new = so_far[len(self._shown) :]
        else:  # a whole launch's lines are in the order of their blocks, and a trace's in that of the run
            shown, lines = Counter(self._shown.splitlines(keepends=True)), []
            for line in so_far.splitlines(keepends=True):
                shown[line] -= 1
                if shown[line] < 0:
                    lines.append(line)
            new = "".join(lines)
        self._shown += new
        if new:
            self._console.printed(new)

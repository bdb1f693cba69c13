"""Passes the checker's warnings on to Python's `warnings`."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType

from warpforth.diagnostics.diagnostic import Diagnostic, Severity, worth_showing
from warpforth.errors import KernelWarning


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Gives each warning among the diagnostics."""
    for diagnostic in worth_showing([each for each in diagnostics if each.severity is Severity.WARNING]):
        warn_caller(KernelWarning(diagnostic))


def warn_of_new(diagnostics: Iterable[Diagnostic], given: Iterable[Diagnostic]) -> None:
    """Gives the warnings that more defines have brought to a kernel, whose own are `given` already."""
    known = {(each.code, each.line, each.column) for each in given}
    warn(each for each in diagnostics if (each.code, each.line, each.column) not in known)


def warn_caller(warning: Warning) -> None:
    """Gives a warning at the nearest caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "warpforth":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)

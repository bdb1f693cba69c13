"""The exceptions that WarpForth raises, and its categories of warning."""

from collections.abc import Sequence
from dataclasses import dataclass

from warpforth import limits
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.sites import Frame


class WarpForthError(Exception):
    """The base class of every exception that WarpForth raises on purpose."""


class CompileError(WarpForthError):
    """The source has errors. `diagnostics` holds its warnings too."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(list(diagnostics))
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        errors = [each for each in self.diagnostics if each.severity == Severity.ERROR]
        shown = list(map(str, errors[: limits.DIAGNOSTICS_SHOWN]))
        if len(errors) > len(shown):
            shown.append(f"... and {len(errors) - len(shown):,} more")
        return "\n\n".join(shown)


class KernelWarning(UserWarning):
    """Carries one of the checker's warnings to Python's `warnings` module."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class TuningWarning(UserWarning):
    """Says that `autotune` has dropped a combination, or could not check or run its trials in the usual way."""


class ArgumentError(WarpForthError):
    """A call's arguments or options are wrong. Nothing has run."""


class DeviceError(WarpForthError):
    """The driver or the device is missing, or has failed."""


class ToolError(WarpForthError):
    """A tool or library that this request needs is missing, or has failed."""


@dataclass(eq=False)
class KernelFault(WarpForthError):
    """A kernel faulted while it ran. A GPU does not say where, so the fields that give the place may be None."""

    code: str
    message: str
    diagnostic: Diagnostic | None = None
    block: limits.Dim3 | None = None
    thread: limits.Dim3 | None = None
    array: str | None = None
    index: int | None = None
    trace: tuple[Frame, ...] = ()  # the word that faulted, in whichever file, and then the calls that led to it
    field: str | None = None  # of the record at `index`, such as "pos[1]"

    def __post_init__(self) -> None:
        super().__init__(self.code, self.message)

    @property
    def file(self) -> str | None:
        return self.diagnostic.file if self.diagnostic else None

    @property
    def line(self) -> int | None:
        return self.diagnostic.line if self.diagnostic else None

    @property
    def column(self) -> int | None:
        return self.diagnostic.column if self.diagnostic else None

    def __str__(self) -> str:
        return str(self.diagnostic) if self.diagnostic else f"error[{self.code}]: {self.message}"

"""The ways from source text to diagnostics or a kernel."""

import os
from pathlib import Path

from warpforth.errors import ArgumentError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.checker import analyse
from warpforth.frontend.diagnostics import Diagnostic
from warpforth.frontend.source import decode, printable
from warpforth.runtime.kernel import Kernel


def check(source: str | bytes, *, filename: str = "<source>") -> list[Diagnostic]:
    """Every error, warning and hint, in the order of the source. Any text is accepted."""
    return _analyse(source, filename).diagnostics


def compile(source: str | bytes, *, fma: bool = True, filename: str = "<source>") -> Kernel:
    """Raises `CompileError` if the source has errors. With `fma=False`, no multiply and add are fused."""
    if isinstance(source, str) and source.endswith(".forth") and "\n" not in source and "\\!" not in source:
        raise ArgumentError(f"`compile` takes source text: for the file {printable(source)}, use `warpforth.load`")
    return Kernel(_analyse(source, filename), fma=fma)


def load(path: str | os.PathLike[str], *, fma: bool = True) -> Kernel:
    """Compiles a file."""
    return compile(read_file(path), fma=fma, filename=os.fspath(path))


def read_file(path: str | os.PathLike[str]) -> bytes:
    if not isinstance(path, (str, os.PathLike)):
        raise ArgumentError(f"a path is a str or a Path, not {type(path).__name__}")
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot read {printable(os.fspath(path)[:300])}: {reason}") from None


def _analyse(source: str | bytes, filename: str) -> Analysis:
    if not isinstance(source, (str, bytes)):
        advice = ": for a file, use `warpforth.load`" if isinstance(source, os.PathLike) else ""
        raise ArgumentError(f"the source is a str or bytes, not {type(source).__name__}{advice}")
    return analyse(source if isinstance(source, str) else decode(source), filename)

"""The ways from source text to diagnostics or a kernel."""

import os
from collections.abc import Mapping
from pathlib import Path

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.source_files import decode, read_to_end
from warpforth.errors import ArgumentError
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.compile.kernel_warnings import warn
from warpforth.runtime.kernel import Kernel
from warpforth.text import printable

Defines = Mapping[str, object] | None


def check(source: str | bytes, *, defines: Defines = None, filename: str = "<source>") -> list[Diagnostic]:
    """Every error, warning and hint, in the order of the source. Any text is accepted."""
    from warpforth.frontend.program.checker import check_file  # which a hit in the compile cache does without
    from warpforth.runtime.compile.interfaces import require_good_defines

    checked = check_file(*_checked(source, filename, defines))
    for program in checked.programs:
        require_good_defines(program)
    return checked.diagnostics


def compile(source: str | bytes, defines: Defines = None, *, fma: bool = True, filename: str = "<source>") -> Kernel:
    """Raises `CompileError` if the source has errors, and gives each warning as a `KernelWarning`.

    `defines` override constants, types and hooks. With `fma=False`, no multiply and add are fused.
    Included paths are relative to `filename`.
    """
    if isinstance(source, str) and source.endswith(".forth") and "\n" not in source and "\\!" not in source:
        raise ArgumentError(
            f"`compile` takes source text: for the file {printable(source[:300])}, use `warpforth.load`"
        )
    kernel = Kernel(loading.from_text(*_checked(source, filename, defines)), fma=bool(fma))
    warn(kernel.diagnostics)
    return kernel


def load(path: str | os.PathLike[str], defines: Defines = None, *, fma: bool = True) -> Kernel:
    """Compiles a file."""
    return compile(read_file(path), defines, fma=fma, filename=os.fspath(path))


def read_file(path: str | os.PathLike[str]) -> bytes:
    if not isinstance(path, (str, os.PathLike)):
        raise ArgumentError(f"a path is a str or a Path, not {type(path).__name__}")
    try:
        with Path(path).open("rb") as stream:
            return read_to_end(stream)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot read {printable(os.fsdecode(path)[:300])}: {reason}") from None


def _checked(source: str | bytes, filename: str, defines: Defines) -> tuple[str, str, dict[str, str]]:
    """A caller's source, file name and defines, all as text."""
    if not isinstance(source, (str, bytes)):
        advice = ": for a file, use `warpforth.load`" if isinstance(source, os.PathLike) else ""
        raise ArgumentError(f"the source is a str or bytes, not {type(source).__name__}{advice}")
    if not isinstance(filename, (str, os.PathLike)):
        raise ArgumentError(f"`filename` is a str or a Path, not {type(filename).__name__}")
    return source if isinstance(source, str) else decode(source), os.fsdecode(filename), as_text(defines)

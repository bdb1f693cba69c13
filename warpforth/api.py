"""The ways from source text to diagnostics or a kernel."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from warpforth.diagnostics.diagnostic import Diagnostic, merged
from warpforth.diagnostics.source_files import decode, read_to_end
from warpforth.errors import ArgumentError
from warpforth.frontend.program.includes import PLAIN_SEARCH, Search
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.compile.kernel_warnings import warn
from warpforth.runtime.kernel import Kernel
from warpforth.text import printable

if TYPE_CHECKING:
    from warpforth.harness.tuning.kernel import TunedKernel

Defines = Mapping[str, object] | None
IncludePath = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None  # one folder, or several in order


def check(
    source: str | bytes,
    *,
    defines: Defines = None,
    kernel: str | None = None,
    filename: str = "<source>",
    include_path: IncludePath = None,
) -> list[Diagnostic]:
    """Every error, warning and hint, or those of one `kernel`, in the order of the source. Any text is accepted."""
    from warpforth.frontend.program.checker import check_file  # which a hit in the compile cache does without
    from warpforth.runtime.compile.interfaces import require_good_defines

    checked = check_file(*_checked(source, filename, defines), _search(include_path).read, kernel=_checked_name(kernel))
    for program in checked.programs:
        require_good_defines(program)
    return checked.diagnostics


def compile(
    source: str | bytes,
    defines: Defines = None,
    *,
    kernel: str | None = None,
    fma: bool = True,
    filename: str = "<source>",
    include_path: IncludePath = None,
) -> Kernel:
    """Raises `CompileError` if the kernel has errors, and gives each warning as a `KernelWarning`.

    `defines` override constants, types and hooks. `kernel` names one of several in the source. With `fma=False`, no
    multiply and add are fused. An included file is looked for beside `filename`, then in each folder of `include_path`,
    and then in the installed Python package that its path names.
    """
    if isinstance(source, str) and source.endswith(".forth") and "\n" not in source and "\\!" not in source:
        raise ArgumentError(
            f"`compile` takes source text: for the file {printable(source[:300])}, use `warpforth.load`"
        )
    found = loading.from_text(*_checked(source, filename, defines), _checked_name(kernel), _search(include_path))
    compiled = Kernel(found, fma=bool(fma))
    warn(compiled.diagnostics)
    return compiled


def load(
    path: str | os.PathLike[str],
    defines: Defines = None,
    *,
    kernel: str | None = None,
    fma: bool = True,
    include_path: IncludePath = None,
) -> Kernel:
    """Compiles a file's only kernel, or the one that `kernel` names."""
    return compile(
        read_file(path), defines, kernel=kernel, fma=fma, filename=os.fspath(path), include_path=include_path
    )


def load_all(
    path: str | os.PathLike[str], defines: Defines = None, *, fma: bool = True, include_path: IncludePath = None
) -> dict[str, Kernel]:
    """Compiles every kernel of a file, and gives them by name, in the file's order.

    Each of the `defines` goes to the kernels that have it. One `CompileError` holds the errors of them all.
    """
    found = loading.all_from_text(*_checked(read_file(path), os.fspath(path), defines), _search(include_path))
    warn(merged(each.interface.diagnostics for each in found))
    return {each.source.kernel: Kernel(each, fma=bool(fma)) for each in found}


def autotune(
    path: str | os.PathLike[str],
    space: Mapping[str, Iterable[object]],
    *,
    key: str | Iterable[str] = (),
    reference: Callable[..., object] | None = None,
    defines: Defines = None,
    kernel: str | None = None,
    fma: bool = True,
    progress: bool = True,
    include_path: IncludePath = None,
) -> "TunedKernel":
    """Loads a kernel that chooses the fastest combination of the values that `space` lists for its constants.

    The first call for each device, and each value of the `key` params, times them all on copies of its arguments.
    It drops those that fail, or whose results differ from those that `reference(*args)` writes in place, or with no
    reference from those of the file's defaults. The compile cache remembers the choice.
    """
    from warpforth.harness.tuning.kernel import tuned  # which loads NumPy

    loaded = load(path, defines, kernel=kernel, fma=fma, include_path=include_path)
    return tuned(loaded, space, key, reference, progress=bool(progress))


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


def _search(include_path: IncludePath) -> Search:
    if include_path is None:
        return PLAIN_SEARCH
    if isinstance(include_path, (str, bytes)) or not isinstance(include_path, Iterable):
        include_path = [include_path]
    folders = list(include_path)
    for each in folders:
        if not isinstance(each, (str, os.PathLike)):
            raise ArgumentError(f"a folder of `include_path` is a str or a Path, not {type(each).__name__}")
    return Search.through(folders)


def _checked_name(kernel: object) -> str | None:
    if kernel is not None and not isinstance(kernel, str):
        raise ArgumentError(f"`kernel` is a kernel's name, not {type(kernel).__name__}")
    return kernel

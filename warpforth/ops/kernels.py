"""Loads the kernels that plans name."""

import functools
from pathlib import Path

from warpforth.errors import CompileError
from warpforth.ops.plan import BadArgumentError, KernelLaunch
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.kernel import Kernel

FOLDER = Path(__file__).parent
_MOST_KERNELS = 512


@functools.lru_cache(_MOST_KERNELS, typed=True)
def load(name: str, /, **defines: int | str) -> Kernel:
    """The kernel in one of the library's files. Unlike `warpforth.load`, it leaves any warnings to its caller."""
    path = FOLDER / f"{name}.forth"
    return Kernel(loading.from_text(path.read_text("utf-8"), str(path), as_text(defines)))


def for_launch(launch: KernelLaunch) -> Kernel:
    """The kernel that a launch names. An error or a warning in a caller's Forth is an error in that argument."""
    if (hook := launch.user_hook) is None:
        return load(launch.kernel, **launch.defines)
    try:
        kernel = load(launch.kernel, **launch.defines)
        diagnostics = kernel.diagnostics
    except CompileError as error:
        diagnostics = error.diagnostics
    # A warning is refused too, since no caller would see it otherwise.
    if problems := [str(each) for each in diagnostics if each.severity != "hint"]:
        raise BadArgumentError(hook.argument, "\n\n".join([f"must {hook.requirement}:", *problems]))
    return kernel

"""WarpForth: GPU kernels in Forth.

>>> import warpforth as wf
>>> kernel = wf.load("examples/vector-add.forth")
>>> kernel(a, b, total)

Importing this loads neither LLVM nor NumPy. Each comes with the first call that needs it.
"""

import importlib
import sys
from typing import TYPE_CHECKING

from warpforth.api import autotune, check, compile, load, load_all
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    KernelFault,
    KernelWarning,
    ToolError,
    TuningWarning,
    WarpForthError,
)
from warpforth.runtime.devices import synchronize
from warpforth.runtime.findings import Counts, Finding
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.recording import Recording, record
from warpforth.runtime.results import LaunchResult, Param
from warpforth.runtime.stats import Stats

if TYPE_CHECKING:
    from warpforth.harness.tuning.kernel import Trial, TunedKernel
    from warpforth.runtime.arrays.device_array import DeviceArray, empty, to_device, zeros

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "CompileError",
    "Counts",
    "DeviceArray",
    "DeviceError",
    "Diagnostic",
    "Finding",
    "Kernel",
    "KernelFault",
    "KernelWarning",
    "LaunchResult",
    "Param",
    "Recording",
    "Stats",
    "ToolError",
    "Trial",
    "TunedKernel",
    "TuningWarning",
    "WarpForthError",
    "autotune",
    "check",
    "compile",
    "empty",
    "load",
    "load_all",
    "record",
    "synchronize",
    "to_device",
    "zeros",
]


def __getattr__(name: str) -> object:
    """For the names that load NumPy."""
    if name == "ops":
        return importlib.import_module("warpforth.ops")
    if name in ("DeviceArray", "empty", "to_device", "zeros"):
        return globals().setdefault(
            name, getattr(importlib.import_module("warpforth.runtime.arrays.device_array"), name)
        )
    if name in ("Trial", "TunedKernel"):
        return getattr(importlib.import_module("warpforth.harness.tuning.kernel"), name)
    raise AttributeError(f"module 'warpforth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "ops"})


def load_ipython_extension(shell: object) -> None:
    """Adds the `%%warpforth` magic. `%load_ext warpforth` calls this."""
    from warpforth.interactive.notebook import magic

    magic.load(shell)


# In a notebook, results display well with or without the extension.
if sys.modules.get("IPython") and (_shell := sys.modules["IPython"].get_ipython()):
    from warpforth.interactive.notebook.formatters import register as _register_displays

    _register_displays(_shell)

"""WarpForth: GPU kernels in Forth.

>>> import warpforth as wf
>>> kernel = wf.load("examples/vector-add.forth")
>>> kernel(a, b, total)

Importing this loads neither LLVM nor NumPy. Each comes with the first call that needs it.
"""

import importlib

from warpforth.api import check, compile, load
from warpforth.errors import ArgumentError, CompileError, DeviceError, KernelFault, ToolError, WarpForthError
from warpforth.frontend.diagnostics import Diagnostic
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.records import LaunchResult, Param, Stats
from warpforth.runtime.sanitizer.results import Counts, Finding

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "CompileError",
    "Counts",
    "DeviceError",
    "Diagnostic",
    "Finding",
    "Kernel",
    "KernelFault",
    "LaunchResult",
    "Param",
    "Stats",
    "ToolError",
    "WarpForthError",
    "check",
    "compile",
    "load",
]


def __getattr__(name: str) -> object:
    if name == "ops":  # which loads NumPy
        return importlib.import_module("warpforth.ops")
    raise AttributeError(f"module 'warpforth' has no attribute {name!r}")

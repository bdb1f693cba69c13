"""Functions of CPython's C API, called through ctypes."""

import ctypes
from typing import Any


def c_function(name: str, result: Any, *params: Any) -> Any:
    """One of the functions, with a prototype of its own: other libraries alter those of `ctypes.pythonapi`."""
    return ctypes.PYFUNCTYPE(result, *params)((name, ctypes.pythonapi))

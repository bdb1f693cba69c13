"""Makes the host's own arithmetic independent of the float mode that a caller has set for its thread."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Variables, so that Python cannot work out the tests below when it compiles this file.
_LEAST_NORMAL, _ONE, _EPSILON = sys.float_info.min, 1.0, sys.float_info.epsilon
_ENVIRONMENT_BYTES = 256  # more than any system's `fenv_t`


def is_default() -> bool:
    """Whether this thread keeps subnormals, and rounds to nearest."""
    keeps_subnormals = _LEAST_NORMAL / 2 * 2 == _LEAST_NORMAL
    return keeps_subnormals and _ONE + _EPSILON / 4 == _ONE == _ONE - _EPSILON / 8


@contextmanager
def default_float_mode() -> Iterator[None]:
    """Runs the code inside in the default float mode, and then restores the caller's."""
    if is_default():
        yield
        return
    import ctypes

    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    # These are the values of FE_DFL_ENV in each system's <fenv.h>.
    if sys.platform == "win32":
        default = ctypes.byref((ctypes.c_ulong * 2)(0x3F00_003F, 0))
    elif sys.platform == "darwin":
        default = ctypes.byref(ctypes.c_char.in_dll(library, "_FE_DFL_ENV"))
    else:
        default = ctypes.c_void_p(-1)
    callers = ctypes.create_string_buffer(_ENVIRONMENT_BYTES)
    library.fegetenv(callers)
    try:
        library.fesetenv(default)
        yield
    finally:
        library.fesetenv(callers)

"""Redirects what a kernel prints with `.` and `.S`."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import TextIO

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2


def to_standard_error() -> AbstractContextManager[None]:
    """Keeps what a kernel prints out of a command's JSON."""
    return redirect(sys.stderr, _STANDARD_ERROR)


@contextmanager
def redirect(stream: TextIO, descriptor: int) -> Iterator[None]:
    """Sends standard output to a file, which is given both as a stream and as a descriptor.

    The CPU prints to `sys.stdout`, but a GPU's driver prints to the descriptor, through the C library's buffer.
    """
    sys.stdout.flush()
    original = os.dup(_STANDARD_OUTPUT)
    os.dup2(descriptor, _STANDARD_OUTPUT)
    try:
        with redirect_stdout(stream):
            yield
    finally:
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
        os.dup2(original, _STANDARD_OUTPUT)
        os.close(original)

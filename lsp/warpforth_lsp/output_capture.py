"""Catches what a kernel prints in a worker."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

MOST_BYTES = 100_000
_STANDARD_OUTPUT = 1


@contextmanager
def catching(result: dict[str, Any]) -> Iterator[None]:
    """Fills in `printed` and `printedIsCut`, even after a fault, which is when they matter most.

    The CPU writes to `sys.stdout`, and a GPU's driver to the descriptor itself, through C's buffer.
    A file takes both, because a pipe would fill up and stall the launch.
    """
    with tempfile.TemporaryFile(buffering=0) as caught:
        saved = os.dup(_STANDARD_OUTPUT)
        os.dup2(caught.fileno(), _STANDARD_OUTPUT)
        try:
            with open(_STANDARD_OUTPUT, "w", encoding="utf-8", closefd=False) as stream, redirect_stdout(stream):
                yield
        finally:
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
            os.dup2(saved, _STANDARD_OUTPUT)
            os.close(saved)
            caught.seek(0)
            data = caught.read(MOST_BYTES + 1)
            is_cut = len(data) > MOST_BYTES
            data = data[: data.rfind(b"\n", 0, MOST_BYTES) + 1] if is_cut else data
            result |= {"printed": data.decode("utf-8", "replace").replace("\r\n", "\n"), "printedIsCut": is_cut}

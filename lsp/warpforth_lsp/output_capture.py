"""Captures what a kernel prints in a worker."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.harness import kernel_output
from warpforth_lsp.command_types import RunResult

_MOST_BYTES = 100_000


@contextmanager
def capture_into(result: RunResult) -> Iterator[None]:
    """Sets the result's `printed` and `printedIsCut`, even after a fault, which is when they matter most."""
    # A file takes the output, because a pipe would fill up and stall the launch.
    with tempfile.TemporaryFile(buffering=0) as file:
        try:
            with (
                open(file.fileno(), "w", encoding="utf-8", closefd=False) as stream,
                kernel_output.redirect(stream, file.fileno()),
            ):
                yield
        finally:
            file.seek(0)
            data = file.read(_MOST_BYTES + 1)
            is_cut = len(data) > _MOST_BYTES
            data = data[: data.rfind(b"\n", 0, _MOST_BYTES) + 1] if is_cut else data
            result["printed"], result["printedIsCut"] = data.decode("utf-8", "replace").replace("\r\n", "\n"), is_cut

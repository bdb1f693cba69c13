"""Reads environment variables on the launch path, where `os.environ.get` would take a tenth of the time."""

import functools
import os
from collections.abc import Callable


def reader(name: str) -> Callable[[], bytes | str | None]:
    """A function that gives a variable's present value, as the system encodes it, and runs no Python."""
    return functools.partial(os.environ._data.get, os.environ.encodekey(name))  # type: ignore[attr-defined]

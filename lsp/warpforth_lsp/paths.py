"""The files behind URIs, and the sources in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from pygls import uris

from warpforth.frontend.source import SUFFIXES

LARGEST_FILE_TO_SEARCH = 2_000_000


def path_of(uri: str) -> str | None:
    try:
        path = uris.to_fs_path(uri) if uri.lower().startswith("file:") else None
    except ValueError:  # a URI need not be one that Python can parse
        return None
    return path if path and Path(path).is_absolute() and "\0" not in path else None


def sources_below(top: str) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name).absolute() for name in sorted(names) if name.lower().endswith(SUFFIXES))

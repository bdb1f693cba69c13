"""Converts URIs to paths, and finds the sources in a folder."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from pygls import uris

from warpforth.diagnostics.source_files import SUFFIXES

_LARGEST_FILE_TO_SEARCH = 2_000_000


def path_of(uri: str) -> str | None:
    """The path that a URI names, or None if it cannot be a file on this machine."""
    try:
        parts = urlsplit(uri)
        host = "" if parts.netloc.lower() == "localhost" else parts.netloc
        if sys.platform == "win32":
            path = uris.to_fs_path(parts._replace(netloc=host).geturl())
        else:  # a name is bytes here, which need not be UTF-8, and pygls would lose those
            path = os.fsdecode(unquote_to_bytes(parts.path)) if parts.scheme == "file" and not host else None
    except ValueError:  # a URI need not be one that Python can parse
        return None
    return path if path and Path(path).is_absolute() and "\0" not in path else None


def sources_below(tops: Iterable[str], skipped: Collection[str | None]) -> Iterator[Path]:
    """Yields each source below the folders once, however many links lead to it. `skipped` has real paths."""
    seen = set(skipped)
    for folder, folders, names in chain.from_iterable(map(os.walk, tops)):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for path in (Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES)):
            if (real_path := os.path.realpath(path)) not in seen and _is_searched(path):
                seen.add(real_path)
                yield path


def _is_searched(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size <= _LARGEST_FILE_TO_SEARCH
    except OSError:
        return False

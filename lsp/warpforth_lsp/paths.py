"""Converts a URI to a path."""

import os
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from pygls import uris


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

"""Keeps edits out of the files of installed packages, which other projects share and an upgrade replaces."""

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from warpforth.frontend.project.installed import is_installed, package_root_of
from warpforth.ide.refactor.comparison import file_name
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.ide.refactor.verifier import has_a_file


def require_editable(paths: Iterable[str], start: str, folders: Sequence[str]) -> None:
    """Raises `RefusedError` unless an edit that begins in the file `start` may change these files.

    A package that Python finds in its source tree may be changed from inside that tree, or as part of the workspace.
    """
    workspace = list(map(os.path.realpath, folders))
    own_root = package_root_of(start) if has_a_file(start) else None
    for path in filter(has_a_file, paths):
        if is_installed(path):
            raise RefusedError(f"{file_name(path)} belongs to an installed package")
        is_in_workspace = any(map(PurePath(os.path.realpath(path)).is_relative_to, workspace))
        if not is_in_workspace and package_root_of(path) not in (None, own_root):
            raise RefusedError(f"{file_name(path)} belongs to an installed package, outside the workspace")

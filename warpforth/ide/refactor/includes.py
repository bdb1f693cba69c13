"""Finds the libraries that define an unknown word, in the workspace and in packages, and the `include` for each."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from warpforth.frontend.program import includes
from warpforth.frontend.program.unknown_words import add_include
from warpforth.frontend.project.files import identity
from warpforth.frontend.project.workspace import Workspace
from warpforth.frontend.syntax.problems import Replacement
from warpforth.ide.file import File
from warpforth.ide.refactor.verifier import has_a_file

_MOST_LIBRARIES = 5


def include_fixes(workspace: Workspace, file: File, key: str) -> list[Replacement]:
    """Returns a fix for each of the nearest libraries that define a word, unless including it would make a cycle."""
    if key in file.analysis.entries.names:  # the file's own definition is below its use
        return []
    own = identity(file.analysis.source.name)
    libraries = (each for each in workspace.libraries_that_define(key) if each.id != own and not each.sees(own))
    paths = (each.path for each in libraries if has_a_file(each.path))
    targets = (min(_spellings(workspace, file, path), key=_distance, default=None) for path in paths)
    nearest = sorted(filter(None, targets), key=_distance)[:_MOST_LIBRARIES]
    first = file.analysis.layout.chunks[0]
    return [add_include(first, f'"{target}"')._replace(is_a_guess=len(nearest) > 1) for target in nearest]


def _distance(target: str) -> tuple[bool, int, bool, str]:
    return PurePath(target).is_absolute(), target.count("/"), target.startswith("../"), target


def _spellings(workspace: Workspace, file: File, library: str) -> Iterator[str]:
    """Yields the paths by which a file can include a library."""
    includer, real_path = file.analysis.includer, os.path.realpath(library)
    if includes.is_standard(real_path):  # the checker offers those by name
        return
    candidates = [real_path]
    if has_a_file(includer):
        # The second keeps to the links by which the workspace reaches the library.
        for path, start in ((real_path, file.path), (library, includer)):
            if PurePath(path).drive == PurePath(start).drive:
                candidates.append(os.path.relpath(path, PurePath(start).parent))
    for folder in workspace.project.search_from(includer).folders:
        for path, start in ((real_path, os.path.realpath(folder)), (library, folder)):
            if PurePath(path).is_relative_to(start):
                candidates.append(os.path.relpath(path, start))
    candidates += filter(None, [workspace.packaged.get(real_path)])
    for target in (PurePath(each).as_posix() for each in candidates):
        with suppress(includes.IncludeError):
            leads_there = (workspace.project.resolve(start, target) == real_path for start in (includer, file.path))
            if target.isprintable() and '"' not in target and all(leads_there):
                yield target

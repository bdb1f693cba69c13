"""Finds the workspace's libraries that define an unknown word, and the `include` line for each."""

import os
from collections.abc import Iterator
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
    targets = (min(_spellings(file, path), key=_distance, default=None) for path in paths)
    nearest = sorted(filter(None, targets), key=_distance)[:_MOST_LIBRARIES]
    first = file.analysis.layout.chunks[0]
    return [add_include(first, f'"{target}"')._replace(is_a_guess=len(nearest) > 1) for target in nearest]


def _distance(target: str) -> tuple[bool, int, str]:
    return PurePath(target).is_absolute(), target.count("/"), target


def _spellings(file: File, library: str) -> Iterator[str]:
    """Yields the paths by which a file can include one of the user's libraries."""
    includer, real_path = file.analysis.includer, os.path.realpath(library)
    if includes.is_standard(real_path):  # the checker offers those by name
        return
    candidates = [real_path]
    if has_a_file(includer):
        # The second keeps to the links by which the workspace reaches the library.
        for path, start in ((real_path, file.path), (library, includer)):
            if PurePath(path).drive == PurePath(start).drive:
                candidates.append(os.path.relpath(path, PurePath(start).parent))
    for target in (PurePath(each).as_posix() for each in candidates):
        leads_there = (
            includes.PLAIN_SEARCH.look_for(start, target)[0][-1:] == [real_path] for start in (includer, file.path)
        )
        if target.isprintable() and '"' not in target and all(leads_there):
            yield target

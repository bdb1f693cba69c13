"""Finds a name's uses in the whole workspace: in the file at hand from its analysis, and elsewhere from the index."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.project.files import FileId, identity
from warpforth.frontend.project.index import name_at
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide.navigation import Symbol, occurrences
from warpforth.ide.parts import Parts


class Uses(NamedTuple):
    """The places in one file that refer to a symbol, in the order of the text."""

    source: Source
    regions: list[Region]


def references(
    symbol: Symbol, parts: Parts, path: str, workspace: Workspace, *, with_declaration: bool
) -> Iterator[Uses]:
    """Yields the uses of a symbol that was found in `parts`, for each file that has any. `path` is that of `parts`."""
    own = parts.checked.source
    is_here = symbol.file.analysis.source is own
    for files in [parts] if is_here else [[symbol.file], parts]:
        found = (use for file in files for use in occurrences(file, symbol))
        if regions := [use.region for use in found if with_declaration or not use.is_declaration]:
            yield Uses(files[0].analysis.source, regions)
    if not symbol.is_exported:
        return
    skipped, words = {identity(symbol.file.path), identity(path)}, words_elsewhere(symbol, workspace)
    users = [file for file in workspace.distinct_files() if file.id in words and file.id not in skipped]
    for done, file in enumerate(users):
        workspace.progress(done, len(users))
        source = workspace.source_of(file)
        text = source.text.removeprefix("\ufeff")
        names = (
            (start, symbol.name_in(text[slice(*name_at(text, start, key))])) for start, key in sorted(words[file.id])
        )
        yield Uses(source, [Region(start + name.start, start + name.end) for start, name in names])


def words_elsewhere(symbol: Symbol, workspace: Workspace) -> dict[FileId, set[tuple[int, str]]]:
    """Returns the offset and the key of each word that refers to a library's symbol, in each file that has any."""
    library, keys, words = identity(symbol.file.path), symbol.exported_keys, dict[FileId, set[tuple[int, str]]]()
    for file in workspace.files:  # by another path, a file may include something else
        if found := {(start, key) for key in keys for start in file.uses_of(library, key)}:
            words.setdefault(file.id, set()).update(found)
    return words

"""Finds a name's uses in the whole workspace: in the file at hand from its analysis, and elsewhere from the index."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.project.files import FileId, identity
from warpforth.frontend.project.index import name_at
from warpforth.frontend.project.workspace import IndexedFile, Workspace
from warpforth.ide.navigation import Symbol, SymbolKind, occurrences
from warpforth.ide.parts import Parts
from warpforth.words.records import SEPARATOR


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
        if symbol.kind is SymbolKind.FIELD:
            found = _uses_of_field(symbol, file, workspace) if file.sees(library) else set()
        else:
            found = {(start, key) for key in keys for start in file.uses_of(library, key)}
        if found:
            words.setdefault(file.id, set()).update(found)
    return words


def _uses_of_field(field: Symbol, file: IndexedFile, workspace: Workspace) -> set[tuple[int, str]]:
    """Checks the file, since the index knows no types, and so not what `T.mass` or `input X.mass` refers to."""
    text = workspace.source_of(file).text
    if SEPARATOR + field.declaration.key not in text.casefold():
        return set()
    uses = (use for part in Parts(workspace.project.check(text, file.path)) for use in occurrences(part, field))
    return {(use.file.region(use.token).start, use.token.key) for use in uses}

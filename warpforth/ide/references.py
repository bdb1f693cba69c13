"""Finds a name's uses in the whole workspace: in the file at hand from its analysis, and elsewhere from the index."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.project.files import identity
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
    key, library = symbol.declaration.key, identity(symbol.file.path)
    starts: dict[object, set[int]] = {}
    for file in workspace.files:  # by another path, a file may include something else
        starts.setdefault(file.id, set()).update(file.uses_of(library, key))
    skipped = {library, identity(path)}
    users = [file for file in workspace.distinct_files() if starts[file.id] and file.id not in skipped]
    for done, file in enumerate(users):
        workspace.progress(done, len(users))
        source = workspace.source_of(file)
        text = source.text.removeprefix("\ufeff")
        yield Uses(source, [name_at(text, start, key) for start in sorted(starts[file.id])])

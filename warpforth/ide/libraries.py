"""Finds the file that an `include` names, and checks the standard library for files that do not include it."""

import functools
from collections.abc import Iterator

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.program import includes
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File


@functools.cache
def standard_library() -> dict[str, File]:
    """Returns each standard library as a checked file, by its name."""
    sources = {name: includes.read_standard(name) for name in includes.standard_names()}
    return {name: File(analyse(source.text, source.name)) for name, source in sources.items()}


def exported_names(library: File) -> Iterator[Token]:
    """Yields the token that declares each name that a library gives its includers."""
    return (name for key, name in library.analysis.entries.names.items() if key in library.analysis.exports)


def included_source(file: File, directive: Directive) -> Source | None:
    """Returns the source that an `include` names. None for another directive, or a file that could not be read."""
    include = next((each for each in file.header.includes if each.directive is directive), None)
    if include is None:
        return None
    try:
        request = includes.request_for(file.analysis.includer, include.target, is_standard=include.is_standard)
    except includes.IncludeError:
        return None
    return file.analysis.reads.get(request)


def included_links(file: File) -> Iterator[tuple[Region, Source]]:
    """Yields the place of each `include`'s name or path, without its quotation marks, and the source that it names."""
    for include in file.header.includes:
        if source := included_source(file, include.directive):
            start = file.text.index(include.target, file.region(include.directive.rest).start)
            yield Region(start, start + len(include.target)), source


def included_file(file: File, directive: Directive) -> File | None:
    source = included_source(file, directive)
    return next((each for each in file.libraries if source and each.analysis.source.name == source.name), None)


def included_diagnostics(file: File, diagnostic: Diagnostic) -> list[Diagnostic]:
    """Returns the errors and warnings inside the library whose `include` a diagnostic marks."""
    directive = file.includes.get((diagnostic.line, diagnostic.column))
    library = included_file(file, directive) if directive else None
    return [each for each in library.analysis.diagnostics if each.severity is not Severity.HINT] if library else []

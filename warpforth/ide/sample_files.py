"""The files that sample data names, as an editor needs them: links to them, and completion of their names."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from warpforth.diagnostics.source import Region
from warpforth.diagnostics.source_files import SUFFIXES
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.program import includes, sample_files
from warpforth.frontend.program.include_names import entries_of
from warpforth.ide.candidates import Candidate, CandidateKind, Completions
from warpforth.ide.file import File

_NAME_SO_FAR = re.compile(r'\s+(@(?:"[^"]*|[^\s"]*))\Z')
_REST_OF_A_QUOTED_NAME = re.compile(r'[^"\r\n]*"')


def sample_links(file: File) -> Iterator[tuple[Region, str]]:
    """Yields the place of each sample file's name, and its path. Nothing is beside a buffer that has no file."""
    if PurePath(source := file.analysis.source.name).is_absolute():
        for each in sample_files.files_in(file.analysis):
            yield file.region(each.token), sample_files.path_of(each, source)


def complete_file_name(file: File, directive: Directive, cursor: int) -> Completions | None:
    """Returns the files and folders that can follow the `@` of an `input` or an `expect`, or None if there is none."""
    source = file.analysis.source.name
    match = _NAME_SO_FAR.match(file.text, file.region(directive.arguments[0]).end, cursor)
    if not match or not PurePath(source).is_absolute():
        return None
    typed, is_quoted = match[1].lstrip("@").lstrip('"'), match[1].startswith('@"')
    folder, candidates = typed[: typed.rfind("/") + 1], []
    for name in entries_of(includes.PLAIN_SEARCH.local_places(source, folder), suffixes=("",)):
        mark = '"' if is_quoted or " " in name else ""
        if name.endswith("/"):
            candidates.append(Candidate(f"@{mark}{folder}{name}", CandidateKind.FOLDER))
        elif not name.lower().endswith(SUFFIXES):
            candidates.append(Candidate(f"@{mark}{folder}{name}{mark}", CandidateKind.FILE))
    rest = _REST_OF_A_QUOTED_NAME.match(file.text, cursor) if is_quoted else None
    return Completions(Region(match.start(1), rest.end() if rest else cursor), candidates)

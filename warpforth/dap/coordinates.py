"""Names files, lines and columns as the client does."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

from warpforth.dap.arguments import Arguments
from warpforth.dap.wire import Json
from warpforth.debugger.steps import Place
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError
from warpforth.frontend.project.files import identity
from warpforth.text import quoted


def path_of(written: str) -> str:
    """A path from a path or a file's URI. Any other URI, such as an untitled buffer's, is a name by itself."""
    if not written.lower().startswith("file:"):
        return written
    try:
        parts = urlsplit(written)
    except ValueError as error:
        raise ArgumentError(f"{quoted(written, 300)} is not a file's URI: {error}") from None
    path = unquote(parts.path, errors="surrogateescape")
    if parts.netloc not in ("", "localhost"):
        return f"//{parts.netloc}{path}"
    return path.removeprefix("/") if PurePath(path[1:]).drive else path


def _code_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Coordinates:
    """The client's conventions. Ours are paths, and lines and columns from 1 that count characters."""

    def __init__(self, initialize: Arguments) -> None:
        self._first_line = int(initialize.flag("linesStartAt1", True))
        self._first_column = int(initialize.flag("columnsStartAt1", True))
        self._uses_uris = initialize.optional("pathFormat", str) == "uri"
        self._references: list[Source] = []  # of the sources that are no files, from 1
        self._spellings: dict[str, str] = {}  # by a source's name, the path that the client has for it
        self.buffers: Mapping[str, str] = {}  # the client's unsaved texts

    def line_from(self, line: int) -> int:
        return line - self._first_line + 1

    def line_to(self, line: int) -> int:
        return line + self._first_line - 1

    def column_from(self, source: Source, line: int, column: int) -> int:
        units = max(column - self._first_column, 0)
        before = _text_of(source, line).encode("utf-16-le", "surrogatepass")[: 2 * units]
        return len(before.decode("utf-16-le", "surrogatepass")) + 1

    def column_to(self, source: Source, line: int, column: int) -> int:
        return _code_units(_text_of(source, line)[: column - 1]) + self._first_column

    def start(self, source: Source, line: int, column: int) -> Json:
        return {"line": self.line_to(line), "column": self.column_to(source, line, column)}

    def span(self, source: Source, place: Place) -> Json:
        end = self.start(source, place.line, place.column + len(place.word))
        return {**self.start(source, place.line, place.column), "endLine": end["line"], "endColumn": end["column"]}

    def source(self, source: Source) -> Json:
        described: Json = {"name": PurePath(source.name).name}
        if PurePath(source.name).is_absolute():
            path = Path(source.name).as_uri() if self._uses_uris else source.name
            return described | {"path": self._spellings.get(source.name, path)}
        if source.name in self.buffers:
            return described | {"path": source.name}
        if source not in self._references:
            self._references.append(source)
        return described | {"sourceReference": self._references.index(source) + 1}

    def referenced(self, reference: int) -> Source | None:
        return self._references[reference - 1] if 0 < reference <= len(self._references) else None

    def find(self, written: str, sources: Mapping[str, Source]) -> Source | None:
        """The source that a client's path names. It is then shown by that path, though a link may lead to it."""
        path = path_of(written)
        wanted = identity(path)
        found = sources.get(path) or next((each for name, each in sources.items() if identity(name) == wanted), None)
        if found and os.path.isabs(path):  # noqa: PTH117
            self._spellings[found.name] = written
        return found


def _text_of(source: Source, line: int) -> str:
    return source.line(line) if 1 <= line <= len(source.line_starts) else ""

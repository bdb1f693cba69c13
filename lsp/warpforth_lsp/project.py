"""The open documents, and the files on disk that they are related to."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from warpforth.diagnostics.source import Region, Source
from warpforth.diagnostics.source_files import decode
from warpforth.frontend.program import includes
from warpforth.frontend.program.checker import analyse
from warpforth.ide.file import File
from warpforth.ide.navigation import Symbol, files_that_see
from warpforth.text import quoted
from warpforth_lsp import paths
from warpforth_lsp.document import Document
from warpforth_lsp.text import Text


class Project:
    """The open documents, by URI. Wherever a file is read, its open buffer is used instead."""

    def __init__(self) -> None:
        self.documents: dict[str, Document] = {}

    def _document_at(self, real_path: str) -> Document | None:
        return next((each for each in self.documents.values() if each.real_path == real_path), None)

    def read(self, includer: str, path: str) -> Source:
        """Reads an included file for the checker, from its buffer if it is open."""
        if includer != includes.STANDARD and not Path(includer, path).is_absolute():
            note = "save it first: the path is relative to its folder"
            raise includes.IncludeError(f"cannot read {quoted(path, 200)}: this buffer has no file", note)
        real_path = includes.resolve(includer, path)
        document = self._document_at(real_path)
        return Source(document.text.content, real_path) if document else includes.read_from_disk(includer, path)

    def includers_of(self, library: Document) -> list[Document]:
        """The open documents that include a library, directly or not, even if they could not read it."""
        return [each for each in self.documents.values() if library.real_path in each.included_paths]

    def uri_and_text(self, source: Source, requester: Document) -> tuple[str, Text]:
        """The URI and the `Text` of a source that a request about `requester` has led to."""
        owners = (each for each in (requester, *self.documents.values()) if each.file.analysis.source is source)
        document = next(owners, None) or self._document_at(os.path.realpath(source.name))
        if document:
            # No buffer stands in for the standard library, so the two texts can differ.
            is_same = document.file.text == source.text.removeprefix("\ufeff")
            return document.uri, document.text if is_same else Text(source.text, requester.text.encoding)
        return Path(source.name).as_uri(), Text(source.text, requester.text.encoding)

    def locations(self, source: Source, regions: Sequence[Region], requester: Document) -> list[types.Location]:
        uri, text = self.uri_and_text(source, requester)
        return [types.Location(uri, text.range(region)) for region in regions]

    def files_that_can_use(
        self, symbol: Symbol, requester: Document, folders: Sequence[str], *names: str
    ) -> list[File]:
        """The files that could refer to a symbol. A closed file must contain its name, or one of `names`."""
        if not symbol.is_exported:
            return [symbol.file]
        opened = [requester.file, *(each.file for each in self.documents.values())]
        keys = [name.casefold() for name in (symbol.declaration.text, *names)]
        return files_that_see(symbol, [*opened, *self._closed_files(folders, keys)])

    def closed_paths(self, folders: Sequence[str]) -> Iterator[Path]:
        """The sources below `folders` that are not open. The iterator is safe to consume on another thread."""
        return paths.sources_below(folders, {each.real_path for each in self.documents.values()})

    def _closed_files(self, folders: Sequence[str], keys: Sequence[str]) -> Iterator[File]:
        for path in self.closed_paths(folders):
            with suppress(OSError):  # the file is gone or unreadable
                text = decode(path.read_bytes())
                folded = text.casefold()
                if "include" in folded and any(key in folded for key in keys):
                    yield File(analyse(text, str(path), read=self.read))

"""A document that is open in the editor."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from lsprotocol import types

from warpforth.diagnostics.source import Source
from warpforth.frontend.program import includes
from warpforth.frontend.program.checker import LibraryCache, check_file
from warpforth.frontend.syntax.tokens import Span
from warpforth.ide.file import Edit, File
from warpforth_lsp.paths import path_of
from warpforth_lsp.text import Text


class Document:
    """An open buffer, with the checker's analysis of it."""

    def __init__(
        self, uri: str, version: int, content: str, encoding: str, read: includes.Reader = includes.read_from_disk
    ) -> None:
        self.uri = uri  # exactly as the client spelt it
        self.name = PurePosixPath(unquote(uri).replace("\\", "/").replace(":", "/")).name
        path = path_of(uri)
        self.real_path = path and os.path.realpath(path)
        self.version = version
        self.text = Text(content, encoding)
        # Each include's text or error in the last check, by the including file's name and the path as written.
        self.included: dict[tuple[str, str], Source | includes.IncludeError] = {}
        self.included_paths: set[str] = set()  # unreadable files too, since they must be watched
        self._read = read
        self._libraries: LibraryCache = {}
        self.checked = check_file(content, path or self.name, read=self._read_and_record, libraries=self._libraries)
        self.file = File(self.checked.programs[0])

    def _read_and_record(self, includer: str, path: str) -> Source:
        try:
            self.included_paths.add(includes.resolve(includer, path))
            source = self.included[includer, path] = self._read(includer, path)
        except includes.IncludeError as error:
            self.included[includer, path] = error
            raise
        return source

    def check_again(self) -> bool:
        """Checks the text with its included files read anew, and returns whether the analysis has changed."""
        self.included, self.included_paths = {}, set()
        self.checked = check_file(
            self.text.content,
            self.checked.source.name,
            None,
            self._read_and_record,
            previous=self.checked,
            libraries=self._libraries,
        )
        analysis = self.checked.programs[0]
        if analysis is self.file.analysis:
            return False
        self.file = File(analysis)
        return True

    def change(self, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        self.text = self.text.edited(changes)
        self.version = version
        self.check_again()

    @property
    def revision(self) -> str:
        """A digest of the text and of all that it includes."""
        included = [each.text if isinstance(each, Source) else None for each in self.included.values()]
        return hashlib.sha256(ascii([self.file.text, included]).encode()).hexdigest()[:32]

    def range(self, span: Span) -> types.Range:
        return self.text.range(self.file.region(span))

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri, self.range(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        return types.TextEdit(self.text.range(edit.region), edit.text)

"""An open buffer, with what the checker knows of it."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from lsprotocol import types

from warpforth.frontend.checker import Checker
from warpforth.frontend.lexer import Span
from warpforth.ide.file import Edit, File
from warpforth_lsp.text import Text
from warpforth_lsp.workers import Message


class Document:
    def __init__(self, uri: str, version: int, content: str, encoding: str) -> None:
        self.uri = uri  # exactly as the client spelt it
        self.name = PurePosixPath(unquote(uri).replace("\\", "/").replace(":", "/")).name
        self.version = version
        self.text = Text(content, encoding)
        # From the last run. They last until the next run or edit.
        self.faults: list[types.Diagnostic] = []
        self.runs: set[asyncio.Task[Message]] = set()  # closing the document cancels them
        self._checker = Checker(self.name)
        self.file = File(self._checker.check(content))

    def change(self, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                self.text = self.text.edited(change.range, change.text)
            else:
                self.text = Text(change.text, self.text.encoding)
        self.version, self.faults = version, []
        self.file = File(self._checker.check(self.text.content))

    def range(self, span: Span) -> types.Range:
        return self.text.range(self.file.region(span))

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri, self.range(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        return types.TextEdit(self.text.range(edit.region), edit.text)

    def workspace_edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit:
        return types.WorkspaceEdit(changes={self.uri: [self.text_edit(edit) for edit in edits]})

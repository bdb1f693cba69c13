"""Rename and formatting."""

from pathlib import PurePosixPath
from urllib.parse import unquote

from lsprotocol import types

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import formatter, rename
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.text import quoted
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session
from warpforth_lsp.workspace_edits import refusals_as_errors, workspace_edit


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        with refusals_as_errors():
            name = rename.name_at(document.parts, document.text.offset(params.position))
        return document.text.range(name.region) if name else None

    @server.request(types.TEXT_DOCUMENT_RENAME, searches="Renaming")
    def on_rename(document: Document, params: types.RenameParams, workspace: Workspace) -> types.WorkspaceEdit:
        with refusals_as_errors():
            if document.project.buffer_of(document.path) not in (None, document.text.content):
                other = quoted(PurePosixPath(unquote(document.uri_of(document.path))).name)
                raise RefusedError(f"this file has other edits in the tab {other}: save them, or close that")
            rewrites = rename.rename(
                workspace, document.checked, document.text.offset(params.position), params.new_name
            )
        return workspace_edit(server, document, ((each.source, each.edits) for each in rewrites))

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        if document.checked.layout.text != document.checked.source.text:  # it is too large to be read
            return None
        try:
            return list(map(document.text_edit, formatter.edits(document.checked.layout)))
        except formatter.NotFormattableError:
            return None

"""Rename and formatting."""

from pathlib import PurePosixPath
from urllib.parse import unquote

from lsprotocol import types

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import formatter, rename
from warpforth.ide.installed import require_editable
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.text import quoted
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session
from warpforth_lsp.workspace_edits import refusals_as_errors, workspace_edit


def _editable_name(document: Document, position: types.Position) -> rename.Name | None:
    """Finds the name at a position. Raises `RefusedError` if its declaration is not the user's to change."""
    if name := rename.name_at(document.parts, document.text.offset(position)):
        declared_in = name.symbol.file.path if name.symbol else document.path
        require_editable([declared_in], document.path, document.files.folders)
    return name


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        with refusals_as_errors():
            name = _editable_name(document, params.position)
        return document.text.range(name.region) if name else None

    @server.request(types.TEXT_DOCUMENT_RENAME, searches="Renaming")
    def on_rename(document: Document, params: types.RenameParams, workspace: Workspace) -> types.WorkspaceEdit:
        with refusals_as_errors():
            if document.project.buffer_of(document.path) not in (None, document.text.content):
                other = quoted(PurePosixPath(unquote(document.uri_of(document.path))).name)
                raise RefusedError(f"this file has other edits in the tab {other}: save them, or close that")
            _editable_name(document, params.position)
            rewrites = rename.rename(
                workspace, document.checked, document.text.offset(params.position), params.new_name
            )
            require_editable((each.source.name for each in rewrites), document.path, document.files.folders)
        return workspace_edit(server, document, ((each.source, each.edits) for each in rewrites))

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        if document.checked.layout.text != document.checked.source.text:  # it is too large to be read
            return None
        try:
            return list(map(document.text_edit, formatter.edits(document.checked.layout)))
        except formatter.NotFormattableError:
            return None

"""Quick fixes, rename and formatting."""

from collections.abc import Mapping, Sequence
from itertools import islice

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import actions, formatter, navigation, rename
from warpforth.ide.parts import Parts
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics
from warpforth_lsp.markup import without_links
from warpforth_lsp.session import Session

_QUICK_FIX = types.CodeActionKind.QuickFix
_MOST_ACTIONS = 100


def _workspace_edit(
    server: Session, document: Document, changes: Mapping[str, Sequence[types.TextEdit]]
) -> types.WorkspaceEdit:
    """An edit of several files. It has their versions if the client takes them, so that it cannot hit a later text."""
    if not server.supports("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes=changes)
    versions = {**document.files.versions, document.uri: document.version}
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), edits)
            for uri, edits in changes.items()
        ]
    )


def _request_failed(reason: object) -> JsonRpcException:
    return JsonRpcException(without_links(str(reason)), types.LSPErrorCodes.RequestFailed)


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=[_QUICK_FIX]))
    def on_actions(document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and not any(kind in (_QUICK_FIX, "") for kind in params.context.only):
            return []
        found = (
            (file, action)
            for file, region in document.parts.within(document.text.region(params.range))
            for action in actions.actions(file, region)
        )
        takes_preference = server.supports("text_document.code_action.is_preferred_support")
        return [
            types.CodeAction(
                action.title,
                _QUICK_FIX,
                diagnostics=[diagnostics.convert(server, document, file.analysis.diagnostic(action.problem))]
                if action.problem
                else None,
                is_preferred=action.is_preferred if takes_preference else None,
                edit=_workspace_edit(server, document, {document.uri: [document.text_edit(action.edit)]}),
            )
            for file, action in islice(found, _MOST_ACTIONS)
        ]

    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        file, offset = document.at(params.position)
        token = file.token_at(offset)
        symbol = navigation.symbol_of(file, token) if token else None
        if token is None or symbol is None:
            return None
        try:
            rename.require_renameable(symbol)
        except rename.RenameError as reason:
            raise _request_failed(reason) from None
        return document.text.range(navigation.name_within(file, token, symbol))

    @server.request(types.TEXT_DOCUMENT_RENAME, searches="Renaming")
    def on_rename(document: Document, params: types.RenameParams, workspace: Workspace) -> types.WorkspaceEdit:
        symbol = navigation.symbol_at(*document.at(params.position))
        if symbol is None:
            raise _request_failed("there is no name of yours here")
        users = workspace.files_that_see(symbol.file.path) if symbol.is_exported else []
        others = (workspace.project.check(workspace.source_of(each).text, each.path) for each in users)
        files = navigation.files_that_see(symbol, [*document.parts, *(Parts(each)[0] for each in others)])
        try:
            edits = rename.rename(symbol, params.new_name, files)
        except rename.RenameError as reason:
            raise _request_failed(reason) from None
        changes = {}
        for file, found in edits.items():
            uri, text = document.uri_and_text(file.analysis.source)
            changes[uri] = [types.TextEdit(text.range(edit.region), edit.text) for edit in found]
        return _workspace_edit(server, document, changes)

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        if document.checked.layout.text != document.checked.source.text:  # it is too large to be read
            return None
        try:
            return list(map(document.text_edit, formatter.edits(document.checked.layout)))
        except formatter.NotFormattableError:
            return None

"""Quick fixes, rename and formatting."""

from collections.abc import Mapping, Sequence
from itertools import islice

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth.ide import actions, formatter, navigation, rename
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics, document_sync
from warpforth_lsp.markup import without_links
from warpforth_lsp.session import Session

_QUICK_FIX = types.CodeActionKind.QuickFix
_MOST_ACTIONS = 100


def _workspace_edit(server: Session, changes: Mapping[str, Sequence[types.TextEdit]]) -> types.WorkspaceEdit:
    """An edit of several files. It has their versions if the client takes them, so that it cannot hit a later text."""
    if not server.supports("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes=changes)
    versions = {uri: document.version for uri, document in server.documents.items()}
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
        diagnostic = document.file.analysis.diagnostic
        takes_preference = server.supports("text_document.code_action.is_preferred_support")
        return [
            types.CodeAction(
                action.title,
                _QUICK_FIX,
                diagnostics=[diagnostics.convert(server, document, diagnostic(action.problem))]
                if action.problem
                else None,
                is_preferred=action.is_preferred if takes_preference else None,
                edit=_workspace_edit(server, {document.uri: [document.text_edit(action.edit)]}),
            )
            for action in islice(actions.actions(document.file, document.text.region(params.range)), _MOST_ACTIONS)
        ]

    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        token = document.file.token_at(document.text.offset(params.position))
        symbol = navigation.symbol_of(document.file, token) if token else None
        if token is None or symbol is None:
            return None
        try:
            rename.require_renameable(symbol)
        except rename.RenameError as reason:
            raise _request_failed(reason) from None
        return document.text.range(navigation.name_within(document.file, token, symbol))

    @server.request(types.TEXT_DOCUMENT_RENAME)
    def on_rename(document: Document, params: types.RenameParams) -> types.WorkspaceEdit:
        # The places in a closed library must be those on disk now.
        document_sync.check_again(server, [each for each in server.documents.values() if each.included])
        symbol = navigation.symbol_at(document.file, document.text.offset(params.position))
        if symbol is None:
            raise _request_failed("there is no name of yours here")
        files = server.project.files_that_can_use(symbol, document, server.folders, params.new_name)
        try:
            edits = rename.rename(symbol, params.new_name, files)
        except rename.RenameError as reason:
            raise _request_failed(reason) from None
        changes = {}
        for file, found in edits.items():
            uri, text = server.project.uri_and_text(file.analysis.source, document)
            changes[uri] = [types.TextEdit(text.range(edit.region), edit.text) for edit in found]
        return _workspace_edit(server, changes)

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        try:
            return list(map(document.text_edit, formatter.edits(document.checked.layout)))
        except formatter.NotFormattableError:
            return None

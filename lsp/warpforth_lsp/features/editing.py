"""Quick fixes, rename and formatting."""

from lsprotocol import types

from warpforth.ide import actions, formatter, navigation, rename
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics
from warpforth_lsp.session import Session

_QUICK_FIX = types.CodeActionKind.QuickFix


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=[_QUICK_FIX]))
    def on_actions(document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and _QUICK_FIX not in params.context.only:
            return []
        diagnostic = document.file.analysis.diagnostic
        return [
            types.CodeAction(
                action.title,
                _QUICK_FIX,
                diagnostics=[diagnostics.convert(server, document, diagnostic(action.mends))] if action.mends else None,
                is_preferred=action.is_preferred,
                edit=document.workspace_edit([action.edit]),
            )
            for action in actions.actions(document.file, document.text.region(params.range))
        ]

    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        token = document.file.token_at(document.text.offset(params.position))
        symbol = navigation.symbol_of(document.file, token) if token else None
        if token is None or symbol is None:
            return None
        try:
            rename.require_renameable(symbol)
        except rename.RenameError as refusal:
            server.tell(f"It cannot be renamed: {refusal}")
            return None
        return document.text.range(navigation.name_within(document.file, token, symbol))

    @server.request(types.TEXT_DOCUMENT_RENAME)
    def on_rename(document: Document, params: types.RenameParams) -> types.WorkspaceEdit | None:
        # The places in a closed library must be those on disk now.
        diagnostics.check_again(server, [each for each in server.documents.values() if each.included])
        symbol = navigation.symbol_at(document.file, document.text.offset(params.position))
        if symbol is None:
            return None
        files = server.project.files_that_see(symbol, document, server.folders, params.new_name)
        try:
            edits = rename.rename(symbol, params.new_name, files)
        except rename.RenameError as refusal:
            server.tell(f"Nothing was renamed: {refusal}")
            return None
        changes = {}
        for file, found in edits.items():
            uri, text = server.project.view(file.analysis.source, document)
            changes[uri] = [types.TextEdit(text.range(edit.region), edit.text) for edit in found]
        return types.WorkspaceEdit(changes=changes)

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        return (
            list(map(document.text_edit, formatter.edits(document.file)))
            if formatter.can_format(document.file)
            else None
        )

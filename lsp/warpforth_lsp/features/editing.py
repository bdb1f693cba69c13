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
                diagnostics=[diagnostics.convert(document, diagnostic(action.mends))] if action.mends else None,
                is_preferred=action.is_preferred,
                edit=document.workspace_edit([action.edit]),
            )
            for action in actions.actions(document.file, document.text.region(params.range))
        ]

    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def on_prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
        token = document.file.token_at(document.text.offset(params.position))
        return document.range(token) if token and navigation.symbol_of(document.file, token) else None

    @server.request(types.TEXT_DOCUMENT_RENAME)
    def on_rename(document: Document, params: types.RenameParams) -> types.WorkspaceEdit | None:
        symbol = navigation.symbol_at(document.file, document.text.offset(params.position))
        try:
            return document.workspace_edit(rename.rename(document.file, symbol, params.new_name)) if symbol else None
        except rename.RenameError as refusal:
            server.tell(f"Nothing was renamed: {refusal}")
            return None

    @server.request(types.TEXT_DOCUMENT_FORMATTING)
    def on_formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        return (
            list(map(document.text_edit, formatter.edits(document.file)))
            if formatter.can_format(document.file)
            else None
        )

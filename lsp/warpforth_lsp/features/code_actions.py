"""Quick fixes and refactorings, and the stack effect of a selection."""

import asyncio
from collections.abc import Iterator

from lsprotocol import types

from warpforth.diagnostics.source import Region
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide.actions import quick_fixes
from warpforth.ide.refactor.offers import Refactoring, RefactoringKind, finished, refactorings
from warpforth.ide.refactor.phrase import effect_of_phrase, phrase_in
from warpforth.ide.refactor.rewrite import RefusedError, Rewrite
from warpforth.text import clipped
from warpforth_lsp.command_types import EFFECT, PhraseEffect
from warpforth_lsp.document import Document
from warpforth_lsp.documents import ContentModifiedError
from warpforth_lsp.features import diagnostics
from warpforth_lsp.features.command_requests import CommandArgument
from warpforth_lsp.markup import without_links
from warpforth_lsp.session import Session
from warpforth_lsp.workspace_edits import refusals_as_errors, workspace_edit

_QUICK_FIX = types.CodeActionKind.QuickFix
_KINDS = {
    RefactoringKind.EXTRACT: types.CodeActionKind.RefactorExtract,
    RefactoringKind.INLINE: types.CodeActionKind.RefactorInline,
}
_OPTIONS = types.CodeActionOptions(code_action_kinds=[_QUICK_FIX, *_KINDS.values()], resolve_provider=True)
_PROGRESS = "Verifying an edit"


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_CODE_ACTION, _OPTIONS, waits_for_typing=True, searches=_PROGRESS)
    def on_actions(document: Document, params: types.CodeActionParams, workspace: Workspace) -> list[types.CodeAction]:
        region, context = document.text.region(params.range), params.context
        fixes = _quick_fixes(server, document, workspace, region) if _is_wanted(_QUICK_FIX, context) else ()
        return [*fixes, *_refactorings(server, document, workspace, region, context)]

    @server.async_request(types.CODE_ACTION_RESOLVE)
    async def on_resolve(action: types.CodeAction) -> object:
        match action.data:
            case {"uri": str(uri), "revision": revision, "region": [int(start), int(end)]} if action.edit is None:
                document = await server.documents.current(uri) if uri in server.documents else None
            case _:
                return action
        if document is None or document.revision != revision:
            raise ContentModifiedError

        def resolve(workspace: Workspace) -> types.CodeAction:
            with refusals_as_errors():
                for each in refactorings(document.parts, Region(start, end)):
                    if each.title == action.title:
                        action.edit = _edit(server, document, workspace, each.plan())
            return action

        return await server.search(_PROGRESS, action, document.files, resolve)

    @server.command(EFFECT)
    async def on_effect(params: types.ExecuteCommandParams) -> object:
        argument = CommandArgument(params)
        selection = argument.range()
        return await asyncio.to_thread(_effect, await server.documents.latest(argument.uri), selection)


def _is_wanted(kind: types.CodeActionKind, context: types.CodeActionContext) -> bool:
    prefixes = (getattr(each, "value", each) for each in context.only or [""])
    return any(not prefix or f"{kind.value}.".startswith(f"{prefix}.") for prefix in prefixes)


def _quick_fixes(
    server: Session, document: Document, workspace: Workspace, region: Region
) -> Iterator[types.CodeAction]:
    takes_preference = server.supports("text_document.code_action.is_preferred_support")
    for fix in quick_fixes(workspace, document.parts, region):
        mended = fix.repair and fix.file.analysis.diagnostic(fix.repair[0])
        yield types.CodeAction(
            fix.title,
            _QUICK_FIX,
            diagnostics=[diagnostics.convert(server, document, mended)] if mended else None,
            is_preferred=fix.is_preferred if takes_preference else None,
            edit=workspace_edit(server, document, [(document.checked.source, [fix.edit])]),
        )


def _refactorings(
    server: Session, document: Document, workspace: Workspace, region: Region, context: types.CodeActionContext
) -> Iterator[types.CodeAction]:
    """Yields the refactorings that can be made and, for a user who has asked, the reason why each other cannot.

    An editor asks by itself whenever the cursor moves. Where it can, it then gets an edit only once it is chosen.
    """
    is_automatic = context.trigger_kind == types.CodeActionTriggerKind.Automatic
    defers = is_automatic and "edit" in (server.supports("text_document.code_action.resolve_support.properties") or ())
    has_asked = context.trigger_kind == types.CodeActionTriggerKind.Invoked or (context.only and not is_automatic)
    explains = has_asked and server.supports("text_document.code_action.disabled_support")

    def offer(refactoring: Refactoring) -> types.CodeAction:
        action = types.CodeAction(refactoring.title, _KINDS[refactoring.kind])
        try:
            if not defers:
                action.edit = _edit(server, document, workspace, refactoring.plan())
            elif refactoring.is_large or refactoring.plan():
                action.data = {"uri": document.uri, "revision": document.revision, "region": list(region)}
        except RefusedError as reason:
            action.disabled = types.CodeActionDisabled(without_links(str(reason)))
        return action

    wanted = (each for each in refactorings(document.parts, region) if _is_wanted(_KINDS[each.kind], context))
    if region.start == region.end and not context.only:
        wanted = (each for each in wanted if each.kind is not RefactoringKind.EXTRACT)
    if is_automatic and not defers:
        wanted = (each for each in wanted if not each.is_large)
    return (action for action in map(offer, wanted) if explains or not action.disabled)


def _edit(server: Session, document: Document, workspace: Workspace, plan: Rewrite) -> types.WorkspaceEdit:
    return workspace_edit(server, document, [(document.checked.source, finished(workspace, document.checked, plan))])


def _effect(document: Document, selection: types.Range) -> PhraseEffect:
    try:
        effect = effect_of_phrase(phrase_in(document.parts, document.text.region(selection)))
    except RefusedError as reason:
        return PhraseEffect(effect=None, reason=str(reason))
    return PhraseEffect(effect=clipped(str(effect)))

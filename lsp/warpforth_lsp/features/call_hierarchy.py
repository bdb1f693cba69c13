"""The call hierarchy. An item is found again by its place, so the server keeps nothing between requests."""

from lsprotocol import types

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import call_hierarchy
from warpforth.ide.call_hierarchy import Routine
from warpforth_lsp.document import Document
from warpforth_lsp.markup import clipped
from warpforth_lsp.session import Session
from warpforth_lsp.text import Text

_TITLE = "Finding calls"


def _item(document: Document, routine: Routine) -> tuple[types.CallHierarchyItem, Text]:
    (uri, text), declared = document.uri_and_text(routine.source), routine.declaration
    kind = types.SymbolKind.Module if declared.kind == "kernel" else types.SymbolKind.Function
    whole, name = text.range(declared.whole), text.range(declared.name_region)
    return types.CallHierarchyItem(clipped(declared.name), kind, uri, whole, name, detail=declared.kernel or None), text


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY, searches=_TITLE)
    def on_prepare(
        document: Document, params: types.CallHierarchyPrepareParams, workspace: Workspace
    ) -> list[types.CallHierarchyItem] | None:
        routine = call_hierarchy.routine_at(*document.at(params.position), workspace)
        return [_item(document, routine)[0]] if routine else None

    @server.async_request(types.CALL_HIERARCHY_INCOMING_CALLS)
    async def on_incoming(params: types.CallHierarchyIncomingCallsParams) -> object:
        document = await server.documents.latest(params.item.uri)
        offset = document.text.offset(params.item.selection_range.start)

        def find(workspace: Workspace) -> list[types.CallHierarchyIncomingCall]:
            found = []
            for caller, regions in call_hierarchy.callers(document.parts, offset, document.path, workspace):
                item, text = _item(document, caller)
                found.append(types.CallHierarchyIncomingCall(item, list(map(text.range, regions))))
            return found

        return await server.search(_TITLE, params, document.files, find)

    @server.async_request(types.CALL_HIERARCHY_OUTGOING_CALLS)
    async def on_outgoing(params: types.CallHierarchyOutgoingCallsParams) -> object:
        document = await server.documents.latest(params.item.uri)

        def find(workspace: Workspace) -> list[types.CallHierarchyOutgoingCall]:
            return [
                types.CallHierarchyOutgoingCall(_item(document, callee)[0], list(map(document.text.range, regions)))
                for callee, regions in call_hierarchy.callees(
                    *document.at(params.item.selection_range.start), workspace
                )
            ]

        return await server.search(_TITLE, params, document.files, find)

"""Selection ranges, by which an editor grows and shrinks a selection."""

from lsprotocol import types

from warpforth.ide.selection_ranges import selection_ranges
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session

_MAX_LEVELS = 64  # each is nested in the last, and encoding them recurses


def _chain(document: Document, position: types.Position) -> types.SelectionRange:
    file, offset = document.at(position)
    *inner, outermost = selection_ranges(file, min(offset, len(file.text)))
    chain = types.SelectionRange(document.text.range(outermost))
    for region in reversed(inner[:_MAX_LEVELS]):
        chain = types.SelectionRange(document.text.range(region), chain)
    return chain


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_SELECTION_RANGE)
    def on_selection(document: Document, params: types.SelectionRangeParams) -> list[types.SelectionRange]:
        return [_chain(document, position) for position in params.positions]

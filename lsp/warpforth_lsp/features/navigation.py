"""Go to definition, references and highlights."""

from lsprotocol import types
from lsprotocol.types import DocumentHighlightKind as Kind

from warpforth.ide import highlights, navigation
from warpforth.ide.highlights import Access
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session

_KINDS = {Access.NONE: Kind.Text, Access.READ: Kind.Read, Access.WRITE: Kind.Write}


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_DEFINITION)
    def on_definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
        target = navigation.declaration_at(document.file, document.text.offset(params.position))
        return server.project.locations(target.source, [target.region], document)[0] if target else None

    @server.request(types.TEXT_DOCUMENT_REFERENCES)
    def on_references(document: Document, params: types.ReferenceParams) -> list[types.Location] | None:
        symbol = navigation.symbol_at(document.file, document.text.offset(params.position))
        if symbol is None:
            return None
        found = []
        for file in server.project.files_that_can_use(symbol, document, server.folders):
            uses = navigation.occurrences(file, symbol)
            regions = [use.region for use in uses if params.context.include_declaration or not use.is_declaration]
            found += server.project.locations(file.analysis.source, regions, document)
        return found

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    def on_highlight(document: Document, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight] | None:
        found = highlights.highlights(document.file, document.text.offset(params.position))
        return [types.DocumentHighlight(document.text.range(place), _KINDS[access]) for place, access in found] or None

"""Go to definition, references and highlights."""

from lsprotocol import types
from lsprotocol.types import DocumentHighlightKind as Kind

from warpforth.ide import navigation
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_DEFINITION)
    def on_definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
        token = navigation.declaration_at(document.file, document.text.offset(params.position))
        return document.location(token) if token else None

    @server.request(types.TEXT_DOCUMENT_REFERENCES)
    def on_references(document: Document, params: types.ReferenceParams) -> list[types.Location] | None:
        symbol = navigation.symbol_at(document.file, document.text.offset(params.position))
        if symbol is None:
            return None
        tokens = navigation.occurrences(document.file, symbol)
        return [
            document.location(each)
            for each in tokens
            if params.context.include_declaration or each is not symbol.declaration
        ]

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    def on_highlight(document: Document, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight] | None:
        file, offset = document.file, document.text.offset(params.position)
        if symbol := navigation.symbol_at(file, offset):
            return [
                types.DocumentHighlight(document.range(token), Kind.Write if token is symbol.declaration else Kind.Read)
                for token in navigation.occurrences(file, symbol)
            ]
        return [
            types.DocumentHighlight(document.range(token), Kind.Text) for token in navigation.partners_at(file, offset)
        ] or None

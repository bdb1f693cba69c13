"""Go to definition, references, highlights and the links to other files."""

from lsprotocol import types
from lsprotocol.types import DocumentHighlightKind as Kind

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import highlights, navigation
from warpforth.ide.highlights import Access
from warpforth.ide.libraries import included_links
from warpforth.ide.references import references
from warpforth.ide.sample_files import sample_links
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session

_KINDS = {Access.NONE: Kind.Text, Access.READ: Kind.Read, Access.WRITE: Kind.Write}


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_DEFINITION)
    def on_definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
        target = navigation.declaration_at(*document.at(params.position))
        return document.location(*target) if target else None

    @server.request(
        types.TEXT_DOCUMENT_REFERENCES, types.ReferenceOptions(work_done_progress=True), searches="Finding references"
    )
    def on_references(
        document: Document, params: types.ReferenceParams, workspace: Workspace
    ) -> list[types.Location] | None:
        if (symbol := navigation.symbol_at(*document.at(params.position))) is None:
            return None
        found, with_declaration = [], params.context.include_declaration
        for source, regions in references(
            symbol, document.parts, document.path, workspace, with_declaration=with_declaration
        ):
            uri, text = document.uri_and_text(source)
            found += [types.Location(uri, text.range(region)) for region in regions]
        return found

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_LINK)
    def on_links(document: Document, params: types.DocumentLinkParams) -> list[types.DocumentLink]:
        links = (link for file in document.parts for link in included_links(file))
        paths = [(place, each.name) for place, each in links]
        paths += (link for file in document.parts for link in sample_links(file))
        return [types.DocumentLink(document.text.range(place), document.uri_of(path)) for place, path in paths]

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    def on_highlight(document: Document, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight] | None:
        found = highlights.highlights(document.parts, document.text.offset(params.position))
        return [types.DocumentHighlight(document.text.range(place), _KINDS[access]) for place, access in found] or None

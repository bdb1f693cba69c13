"""Sends a document's diagnostics: unasked, until the client shows that it asks for them."""

import json

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.frontend.program.sample_files import missing_files
from warpforth_lsp import diagnostics_json, unused_hints
from warpforth_lsp.diagnostics_json import DiagnosticsJson, SentDiagnostics
from warpforth_lsp.document import Document
from warpforth_lsp.protocol import Json
from warpforth_lsp.session import Session


def _takes_related(server: Session) -> bool:
    return any(
        server.supports(f"text_document.{each}.related_information") for each in ("publish_diagnostics", "diagnostic")
    )


def convert(server: Session, document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    fields = diagnostics_json.convert(document, diagnostic, takes_related=_takes_related(server))
    return server.protocol.decode(fields, types.Diagnostic)


def _sent(server: Session, uri: str) -> SentDiagnostics:
    nothing = SentDiagnostics(DiagnosticsJson(takes_related=_takes_related(server)))
    return server.sent_diagnostics.setdefault(uri, nothing) if uri in server.documents else nothing


def _of_the_checker(server: Session, document: Document) -> list[str]:
    dims = any(server.supports(f"text_document.{each}.tag_support") for each in ("publish_diagnostics", "diagnostic"))
    return _sent(server, document.uri).converter.of(document) + (unused_hints.hints_of(document) if dims else [])


def publish(server: Session, document: Document, *, is_new: bool = False) -> None:
    """Sends the diagnostics of a document's sample files and runs and, unless the client pulls them, the checker's.

    If the client has those already, they are sent only for a new revision.
    """
    sent = _sent(server, document.uri)
    found = [] if sent.is_pulled else _of_the_checker(server, document)
    missing = missing_files(document.checked.programs) if document.sample_paths else ()
    found += (server.protocol.encode(convert(server, document, each)).text for each in missing)
    if document.uri in server.run_diagnostics:
        of_runs = server.run_diagnostics.at(document.uri, document.revision)
        found += (server.protocol.encode(convert(server, document, each)).text for each in of_runs)
    params = (
        f'{{"uri": {json.dumps(document.uri)}, "version": {document.version}, "diagnostics": [{", ".join(found)}]}}'
    )
    if is_new or params != sent.published:
        sent.published = params
        server.protocol.notify_with_json(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, Json(params))


def publish_latest(server: Session, uri: str) -> None:
    """Brings the client up to date on an open document. If a check is under way, its end will."""
    if document := server.documents.if_checked(uri):
        publish(server, document)


def register(server: Session) -> None:
    options = types.DiagnosticOptions(identifier="warpforth", inter_file_dependencies=True, workspace_diagnostics=False)

    @server.async_request(types.TEXT_DOCUMENT_DIAGNOSTIC, options)
    async def on_pull(params: types.DocumentDiagnosticParams) -> object:
        if (uri := params.text_document.uri) not in server.documents:
            return types.RelatedFullDocumentDiagnosticReport([])
        document = await server.documents.latest(uri)
        if not (sent := _sent(server, uri)).is_pulled:  # what was published would be shown twice
            sent.is_pulled = True
            publish_latest(server, uri)
        if params.previous_result_id == document.revision:
            return types.RelatedUnchangedDocumentDiagnosticReport(document.revision)
        items = ", ".join(_of_the_checker(server, document))
        return Json(f'{{"kind": "full", "resultId": "{document.revision}", "items": [{items}]}}')

"""Keeps the documents in step with the client, and publishes their diagnostics."""

from lsprotocol import types

from warpforth.frontend.diagnostics import Diagnostic, Place
from warpforth.frontend.problems import Severity
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def convert(document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    """The message is that of `warpforth check`. The labels and the help become related information."""
    notes: list[tuple[Place, str]] = [(related, related.message or "here") for related in diagnostic.related]
    notes += [(diagnostic, text) for text in (diagnostic.label, diagnostic.help and f"help: {diagnostic.help}") if text]
    return types.Diagnostic(
        range=document.text.range_of(diagnostic),
        message=diagnostic.message,
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        source="warpforth",
        related_information=[
            types.DiagnosticRelatedInformation(types.Location(document.uri, document.text.range_of(place)), text)
            for place, text in notes
        ],
    )


def publish(server: Session, document: Document) -> None:
    found = [convert(document, each) for each in document.file.analysis.diagnostics] + document.faults
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, found, document.version))


def register(server: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        document = server.documents[item.uri] = Document(item.uri, item.version, item.text, server.encoding)
        publish(server, document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if document := server.documents.get(params.text_document.uri):
            document.change(params.text_document.version, params.content_changes)
            publish(server, document)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if document := server.documents.pop(params.text_document.uri, None):
            for run in document.runs:
                run.cancel()
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, []))

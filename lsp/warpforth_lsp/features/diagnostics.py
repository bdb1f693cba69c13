"""Keeps the documents in step with the client, and publishes their diagnostics."""

from collections.abc import Sequence

from lsprotocol import types

from warpforth.frontend.diagnostics import Diagnostic, Place
from warpforth.frontend.problems import Severity
from warpforth.ide.libraries import problems_behind
from warpforth.manual import link
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session
from warpforth_lsp.watching import Watcher

# A client may ignore any notification that starts with `$/`.
INCLUDES_CHANGED = "$/warpforth/includesChanged"
_MOST_PROBLEMS_OF_A_LIBRARY = 10
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def convert(server: Session, document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    """The message is that of `warpforth check`. The labels and the help become related information."""
    notes: list[tuple[Place, str]] = [(related, related.message or "here") for related in diagnostic.related]
    notes += [(diagnostic, text) for text in (diagnostic.label, diagnostic.help and f"help: {diagnostic.help}") if text]
    related = [
        types.DiagnosticRelatedInformation(types.Location(document.uri, document.text.range_of(place)), text)
        for place, text in notes
    ]
    for inner in problems_behind(document.file, diagnostic)[:_MOST_PROBLEMS_OF_A_LIBRARY]:
        uri, text = server.project.view(inner.source, document)
        related.append(types.DiagnosticRelatedInformation(types.Location(uri, text.range_of(inner)), inner.message))
    return types.Diagnostic(
        range=document.text.range_of(diagnostic),
        message=diagnostic.message,
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        code_description=types.CodeDescription(link(diagnostic.code)),
        source="warpforth",
        related_information=related,
    )


def publish(server: Session, document: Document) -> None:
    found = [convert(server, document, each) for each in document.file.analysis.diagnostics]
    # A run and a check may both have met one fault.
    marked = [(each.code, each.range) for each in document.findings]
    found += document.findings + [each for each in document.faults if (each.code, each.range) not in marked]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, found, document.version))


def check_again(server: Session, documents: Sequence[Document]) -> None:
    """For those whose included files may have changed."""
    changed = [document for document in documents if document.check_again()]
    for document in changed:
        publish(server, document)
        server.protocol.notify(INCLUDES_CHANGED, {"uri": document.uri})
    if changed and server.supports("workspace.semantic_tokens.refresh_support"):
        server.workspace_semantic_tokens_refresh(None)
    if changed and server.supports("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)


def register(server: Session) -> None:
    watcher = Watcher(server)

    def follow(includers: Sequence[Document]) -> None:
        check_again(server, includers)
        watcher.watch(path for document in server.documents.values() for path in document.included_paths)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        document = Document(item.uri, item.version, item.text, server.encoding, server.project.read)
        server.documents[item.uri] = document
        publish(server, document)
        follow(server.project.includers_of(document))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if document := server.documents.get(params.text_document.uri):
            document.change(params.text_document.version, params.content_changes)
            publish(server, document)
            follow(server.project.includers_of(document))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if document := server.documents.pop(params.text_document.uri, None):
            for run in document.runs:
                run.cancel()
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, []))
            follow(server.project.includers_of(document))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        # An event may name a link or a folder, and a check that finds nothing new is cheap.
        follow([document for document in server.documents.values() if document.included])

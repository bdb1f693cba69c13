"""Keeps the documents in step with the client and with the files that they include."""

from collections.abc import Sequence

from lsprotocol import types

from warpforth_lsp.document import Document
from warpforth_lsp.features.diagnostics import publish
from warpforth_lsp.file_watcher import FileWatcher
from warpforth_lsp.session import Session

# A client may ignore any notification that starts with `$/`.
INCLUDES_CHANGED = "$/warpforth/includesChanged"


def check_again(server: Session, documents: Sequence[Document]) -> None:
    """Checks documents whose included files may have changed, and updates the client on those that did."""
    changed = [document for document in documents if document.check_again()]
    for document in changed:
        publish(server, document)
        server.protocol.notify(INCLUDES_CHANGED, {"uri": document.uri})
    if changed and server.supports("workspace.semantic_tokens.refresh_support"):
        server.workspace_semantic_tokens_refresh(None)
    if changed and server.supports("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)


def register(server: Session) -> None:
    watcher = FileWatcher(server)

    def update_includers(includers: Sequence[Document]) -> None:
        check_again(server, includers)
        watcher.watch(path for document in server.documents.values() for path in document.included_paths)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        document = Document(item.uri, item.version, item.text, server.encoding, server.project.read)
        server.documents[item.uri] = document
        publish(server, document)
        update_includers(server.project.includers_of(document))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if document := server.documents.get(params.text_document.uri):
            document.change(params.text_document.version, params.content_changes)
            publish(server, document)
            update_includers(server.project.includers_of(document))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if document := server.documents.pop(params.text_document.uri, None):
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, []))
            update_includers(server.project.includers_of(document))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        # An event may name a link or a folder, and a check that finds nothing new is cheap.
        update_includers([document for document in server.documents.values() if document.included])

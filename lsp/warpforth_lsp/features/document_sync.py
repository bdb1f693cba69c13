"""Keeps the documents in step with the client and with the files that they include."""

from lsprotocol import types

from warpforth_lsp.document import Document
from warpforth_lsp.features.diagnostics import publish
from warpforth_lsp.file_watcher import FileWatcher
from warpforth_lsp.session import Session

# A client may ignore any notification that starts with `$/`.
INCLUDES_CHANGED = "$/warpforth/includesChanged"


def register(server: Session) -> None:
    watcher, documents = FileWatcher(server), server.documents
    needs_refresh = False

    def checked(document: Document, before: Document | None) -> None:
        nonlocal needs_refresh
        watcher.watch([*document.watched_paths, *document.package_paths, *document.sample_paths])
        is_edited = before is None or before.text is not document.text
        has_new_includes = before is not None and not is_edited and before.revision != document.revision
        publish(server, document, is_new=is_edited or has_new_includes)
        if has_new_includes:
            server.protocol.notify(INCLUDES_CHANGED, {"uri": document.uri})
            needs_refresh = True

    def idle() -> None:
        nonlocal needs_refresh
        if needs_refresh:  # once for all of a library's includers
            needs_refresh = False
            _ask_for_refresh(server)

    documents.on_checked, documents.on_idle = checked, idle

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        documents.open(params.text_document.uri, params.text_document.version, params.text_document.text)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        documents.change(params.text_document.uri, params.text_document.version, params.content_changes)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if (uri := params.text_document.uri) in documents:
            documents.close(uri)
            server.sent_diagnostics.pop(uri, None)
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        documents.refresh()  # an event may name a link or a folder, and a check that finds nothing new is cheap
        for uri in list(server.sent_diagnostics):
            if (document := documents.if_checked(uri)) and document.sample_paths:
                publish(server, document)


def _ask_for_refresh(server: Session) -> None:
    """Tells the client that what it has been told about unchanged documents may be out of date."""
    if server.supports("workspace.semantic_tokens.refresh_support"):
        server.workspace_semantic_tokens_refresh(None)
    if server.supports("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)
    pulls = any(each.is_pulled for each in server.sent_diagnostics.values())
    if pulls and server.supports("workspace.diagnostics.refresh_support"):
        server.workspace_diagnostic_refresh(None)

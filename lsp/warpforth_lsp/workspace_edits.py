"""Converts edits, and refusals to make them, to the protocol's terms."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth.diagnostics.source import Source
from warpforth.ide.file import Edit
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth_lsp.document import Document
from warpforth_lsp.markup import without_links
from warpforth_lsp.session import Session


def workspace_edit(
    server: Session, document: Document, files: Iterable[tuple[Source, Sequence[Edit]]]
) -> types.WorkspaceEdit:
    """An edit of several files. It has their versions if the client takes them, so that it cannot hit a later text."""
    changes = {}
    for source, edits in files:
        uri, text = document.uri_and_text(source)
        changes[uri] = [types.TextEdit(text.range(edit.region), edit.text) for edit in edits]
    if not server.supports("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes=changes)
    versions = {**document.files.versions, document.uri: document.version}
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), edits)
            for uri, edits in changes.items()
        ]
    )


@contextmanager
def refusals_as_errors() -> Iterator[None]:
    """Makes a refusal the request's error, which editors show."""
    try:
        yield
    except RefusedError as reason:
        raise JsonRpcException(without_links(str(reason)), types.LSPErrorCodes.RequestFailed) from None

"""Symbols of a document and of the workspace, and folding."""

import asyncio
from pathlib import Path

from lsprotocol import types

from warpforth.frontend.source import decode, printable
from warpforth.ide import outline
from warpforth.ide.outline import Entry, Role
from warpforth_lsp.document import Document
from warpforth_lsp.paths import LARGEST_FILE_TO_SEARCH, path_of, sources_below
from warpforth_lsp.session import Session

_KINDS = {
    Role.KERNEL: types.SymbolKind.Module,
    Role.SCALAR: types.SymbolKind.Constant,
    Role.ARRAY: types.SymbolKind.Array,
    Role.LIBRARY: types.SymbolKind.Package,
    Role.CONSTANT: types.SymbolKind.Constant,
    Role.TYPE: types.SymbolKind.TypeParameter,
    Role.WORD: types.SymbolKind.Function,
    Role.LOCAL: types.SymbolKind.Variable,
}
_MOST_RESULTS = 500

Symbols = list[types.SymbolInformation]


def _nested(document: Document, entry: Entry) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        printable(entry.name.text),
        _KINDS[entry.role],
        document.text.range(entry.whole),
        document.range(entry.name),
        printable(entry.detail),
        children=[_nested(document, child) for child in entry.children],
    )


def _flat(document: Document) -> Symbols:
    return [
        types.SymbolInformation(
            location=document.location(entry.name), name=printable(entry.name.text), kind=_KINDS[entry.role]
        )
        for entry in outline.entries(document.file)
        if entry.role not in (Role.LOCAL, Role.LIBRARY)
    ]


def _matches(query: str, name: str) -> bool:
    """The query's characters in order, as the protocol suggests."""
    rest = iter(name.casefold())
    return all(character in rest for character in query.casefold())


class _FilesOnDisk:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[tuple[int, int], Symbols]] = {}

    def symbols(self, folders: list[str], skipped: set[Path], encoding: str) -> Symbols:
        known = {}
        for path in (path for folder in folders for path in sources_below(folder) if path not in skipped):
            try:
                status = path.stat()
                stamp = (status.st_mtime_ns, status.st_size)
                if (cached := self._known.get(path)) and cached[0] == stamp:
                    known[path] = cached
                elif path.is_file() and status.st_size <= LARGEST_FILE_TO_SEARCH:
                    known[path] = stamp, _flat(Document(path.as_uri(), 0, decode(path.read_bytes()), encoding))
            except OSError:  # gone, or not ours to read
                continue
        self._known = known
        return [symbol for _, symbols in known.values() for symbol in symbols]


def register(server: Session) -> None:
    on_disk = _FilesOnDisk()

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, defers=True)
    def on_symbols(document: Document, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol] | Symbols:
        if server.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [_nested(document, entry) for entry in outline.entries(document.file)]
        return _flat(document)

    @server.feature(types.WORKSPACE_SYMBOL)
    async def on_workspace_symbols(params: types.WorkspaceSymbolParams) -> Symbols:
        opened = {Path(path) for uri in server.documents if (path := path_of(uri))}
        symbols = [symbol for document in server.documents.values() for symbol in _flat(document)]
        symbols += await asyncio.to_thread(on_disk.symbols, server.folders, opened, server.encoding)
        found = [symbol for symbol in symbols if _matches(params.query, symbol.name)]
        return sorted(found, key=lambda symbol: len(symbol.name))[:_MOST_RESULTS]

    @server.request(types.TEXT_DOCUMENT_FOLDING_RANGE, defers=True)
    def on_folding(document: Document, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
        return [
            types.FoldingRange(first - 1, last - 1, kind=types.FoldingRangeKind.Comment if is_comment else None)
            for first, last, is_comment in outline.folds(document.file)
        ]

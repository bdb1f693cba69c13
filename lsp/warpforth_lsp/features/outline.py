"""Document symbols, workspace symbols and folding ranges."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from warpforth.diagnostics.source_files import decode
from warpforth.ide import outline
from warpforth.ide.outline import ItemKind, OutlineItem
from warpforth_lsp.document import Document
from warpforth_lsp.markup import clipped
from warpforth_lsp.session import Session

_KINDS = {
    ItemKind.KERNEL: types.SymbolKind.Module,
    ItemKind.SCALAR: types.SymbolKind.Constant,
    ItemKind.ARRAY: types.SymbolKind.Array,
    ItemKind.LIBRARY: types.SymbolKind.Package,
    ItemKind.CONSTANT: types.SymbolKind.Constant,
    ItemKind.TYPE: types.SymbolKind.TypeParameter,
    ItemKind.WORD: types.SymbolKind.Function,
    ItemKind.LOCAL: types.SymbolKind.Variable,
}
_MOST_RESULTS = 500
_MOST_ENTRIES = 10_000
_MOST_LOCALS = 1000

Symbols = list[types.SymbolInformation]


def _kind(kind: ItemKind, takes_new_kinds: bool) -> types.SymbolKind:
    """The protocol's kind for an outline item. A client of its first version knows none past `Array`."""
    return _KINDS[kind] if takes_new_kinds or _KINDS[kind] <= types.SymbolKind.Array else types.SymbolKind.Class


def _nested_symbol(document: Document, entry: OutlineItem, takes_new_kinds: bool) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        clipped(entry.name.text),
        _kind(entry.kind, takes_new_kinds),
        document.text.range(entry.whole),
        document.range(entry.name),
        clipped(entry.detail),
        children=[_nested_symbol(document, child, takes_new_kinds) for child in entry.children[:_MOST_LOCALS]],
    )


def _flat_symbols(document: Document, takes_new_kinds: bool) -> Symbols:
    return [
        types.SymbolInformation(
            location=document.location(entry.name),
            name=clipped(entry.name.text),
            kind=_kind(entry.kind, takes_new_kinds),
        )
        for entry in outline.items(document.file)
        if entry.kind not in (ItemKind.LOCAL, ItemKind.LIBRARY)
    ]


def _matches(query: str, name: str) -> bool:
    """Whether a name has the query's characters in order, which is the match that the protocol suggests."""
    rest = iter(name.casefold())
    return all(character in rest for character in query.casefold())


class _ClosedFileSymbols:
    """A cache of the symbols of files that are not open, by each file's time and size."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[tuple[int, int], Symbols]] = {}

    def symbols(self, paths: Iterable[Path], encoding: str, takes_new_kinds: bool) -> Symbols:
        known = {}
        for path in paths:
            try:
                status = path.stat()
                stamp = (status.st_mtime_ns, status.st_size)
                if (cached := self._known.get(path)) and cached[0] == stamp:
                    known[path] = cached
                else:
                    document = Document(path.as_uri(), 0, decode(path.read_bytes()), encoding)
                    known[path] = stamp, _flat_symbols(document, takes_new_kinds)
            except OSError:  # the file is gone or unreadable
                continue
        self._known = known
        return [symbol for _, symbols in known.values() for symbol in symbols]


def register(server: Session) -> None:
    closed_files = _ClosedFileSymbols()

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, waits_for_typing=True)
    def on_symbols(document: Document, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol] | Symbols:
        takes_new_kinds = bool(server.supports("text_document.document_symbol.symbol_kind.value_set"))
        if server.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [
                _nested_symbol(document, entry, takes_new_kinds)
                for entry in outline.items(document.file)[:_MOST_ENTRIES]
            ]
        return _flat_symbols(document, takes_new_kinds)[:_MOST_ENTRIES]

    @server.feature(types.WORKSPACE_SYMBOL)
    async def on_workspace_symbols(params: types.WorkspaceSymbolParams) -> Symbols:
        takes_new_kinds = bool(server.supports("workspace.symbol.symbol_kind.value_set"))
        symbols = [
            symbol for document in server.documents.values() for symbol in _flat_symbols(document, takes_new_kinds)
        ]
        closed = server.project.closed_paths(server.folders)
        symbols += await asyncio.to_thread(closed_files.symbols, closed, server.encoding, takes_new_kinds)
        found = [symbol for symbol in symbols if _matches(params.query, symbol.name)]
        return sorted(found, key=lambda symbol: len(symbol.name))[:_MOST_RESULTS]

    @server.request(types.TEXT_DOCUMENT_FOLDING_RANGE, waits_for_typing=True)
    def on_folding(document: Document, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
        most = server.supports("text_document.folding_range.range_limit") or _MOST_ENTRIES
        return [
            types.FoldingRange(first - 1, last - 1, kind=types.FoldingRangeKind.Comment if is_comment else None)
            for first, last, is_comment in outline.folds(document.file)[:most]
        ]

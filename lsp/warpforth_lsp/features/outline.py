"""Document symbols, workspace symbols and folding ranges."""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from lsprotocol import types

from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import outline
from warpforth.ide.outline import ItemKind, OutlineItem
from warpforth_lsp.document import Document
from warpforth_lsp.markup import clipped
from warpforth_lsp.open_files import OpenFiles
from warpforth_lsp.session import Session
from warpforth_lsp.text import Text

_KINDS = {
    ItemKind.KERNEL: types.SymbolKind.Module,
    ItemKind.SCALAR: types.SymbolKind.Constant,
    ItemKind.ARRAY: types.SymbolKind.Array,
    ItemKind.LIBRARY: types.SymbolKind.Package,
    ItemKind.VARIABLE: types.SymbolKind.Variable,
    ItemKind.CONSTANT: types.SymbolKind.Constant,
    ItemKind.TYPE: types.SymbolKind.TypeParameter,
    ItemKind.RECORD: types.SymbolKind.Struct,
    ItemKind.FIELD: types.SymbolKind.Field,
    ItemKind.WORD: types.SymbolKind.Function,
    ItemKind.LOCAL: types.SymbolKind.Variable,
    ItemKind.ROLE: types.SymbolKind.Class,
    ItemKind.PIPE: types.SymbolKind.Interface,
    ItemKind.PANEL: types.SymbolKind.Field,
}
_MOST_RESULTS = 500
_LONGEST_QUERY = 1000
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
        children=[
            _nested_symbol(document, child, takes_new_kinds)
            for child in entry.children[: _MOST_ENTRIES if entry.kind is ItemKind.KERNEL else _MOST_LOCALS]
        ],
    )


def _flat_symbols(
    document: Document, entries: Sequence[OutlineItem], takes_new_kinds: bool, kernel: str | None = None
) -> Iterator[types.SymbolInformation]:
    for entry in (each for each in entries if each.kind not in (ItemKind.LOCAL, ItemKind.LIBRARY)):
        name, location = clipped(entry.name.text), types.Location(document.uri, document.range(entry.name))
        yield types.SymbolInformation(location, name, _kind(entry.kind, takes_new_kinds), container_name=kernel)
        yield from _flat_symbols(document, entry.children, takes_new_kinds, name)


def _workspace_symbols(workspace: Workspace, files: OpenFiles, query: str, takes_new_kinds: bool) -> Symbols:
    """Finds the shortest names that have the query's characters in order, as the protocol suggests."""
    matches = re.compile(
        "".join(f"[^{each}]*+{each}" for each in map(re.escape, query[:_LONGEST_QUERY].casefold()))
    ).match
    listed = (file for file in workspace.distinct_files() if file.is_listed)
    found = ((file, each) for file in listed for each in file.index.declarations if matches(each.name.casefold()))
    best = heapq.nsmallest(_MOST_RESULTS, found, key=lambda pair: len(pair[1].name))
    places = {
        file: (files.uri_of(file.path), Text(workspace.source_of(file).text, files.encoding)) for file in dict(best)
    }
    return [
        types.SymbolInformation(
            location=types.Location(places[file][0], places[file][1].range(each.name_region)),
            name=clipped(each.name),
            kind=_kind(outline.kind_of(each), takes_new_kinds),
            container_name=each.kernel or None,
        )
        for file, each in best
    ]


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, waits_for_typing=True)
    def on_symbols(document: Document, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol] | Symbols:
        takes_new_kinds = bool(server.supports("text_document.document_symbol.symbol_kind.value_set"))
        entries = outline.items(document.parts)
        if server.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [_nested_symbol(document, entry, takes_new_kinds) for entry in entries[:_MOST_ENTRIES]]
        return list(islice(_flat_symbols(document, entries, takes_new_kinds), _MOST_ENTRIES))

    @server.async_request(types.WORKSPACE_SYMBOL, types.WorkspaceSymbolOptions(work_done_progress=True))
    async def on_workspace_symbols(params: types.WorkspaceSymbolParams) -> object:
        files, takes_new_kinds = (
            server.documents.files(),
            bool(server.supports("workspace.symbol.symbol_kind.value_set")),
        )
        return await server.search(
            "Finding symbols",
            params,
            files,
            lambda found: _workspace_symbols(found, files, params.query, takes_new_kinds),
        )

    @server.request(types.TEXT_DOCUMENT_FOLDING_RANGE, waits_for_typing=True)
    def on_folding(document: Document, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
        most = server.supports("text_document.folding_range.range_limit") or _MOST_ENTRIES
        return [
            types.FoldingRange(first - 1, last - 1, kind=types.FoldingRangeKind.Comment if is_comment else None)
            for first, last, is_comment in outline.folds(document.parts)[:most]
        ]

"""Semantic tokens."""

import re
from types import SimpleNamespace

from lsprotocol import types

from warpforth.diagnostics.source import Region
from warpforth.ide.semantic_tokens import Modifier, TokenType, semantic_tokens
from warpforth_lsp.document import Document
from warpforth_lsp.positions import code_units
from warpforth_lsp.session import Session

_LEGEND = types.SemanticTokensLegend(list(TokenType.__members__), list(Modifier.__members__))
_LINE = re.compile(r"[^\r\n]+")


def _encode(document: Document, region: Region) -> object:
    """The tokens of a region, in the protocol's relative encoding."""
    text, data = document.checked.layout.text, list[int]()
    previous_line = previous_character = 0
    for start, end, token_type, modifiers in semantic_tokens(document.parts, region):
        for piece in _LINE.finditer(text, start, end):  # few clients take a token that spans lines
            line, character = document.text.line_and_character(piece.start())
            step = character - previous_character if line == previous_line else character
            data += (line - previous_line, step, code_units(piece[0], document.text.encoding), token_type, modifiers)
            previous_line, previous_character = line, character
    return SimpleNamespace(data=data)  # pygls would convert a `SemanticTokens` number by number


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _LEGEND, waits_for_typing=True)
    def on_full(document: Document, params: types.SemanticTokensParams) -> object:
        return _encode(document, Region(0, len(document.checked.layout.text)))

    @server.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, _LEGEND)
    def on_range(document: Document, params: types.SemanticTokensRangeParams) -> object:
        return _encode(document, document.text.region(params.range))

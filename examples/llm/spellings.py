"""Turns tokens into text. That needs a twentieth of a tokenizer's memory, so the tokenizer need not be kept."""

import codecs
import io
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator

from tokenizers import Tokenizer

_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class Spellings:
    """How a tokenizer spells each token, and its decoder. A special or an unused token has no spelling."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        added = tokenizer.get_added_tokens_decoder()
        special = {token for token, each in added.items() if each.special}
        # Unused tokens leave gaps in the numbers, and are not counted in the vocabulary's size.
        end = max(tokenizer.get_vocab().values(), default=-1) + 1
        spellings = ("" if token in special else tokenizer.id_to_token(token) or "" for token in range(end))
        joined = io.BytesIO()
        self._starts = array("q", itertools.accumulate((joined.write(each.encode()) for each in spellings), initial=0))
        self._joined, self._decoder = joined.getvalue(), tokenizer.decoder

    def stream(self, tokens: Iterable[int]) -> Iterator[str]:
        """Yields the text of all but the special tokens, each piece as soon as its last character is whole."""
        # A decoder may drop the space that starts a text, so every piece is decoded as if it followed a word.
        candidates = ([token] for token in range(len(self._starts) - 1))
        word = next((each for each in candidates if self._decode(each).isalnum()), [])
        start = len(self._decode(word))
        pending: list[int] = []
        # SentencePiece's bytes are decoded here, since the tokenizer replaces a whole run of them if one is wrong.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for token in filter(self._spelling, tokens):
            if (byte := self._byte(token)) is not None:
                piece = self._decode(word + pending)[start:] + decoder.decode(byte)
                pending.clear()
            else:
                piece = decoder.decode(b"", final=True)
                pending.append(token)
                if not (text := self._decode(word + pending)[start:]).endswith("\N{REPLACEMENT CHARACTER}"):
                    piece += text
                    pending.clear()
            if piece:
                yield piece
        if piece := self._decode(word + pending)[start:] + decoder.decode(b"", final=True):
            yield piece

    def _byte(self, token: int) -> bytes | None:
        """The byte that a token such as `<0xC3>` stands for, or None if this tokenizer takes the token as text."""
        match = _BYTE.fullmatch(self._spelling(token))
        return bytes.fromhex(match[1]) if match and match[0] not in self._decode([token]) else None

    def _decode(self, tokens: list[int]) -> str:
        spellings = list(filter(None, map(self._spelling, tokens)))
        return str(self._decoder.decode(spellings)) if self._decoder else " ".join(spellings)

    def _spelling(self, token: int) -> str:
        bounds = self._starts[token : token + 2]
        return self._joined[bounds[0] : bounds[1]].decode() if len(bounds) == 2 else ""

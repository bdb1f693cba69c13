"""Converts between text and tokens."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokenizers import Tokenizer

from errors import UserError

# A model's settings often name only one of its stop tokens, so the others are known by their spelling.
END_MARKERS = {"<|endoftext|>", "<|end_of_text|>", "<|end|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<end_of_turn>"}
END_MARKERS |= {"<|end_of_turn|>", "<|EOT|>", "<\uff5cend\u2581of\u2581sentence\uff5c>"}
# These are ordinary text in some vocabularies, and end it only as special tokens.
END_MARKERS_IF_SPECIAL = {"</s>", "<eos>", "<EOT>", "\u2581<EOT>"}
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    start_tokens: list[int]  # what the model expects before any text
    stop_tokens: frozenset[int]
    chat_template: str | None
    named_tokens: dict[str, str]  # `bos_token` and its like, for the template

    def encode(self, prompt: str, *, chat: bool = False) -> list[int]:
        """Tokenises a prompt, special tokens included. The start tokens are added unless typed, or `chat` is set."""
        if chat:
            from chat import wrap

            return self._tokens(wrap(prompt, self.chat_template, self.named_tokens))
        if not (tokens := self._tokens(prompt)):
            return []
        return tokens if tokens[: len(self.start_tokens)] == self.start_tokens else self.start_tokens + tokens

    def stream(self, tokens: Iterable[int]) -> Iterator[str]:
        """Yields the text of all but the special tokens, each piece as soon as its last character is whole."""
        special = {token for token, added in self.tokenizer.get_added_tokens_decoder().items() if added.special}
        # A decoder may drop the space that starts a text, so every piece is decoded as if it followed a word.
        candidates = ([token] for token in range(self.tokenizer.get_vocab_size()))
        word = next((each for each in candidates if self.tokenizer.decode(each).isalnum()), [])
        start = len(self.tokenizer.decode(word))
        pending: list[int] = []
        # SentencePiece's bytes are decoded here, since the tokenizer replaces a whole run of them if one is wrong.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for token in itertools.filterfalse(special.__contains__, tokens):
            if (byte := self._byte(token)) is not None:
                piece = self.tokenizer.decode(word + pending)[start:] + decoder.decode(byte)
                pending.clear()
            else:
                piece = decoder.decode(b"", final=True)
                pending.append(token)
                if not (text := self.tokenizer.decode(word + pending)[start:]).endswith("\N{REPLACEMENT CHARACTER}"):
                    piece += text
                    pending.clear()
            if piece:
                yield piece
        if piece := self.tokenizer.decode(word + pending)[start:] + decoder.decode(b"", final=True):
            yield piece

    def _byte(self, token: int) -> bytes | None:
        """The byte that a token such as `<0xC3>` stands for, or None if this tokenizer takes the token as text."""
        match = _BYTE.fullmatch(self.tokenizer.id_to_token(token) or "")
        return bytes.fromhex(match[1]) if match and match[0] not in self.tokenizer.decode([token]) else None

    def _tokens(self, text: str) -> list[int]:
        try:
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:  # the library has no class of its own
            raise UserError(f"the tokenizer cannot encode the prompt: {error}") from None

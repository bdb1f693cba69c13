"""Between text and tokens."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokenizers import Tokenizer

from errors import Refusal

# A model's settings often name only one of its ways to end, so the others are known by their spelling.
ENDS = {"<|endoftext|>", "<|end_of_text|>", "<|end|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<end_of_turn>"}
ENDS |= {"<|end_of_turn|>", "<|EOT|>", "<\uff5cend\u2581of\u2581sentence\uff5c>"}
# These are ordinary text in some vocabularies, and end it only as special tokens.
ENDS_IF_SPECIAL = {"</s>", "<eos>", "<EOT>", "\u2581<EOT>"}
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    opening: list[int]  # what the model expects before any text
    stops: frozenset[int]
    chat_template: str | None
    named_tokens: dict[str, str]  # `bos_token` and its like, for the template

    def encode(self, prompt: str, *, chat: bool = False) -> list[int]:
        """Special tokens in the prompt count as such. The opening is added, unless it is typed or `chat` is set."""
        if chat:
            from chat import wrap

            return self._tokens(wrap(prompt, self.chat_template, self.named_tokens))
        if not (tokens := self._tokens(prompt)):
            return []
        return tokens if tokens[: len(self.opening)] == self.opening else self.opening + tokens

    def stream(self, tokens: Iterable[int]) -> Iterator[str]:
        """The text of all but the special tokens, each piece as soon as its last character is whole."""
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
        """What a token such as `<0xC3>` stands for, unless this tokenizer takes it as text."""
        match = _BYTE.fullmatch(self.tokenizer.id_to_token(token) or "")
        return bytes.fromhex(match[1]) if match and match[0] not in self.tokenizer.decode([token]) else None

    def _tokens(self, text: str) -> list[int]:
        try:
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:  # the library has no class of its own
            raise Refusal(f"the tokenizer cannot encode the prompt: {error}") from None

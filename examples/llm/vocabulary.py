"""Converts between text and tokens."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokenizers import Tokenizer

from errors import UserError
from spellings import Spellings

# A model's settings often name only one of its stop tokens, so the others are known by their spelling.
END_MARKERS = {"<|endoftext|>", "<|end_of_text|>", "<|end|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<end_of_turn>"}
END_MARKERS |= {"<|end_of_turn|>", "<|EOT|>", "<\uff5cend\u2581of\u2581sentence\uff5c>"}
# These are ordinary text in some vocabularies, and end it only as special tokens.
END_MARKERS_IF_SPECIAL = {"</s>", "<eos>", "<EOT>", "\u2581<EOT>"}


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

    @functools.cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.tokenizer)

    def stream(self, tokens: Iterable[int]) -> Iterator[str]:
        return self.spellings.stream(tokens)

    def _tokens(self, text: str) -> list[int]:
        try:
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:  # the library has no class of its own
            raise UserError(f"the tokenizer cannot encode the prompt: {error}") from None

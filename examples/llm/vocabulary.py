"""Between text and tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokenizers import Tokenizer

from refusal import Refusal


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
        for token in tokens:
            if token not in special:
                pending.append(token)
                if not (text := self.tokenizer.decode(word + pending)[start:]).endswith("\N{REPLACEMENT CHARACTER}"):
                    pending.clear()
                    yield text
        if pending:
            yield text

    def _tokens(self, text: str) -> list[int]:
        try:
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:  # the library has no class of its own
            raise Refusal(f"the tokenizer cannot encode the prompt: {error}") from None

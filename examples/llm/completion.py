"""One prompt, from loading the model to the last token: the text to standard output, and the rest to standard error."""

import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from tqdm import tqdm

import loading
import warpforth as wf
from checkpoint import Config
from errors import Refusal
from llama import Llama
from sampling import Sampler


def complete(
    prompt: str,
    *,
    model: str,
    tokenizer: str | None,
    chat: bool,
    most: int,
    device: str | None,
    sampler: Sampler | None,
) -> None:
    wf.empty(0, device=device)  # so that a missing GPU is found before a long download
    checkpoint, vocabulary = loading.load(model, tokenizer)
    config = checkpoint.config
    tokens = vocabulary.encode(prompt, chat=chat)
    _check(tokens, config)
    if not most:
        return
    # The last token is only printed, and so takes no room.
    llama = Llama(checkpoint, min(len(tokens) + most - 1, config.context), device)
    _note(f"model: {model}, {config.layers} layers, on {llama.device}")

    start = time.perf_counter()
    with _bar("prompt", len(tokens), is_shown=True) as bar:
        llama.prefill(tokens, bar.update)
    llama.logits()  # which refuses damaged weights
    _note(f"prompt: {_count(len(tokens))} in {time.perf_counter() - start:.2f} s, with any compiling")

    pace = _Pace()
    with _bar("text", most, is_shown=not sys.stdout.isatty()) as bar:
        for piece in vocabulary.stream(pace.follow(llama.continuation(sampler), vocabulary.stops, bar.update)):
            _write(piece)
    if sys.stdout.isatty():
        _write("\n")
    llama.logits()  # a greedy text has not looked at them since, and a NaN stays in the cache
    limit = "--max-tokens" if pace.tokens == most else "the end of the context"
    _note(f"generated: {pace}, up to {'the end of the text' if pace.has_stopped else limit}")


class _Pace:
    """The first token comes with the prompt, so the rate is that of the others."""

    def __init__(self) -> None:
        self.tokens = 0
        self.has_stopped = False
        self._times: list[float] = []

    def follow(self, tokens: Iterable[int], stops: Container[int], progress: Callable[[], object]) -> Iterator[int]:
        for token in tokens:
            self._times.append(time.perf_counter())
            if token in stops:
                self.has_stopped = True
                return
            self.tokens += 1
            progress()
            yield token

    def __str__(self) -> str:
        steps, seconds = len(self._times) - 1, self._times[-1] - self._times[0]
        return _count(self.tokens) + (f", {steps / seconds:.1f} tokens/s" if seconds else "")


def _check(tokens: list[int], config: Config) -> None:
    if not tokens:
        raise Refusal("the prompt has no tokens")
    if len(tokens) > config.context:
        raise Refusal(f"the prompt has {len(tokens):,} tokens, but the model's context holds {config.context:,}")
    if max(tokens) >= config.vocabulary:
        raise Refusal(f"the tokenizer gave token {max(tokens):,}, but the model has only {config.vocabulary:,}")


def _count(tokens: int) -> str:
    return f"{tokens:,} token{'s' * (tokens != 1)}"


def _bar(name: str, total: int, *, is_shown: bool) -> Any:
    """It appears only on a terminal."""
    return tqdm(desc=name, total=total, unit=" tokens", leave=False, disable=None if is_shown else True)


def _write(text: str) -> None:
    try:
        sys.stdout.buffer.write(text.encode())  # as UTF-8, whatever the locale
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise Refusal(f"cannot write the text: {error.strerror}") from None


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

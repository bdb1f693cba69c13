"""Completes one prompt. The text goes to standard output, and progress to standard error."""

import gc
import sys
import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from tqdm import tqdm

import loading
import warpforth as wf
from checkpoint import Config
from errors import UserError
from llama import Llama
from sampling import Sampler
from warpforth.garbage_collection import return_freed_memory


def complete(
    prompt: str,
    *,
    model: str,
    tokenizer: str | None,
    chat: bool,
    max_tokens: int,
    device: str | None,
    page_size: int | None,
    sampler: Sampler | None,
) -> None:
    """Loads a model, and prints up to `max_tokens` of its continuation of the prompt."""
    wf.empty(0, device=device)  # so that a missing GPU is found before a long download
    checkpoint, vocabulary = loading.load(model, tokenizer)
    config = checkpoint.config
    tokens = vocabulary.encode(prompt, chat=chat)
    _check_prompt(tokens, config)
    if not max_tokens:
        return
    spellings, stop_tokens = vocabulary.spellings, vocabulary.stop_tokens
    del vocabulary
    gc.collect()
    return_freed_memory()  # the tokenizer's is as much as a small model's cache takes
    # The last token is only printed, and so needs no place in the cache.
    llama = Llama(checkpoint, min(len(tokens) + max_tokens - 1, config.context), device, page_size)
    _note(f"model: {model}, {config.layers} layers, on {llama.device}")

    start = time.perf_counter()
    with _progress_bar("prompt", len(tokens), is_shown=True) as bar:
        llama.prefill(tokens, bar.update)
    llama.logits()  # raises if the weights are damaged
    _note(f"prompt: {_count(len(tokens))} in {time.perf_counter() - start:.2f} s, with any compiling")

    stats = _GenerationStats()
    with _progress_bar("text", max_tokens, is_shown=not sys.stdout.isatty()) as bar:
        for piece in spellings.stream(stats.until_stop(llama.continuation(sampler), stop_tokens, bar.update)):
            _write(piece)
    if sys.stdout.isatty():
        _write("\n")
    llama.logits()  # greedy decoding never reads the logits, and any NaN has stayed in the cache
    limit = "--max-tokens" if stats.tokens == max_tokens else "the end of the context"
    _note(f"generated: {stats}, up to {'the end of the text' if stats.has_stopped else limit}")


class _GenerationStats:
    """Counts and times the generated tokens. The first comes with the prompt, so the rate is that of the others."""

    def __init__(self) -> None:
        self.tokens = 0
        self.has_stopped = False
        self._times: list[float] = []

    def until_stop(
        self, tokens: Iterable[int], stop_tokens: Container[int], progress: Callable[[], object]
    ) -> Iterator[int]:
        """Yields and counts the tokens before the first stop token."""
        for token in tokens:
            self._times.append(time.perf_counter())
            if token in stop_tokens:
                self.has_stopped = True
                return
            self.tokens += 1
            progress()
            yield token

    def __str__(self) -> str:
        steps, seconds = len(self._times) - 1, self._times[-1] - self._times[0]
        return _count(self.tokens) + (f", {steps / seconds:.1f} tokens/s" if seconds else "")


def _check_prompt(tokens: list[int], config: Config) -> None:
    if not tokens:
        raise UserError("the prompt has no tokens")
    if len(tokens) > config.context:
        raise UserError(f"the prompt has {len(tokens):,} tokens, but the model's context holds {config.context:,}")
    if max(tokens) >= config.vocabulary:
        raise UserError(f"the tokenizer gave token {max(tokens):,}, but the model has only {config.vocabulary:,}")


def _count(tokens: int) -> str:
    return f"{tokens:,} token{'' if tokens == 1 else 's'}"


def _progress_bar(name: str, total: int, *, is_shown: bool) -> Any:
    """A progress bar, which appears only on a terminal."""
    tqdm.set_lock(threading.RLock())  # its own would load `multiprocessing`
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
        raise UserError(f"cannot write the text: {error.strerror}") from None


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

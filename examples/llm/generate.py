"""Continues a prompt with a Llama-family model whose every operation is a WarpForth kernel.

The text goes to standard output, and the progress to standard error.
"""

import io
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

import warpforth as wf
from errors import UserError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


@click.command(help=__doc__, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--prompt", required=True, help="Taken as typed, special tokens included.")
@click.option("--max-tokens", type=click.IntRange(0), default=128, help="The most to generate.")
@click.option("--model", default=DEFAULT_MODEL, help="A name on the hub, a folder, or a safetensors or GGUF file.")
@click.option("--tokenizer", help="In place of the model's own: on the hub, a folder, tokenizer.json or GGUF.")
@click.option("--chat", is_flag=True, help="Wrap the prompt in the model's chat template.")
@click.option("--device", help="auto, cpu, cuda or cuda:N.")
@click.option("--page-size", type=click.IntRange(1), help="Keep keys and values in pages of so many tokens.")
@click.option(
    "--temperature", type=click.FloatRange(0), help="0 is greedy, and the default without --top-k or --top-p."
)
@click.option("--top-k", type=click.IntRange(1), help="Sample among so many of the likeliest tokens.")
@click.option(
    "--top-p", type=click.FloatRange(0, 1, min_open=True), help="Sample among the likeliest, up to this share."
)
@click.option("--seed", type=click.IntRange(0), help="Makes sampling repeatable.")
def main(
    prompt: str,
    max_tokens: int,
    model: str,
    tokenizer: str | None,
    chat: bool,
    device: str | None,
    page_size: int | None,
    temperature: float | None,
    top_k: int | None,
    top_p: float | None,
    seed: int | None,
) -> None:
    sys.stderr = sys.stderr or io.StringIO()  # if it is closed, `print` would put the progress in the text
    with _without_tracebacks():
        if sys.stdout is None:
            raise UserError("standard output is closed")
        prompt = _as_text(prompt)
        if temperature is None:
            temperature = 1 if top_k or top_p else 0
        if not math.isfinite(temperature + (top_p or 0)):
            raise UserError("--temperature and --top-p must be finite numbers")

        # These imports come late, so that --help is quick, and a missing package gets a message.
        import numpy as np

        from completion import complete
        from sampling import Sampler

        sampler = Sampler(np.random.default_rng(seed), temperature, top_k, top_p or 1) if temperature else None
        complete(
            prompt,
            model=model,
            tokenizer=tokenizer,
            chat=chat,
            max_tokens=max_tokens,
            device=device,
            page_size=page_size,
            sampler=sampler,
        )


def _as_text(prompt: str) -> str:
    """Checks the prompt, and reads as UTF-8 any bytes of it that the locale could not decode."""
    if not prompt:
        raise UserError("the prompt is empty")
    try:
        return prompt.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise UserError("the prompt is not valid UTF-8") from None


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Turns the errors that a user can cause into a message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)  # an orderly exit would wait for the threads that download or compile
    except BrokenPipeError:
        os._exit(_PIPE_CLOSED)
    except ModuleNotFoundError as error:
        _exit_with_error(f"the package {error.name} is missing: in WarpForth's folder, run `pip install '.[llm]'`")
    except MemoryError:
        _exit_with_error("there is not enough memory: try a smaller model, or fewer --max-tokens")
    except (UserError, wf.WarpForthError, OSError) as error:
        _exit_with_error(str(error))


def _exit_with_error(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(_FAILED)


if __name__ == "__main__":
    main()

"""examples/llm on the CPU beside llama.cpp, from the same GGUF files: prefill, decoding and peak memory."""

import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import llama_cpp_peer
from benchmarks.harness import EXAMPLES, Settings, Unavailable
from benchmarks.llama_cpp_peer import LlamaCpp
from benchmarks.results import Cell, Figure, Table
from benchmarks.sections import instruction_sets
from benchmarks.workloads import WrongResult
from warpforth.runtime.devices.cpu import workers

sys.path.insert(0, str(EXAMPLES / "llm"))

import loading
import locations
from checkpoint import Checkpoint
from errors import UserError
from generate import DEFAULT_MODEL
from llama import Llama

_TEXT = EXAMPLES.parent / "docs/language.md"
_PROMPT_TOKENS, _STEPS, _MOST_ROUNDS = 512, 64, 7
_LEAST_SHARE, _MOST_MEMORY = 0.8, 1.5  # of llama.cpp's speed; and of the file's size, beyond the interpreter's
# llama.cpp rounds activations to 16 or 8 bits, so it may prefer another token when two are this close.
_TIE, _QUANTISED_TIE = 0.05, 1.0
_REST = 0.1  # seconds, for the other side's threads to stop spinning
_MIB = 2**20
# A process's peak starts from its parent's, so a small one stands between.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
# The example's imports, with no model and no kernel.
_IDLE_INTERPRETER = "import generate, completion, llvmlite.binding"


class Pace(NamedTuple):
    """Tokens a second."""

    prefill: float
    decoding: float


def _timed(tokens: Iterator[int], prompt: Sequence[int], steps: int) -> Pace:
    """Times a generator whose first token comes with the prompt."""
    time.sleep(_REST)
    start = time.perf_counter()
    next(tokens)
    middle = time.perf_counter()
    steps = len(list(itertools.islice(tokens, steps)))
    return Pace(len(prompt) / (middle - start), steps / (time.perf_counter() - middle))


def _our_tokens(model: Llama, prompt: Sequence[int]) -> Iterator[int]:
    model.restart()
    model.prefill(prompt)
    yield from model.continuation()


def _their_tokens(peer: LlamaCpp, prompt: Sequence[int]) -> Iterator[int]:
    logits = peer.prefill(prompt)
    while True:
        yield (token := int(logits.argmax()))
        logits = peer.append([token])


def check_tokens(tokens: Sequence[int], peer: LlamaCpp, prompt: Sequence[int], tie: float) -> int:
    """How many of our tokens llama.cpp chooses too, given those before. Any other must be a near tie."""
    logits, agreed = peer.prefill(prompt), 0
    for place, token in enumerate(tokens):
        if not (gap := logits.max() - logits[token]) <= tie:
            raise WrongResult(f"token {place} is {token}, whose logit llama.cpp puts {gap:.2f} below the greatest")
        agreed += not gap
        logits = peer.append([token])
    return agreed


def _speeds(library: Any, checkpoint: Checkpoint, prompt: list[int], steps: int, rounds: int) -> list[dict[str, Cell]]:
    """llama.cpp's figure for each stage is its better one, with flash attention or without."""
    path, capacity = checkpoint.files[0], len(prompt) + steps + 1
    ours = Llama(checkpoint, capacity, "cpu")
    peers = [LlamaCpp(library, path, capacity, workers.count(), has_flash) for has_flash in (False, True)]
    tokens = list(itertools.islice(_our_tokens(ours, prompt), steps + 1))
    is_quantised = any(tensor.format for tensor in checkpoint.layers[0].values())
    agreed = [check_tokens(tokens, peer, prompt, _QUANTISED_TIE if is_quantised else _TIE) for peer in peers]
    sides: list[Callable[[Sequence[int]], Iterator[int]]] = [functools.partial(_our_tokens, ours)]
    sides += [functools.partial(_their_tokens, peer) for peer in peers]
    paces = [[_timed(side(prompt), prompt, steps) for side in sides] for _ in range(rounds)]
    rows: list[dict[str, Cell]] = []
    for stage in Pace._fields:
        own, *theirs = (statistics.median(getattr(each, stage) for each in side) for side in zip(*paces, strict=True))
        rows.append(
            {
                "file": f"{path.stem}, {stage}",
                "WarpForth, tokens/s": Figure(own, "{:.0f}"),
                "llama.cpp, tokens/s": Figure(max(theirs), "{:.0f}"),
                "speed-up": Figure(own / max(theirs), at_least=_LEAST_SHARE),
            }
        )
    rows[-1]["the same tokens"] = f"{min(agreed)} of {len(tokens)}"
    return rows


def peak_memory(cache: str, *arguments: str) -> int:
    """The most bytes that Python holds with these arguments and this compile cache, mapped files' pages included."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "WARPFORTH_CACHE": cache}
    command = [sys.executable, "-c", _PEAK_OF_CHILD, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(done.stderr)
    return int(done.stdout)


def _memory(checkpoint: Checkpoint, prompt: str, steps: int) -> dict[str, Cell]:
    path, size = checkpoint.files[0], sum(file.stat().st_size for file in checkpoint.files)
    options = ["--model", str(path), "--prompt", prompt, "--max-tokens", str(steps + 1), "--device", "cpu"]
    with tempfile.TemporaryDirectory() as cache:
        idle = peak_memory(cache, "-c", _IDLE_INTERPRETER)
        first, later = (peak_memory(cache, str(EXAMPLES / "llm/generate.py"), *options) for _ in range(2))
    limit = (_MOST_MEMORY * size + idle) / _MIB
    return {
        "file": path.stem,
        "file, MiB": Figure(size / _MIB, "{:.0f}"),
        "interpreter, MiB": Figure(idle / _MIB, "{:.0f}"),
        "peak, MiB": Figure(later / _MIB, "{:.0f}", at_most=limit),
        "in a first run, which compiles": Figure(first / _MIB, "{:.0f}"),
    }


def _files(library: Any, models: Sequence[str]) -> list[Path]:
    if not models:
        return llama_cpp_peer.converted(library, locations.weights(DEFAULT_MODEL).parent, Path(DEFAULT_MODEL).name)
    paths = [locations.weights(model) for model in models]
    if others := [path for path in paths if path.suffix.lower() != ".gguf"]:
        raise Unavailable(f"llama.cpp runs only GGUF files, and not {others[0]}")
    return paths


def run(settings: Settings) -> Iterator[Table]:
    length, steps = (20, 2) if settings.is_small else (_PROMPT_TOKENS, _STEPS)
    library = llama_cpp_peer.load_library(settings.simd, is_native=settings.simd == instruction_sets()[0])
    speeds, memory = [], []
    try:
        for path in _files(library, settings.models):
            checkpoint, vocabulary = loading.load(str(path))
            prompt = vocabulary.encode(_TEXT.read_text("utf-8"))[:length]
            speeds += _speeds(library, checkpoint, prompt, steps, min(settings.rounds, _MOST_ROUNDS))
            memory.append(_memory(checkpoint, "".join(vocabulary.stream(prompt)), steps))
    except UserError as error:
        raise Unavailable(str(error)) from None
    work = f"{length} tokens of prompt and then {steps} of decoding"
    where = f"on {workers.processor_name()} with {workers.count()} threads and {settings.instructions}"
    yield Table(f"{work}, beside llama-cpp-python {library.__version__}, {where}", speeds, charted=["speed-up"])
    yield Table(f"Peak resident memory of generate.py, with {settings.instructions}", memory)

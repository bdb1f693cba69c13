"""examples/llm decoding on the CPU, beside a NumPy f32 forward pass of the same model."""

import functools
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import gguf
import numpy as np

from benchmarks.harness import EXAMPLES, Settings, Unavailable, interleaved
from benchmarks.numpy_llama import Floats, Layer, NumpyLlama
from benchmarks.results import Cell, Figure, Table
from benchmarks.workloads import WrongResult
from warpforth.runtime.devices.cpu import workers

sys.path.insert(0, str(EXAMPLES / "llm"))

import loading
from checkpoint import Checkpoint, Tensor
from errors import UserError
from generate import DEFAULT_MODEL
from llama import Llama

_PROMPT = "The history of the Forth programming language began in"
_MIB = 2**20
_TOKENS, _MOST_ROUNDS = 64, 7
_REST = 0.3  # seconds, for the other side's threads to stop spinning
# A process's peak starts from its parent's, so a small one stands between.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_IDLE_INTERPRETER = "import completion, llvmlite.binding"  # the example's imports, with no model and no kernel


class Pace(NamedTuple):
    ours: float  # seconds for a token
    numpy: float
    numpy_cores: float  # BLAS slows tenfold when another process takes one, and then the comparison means nothing
    first_difference: int | None


def in_numpy(checkpoint: Checkpoint, capacity: int) -> NumpyLlama:
    def floats(tensor: Tensor) -> Floats:
        if tensor.format is None:
            return tensor.data.astype(np.float32)
        return gguf.quants.dequantize(tensor.data, gguf.GGMLQuantizationType[tensor.format.upper()])

    config, embedding, divisors = checkpoint.config, floats(checkpoint.embedding), checkpoint.rope_divisors
    return NumpyLlama(
        embedding,
        [Layer.of({role: floats(tensor) for role, tensor in layer.items()}) for layer in checkpoint.layers],
        floats(checkpoint.norm),
        embedding if checkpoint.head is checkpoint.embedding else floats(checkpoint.head),
        kv_heads=config.kv_heads,
        eps=config.eps,
        frequencies=config.frequencies if divisors is None else config.frequencies / divisors,
        adjacent_pairs=config.layout == "adjacent",
        capacity=capacity,
    )


def measure_pace(checkpoint: Checkpoint, prompt: list[int], steps: int, rounds: int) -> Pace:
    """The first token comes with the prompt, and is not timed."""
    peer = in_numpy(checkpoint, len(prompt) + steps)
    texts: list[list[int]] = []
    cores: dict[str, list[float]] = {"ours": [], "numpy": []}

    def ours() -> Iterator[int]:
        llama = Llama(checkpoint, len(prompt) + steps, "cpu")
        llama.prefill(prompt)
        return llama.continuation()

    def decode(side: str) -> float:
        time.sleep(_REST)
        tokens = ours() if side == "ours" else peer.greedy(prompt)
        first, start, busy = next(tokens), time.perf_counter(), time.process_time()
        texts.append([first, *itertools.islice(tokens, steps)])
        seconds = time.perf_counter() - start
        cores[side].append((time.process_time() - busy) / seconds)
        return seconds / steps

    times = interleaved({side: functools.partial(decode, side) for side in cores}, rounds)
    differences = (place for place, tokens in enumerate(zip(*texts, strict=True)) if len(set(tokens)) > 1)
    return Pace(times["ours"], times["numpy"], statistics.median(cores["numpy"]), next(differences, None))


def peak_memory(*arguments: str) -> int:
    """The most bytes that Python holds with these arguments, the pages of mapped files and compiling included."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "WARPFORTH_CACHE": "off"}
    command = [sys.executable, "-c", _PEAK_OF_CHILD, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(done.stderr)
    return int(done.stdout)


def measure(model: str, steps: int, rounds: int) -> dict[str, Cell]:
    checkpoint, vocabulary = loading.load(model)
    size = sum(file.stat().st_size for file in checkpoint.files)
    idle = peak_memory("-c", _IDLE_INTERPRETER)
    options = ["--model", model, "--prompt", _PROMPT, "--max-tokens", str(steps + 1), "--device", "cpu"]
    peak = peak_memory(str(EXAMPLES / "llm/generate.py"), *options)
    pace = measure_pace(checkpoint, vocabulary.encode(_PROMPT), steps, rounds)
    if pace.first_difference is not None:
        raise WrongResult(f"the tokens of {model} differ from NumPy's, from number {pace.first_difference} on")
    return {
        "file": checkpoint.files[0].name,
        "WarpForth, tokens/s": Figure(1 / pace.ours, "{:.0f}"),
        "NumPy, tokens/s": Figure(1 / pace.numpy, "{:.0f}"),
        "its cores busy": Figure(pace.numpy_cores, "{:.2f}", at_least=0.9 * min(workers.count(), 2)),
        "speed-up": Figure(pace.numpy / pace.ours, at_least=1),
        "file, MiB": Figure(size / _MIB, "{:.0f}"),
        "interpreter, MiB": Figure(idle / _MIB, "{:.0f}"),
        "peak, MiB": Figure(peak / _MIB, "{:.0f}", at_most=(2 * size + idle) / _MIB),
    }


def run(settings: Settings) -> Iterator[Table]:
    steps, rounds = 2 if settings.is_small else _TOKENS, min(settings.rounds, _MOST_ROUNDS)
    try:
        rows = [measure(model, steps, rounds) for model in settings.models or [DEFAULT_MODEL]]
    except UserError as error:
        raise Unavailable(str(error)) from None
    where = f"on {workers.processor_name()} with {workers.count()} threads"
    yield Table(f"Decoding {steps} tokens beside NumPy {np.__version__}, {where}", rows)

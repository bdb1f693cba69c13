"""examples/llm decoding on the CPU, beside a NumPy f32 forward pass of the same model.

Exits with 1 if it is behind, if the tokens differ, or if its peak memory is over twice the file's size plus the
interpreter's. A run in which other processes held NumPy back fails too.
"""

import functools
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import click
import gguf
import numpy as np

from benchmarks.harness import EXAMPLES, interleaved, print_table
from benchmarks.numpy_llama import Floats, Layer, NumpyLlama
from warpforth.runtime.cpu import workers

sys.path.insert(0, str(EXAMPLES / "llm"))

import loading
from checkpoint import Checkpoint, Tensor
from generate import DEFAULT_MODEL
from llama import Llama
from refusal import Refusal

_PROMPT = "The history of the Forth programming language began in"
_MIB = 2**20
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
        raise SystemExit(done.stderr)
    return int(done.stdout)


def measure(model: str, steps: int, rounds: int) -> tuple[bool, list[object]]:
    checkpoint, vocabulary = loading.load(model)
    size = sum(file.stat().st_size for file in checkpoint.files)
    idle = peak_memory("-c", _IDLE_INTERPRETER)
    limit = 2 * size + idle
    options = ["--model", model, "--prompt", _PROMPT, "--max-tokens", str(steps + 1), "--device", "cpu"]
    peak = peak_memory(str(EXAMPLES / "llm/generate.py"), *options)
    pace = measure_pace(checkpoint, vocabulary.encode(_PROMPT), steps, rounds)
    is_fair = pace.numpy_cores > 0.9 * min(workers.count(), 2)
    return is_fair and pace.ours <= pace.numpy and pace.first_difference is None and peak < limit, [
        checkpoint.files[0].name,
        f"{1 / pace.ours:.1f}",
        f"{1 / pace.numpy:.1f}",
        f"{pace.numpy_cores:.2f}",
        f"{pace.numpy / pace.ours:.2f}x" if is_fair else "unknown: the machine is busy",
        "the same" if pace.first_difference is None else f"differ from token {pace.first_difference}",
        *(f"{each / _MIB:.0f}" for each in (size, idle, peak, limit)),
    ]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "models", multiple=True, default=[DEFAULT_MODEL], help="As for generate.py. It can repeat.")
@click.option("--tokens", type=click.IntRange(1), default=64, help="How many to decode in a round.")
@click.option("--rounds", type=click.IntRange(1), default=5)
def main(models: tuple[str, ...], tokens: int, rounds: int) -> None:
    try:
        results = [measure(model, tokens, rounds) for model in models]
    except Refusal as refusal:
        raise click.ClickException(str(refusal)) from None
    print(f"{tokens} tokens on {workers.processor_name()} with {workers.count()} threads; NumPy {np.__version__}\n")
    speed = ["WarpForth, tokens/s", "NumPy, tokens/s", "its cores busy", "speed-up", "tokens"]
    memory = [f"{each}, MiB" for each in ("file", "interpreter", "peak", "limit")]
    print_table(["file", *speed, *memory], [row for _, row in results])
    sys.exit(not all(is_met for is_met, _ in results))


if __name__ == "__main__":
    main()

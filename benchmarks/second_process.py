"""The time of an op's first call in a new process, with the compile cache empty and then filled."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.harness import Settings, interleaved
from benchmarks.results import Figure, Table, milliseconds

_MOST_ROUNDS = 5
_PROGRAM = """
import sys, time, numpy as np
start = time.perf_counter()
from warpforth import ops
q = np.ones((1, 2, 32, 64), np.float16)
assert (ops.attention(q, q, q, causal=True, device="cpu") == 1).all()
stages = ("frontend.program.checker", "lowering", "backends.cpu.compiler")
print(time.perf_counter() - start, sum(f"warpforth.{stage}" in sys.modules for stage in stages))
"""


def run(settings: Settings) -> Iterator[Table]:
    stages = {}
    with tempfile.TemporaryDirectory() as folder:

        def first_call(cache: str) -> float:
            # An installed package has its bytecode, which a checkout may lack. The round that warms up writes it.
            bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
            environment = {**os.environ, **bytecode, "WARPFORTH_CACHE": cache}
            seconds, stages[cache] = subprocess.check_output([sys.executable, "-c", _PROGRAM], env=environment).split()
            return float(seconds)

        sides = {"off": lambda: first_call("off"), folder: lambda: first_call(folder)}
        times = interleaved(sides, min(settings.rounds, _MOST_ROUNDS))
    row = {
        "uncached, ms": milliseconds(times["off"]),
        "cached, ms": milliseconds(times[folder]),
        "stages loaded when cached": Figure(int(stages[folder]), "{:g}", at_most=0),
    }
    yield Table("Importing `ops` and a first `attention` on the CPU, in a new process", [{"op": "attention", **row}])

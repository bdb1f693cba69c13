"""The CPU back end, with bounds checks on, beside PoCL at its best. Exits with 1 if it is behind."""

import functools
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack

import click

from benchmarks import opencl
from benchmarks.harness import MATMULS, Matmul, interleaved, print_table
from warpforth.runtime.cpu import workers


def measure(name: str, problem: Matmul, peers: Sequence[opencl.Pocl], rounds: int) -> tuple[float, list[object]]:
    kernel, product = problem.kernel(name), problem.poisoned_output()
    cores = []

    def ours() -> float:
        start, busy = time.perf_counter(), time.process_time()
        kernel(problem.a, problem.b, product, len(product), device="cpu", bounds_check=True)
        seconds = time.perf_counter() - start
        cores.append((time.process_time() - busy) / seconds)
        return seconds

    sides = {method: functools.partial(peer.time, name) for method, peer in zip(opencl.METHODS, peers, strict=True)}
    times = interleaved({"ours": ours, **sides}, rounds)
    problem.verify(product)
    best = min(opencl.METHODS, key=times.__getitem__)
    ratio = times[best] / times["ours"]
    busy = sorted(cores)[len(cores) // 2]
    return ratio, [
        name,
        f"{times['ours'] * 1e3:.1f}",
        f"{busy:.2f}",
        f"{times[best] * 1e3:.1f} ({best})",
        f"{ratio:.1f}x",
    ]


@click.command(help=__doc__)
@click.option("--size", default=512, show_default=True)
@click.option("--rounds", default=15, show_default=True)
def main(size: int, rounds: int) -> None:
    problem = Matmul.of_size(size)
    with ExitStack() as stack:
        peers = [stack.enter_context(opencl.pocl(method, size)) for method in opencl.METHODS]
        results = [measure(name, problem, peers, rounds) for name in MATMULS]
    print(f"f64 matmul, {size}^3, on {workers.processor_name()} with {workers.count()} threads; {peers[0].version}\n")
    print_table(["kernel", "WarpForth, ms", "cores busy", "PoCL, ms", "speed-up"], [row for _, row in results])
    sys.exit(any(ratio < 1 for ratio, _ in results))


if __name__ == "__main__":
    main()

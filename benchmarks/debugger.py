"""Tracing one thread of the 512³ matmul beside a plain run, and the debug adapter's time for a step."""

import functools
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from unittest import mock

from benchmarks.harness import EXAMPLES, Settings, interleaved, seconds_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WrongResult
from tests.dap.client import Client
from warpforth.cli.data.set_option import SetOption
from warpforth.cli.files import analyse_file
from warpforth.debugger.lines import finished_lines
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime.devices.cpu import workers

_MATMUL = str(EXAMPLES / "matmul.forth")
_MOST_SLOWDOWN, _MOST_EXTRA_MIB, _MOST_STEP_MILLISECONDS = 3, 100, 50
_STEPS, _MOST_ROUNDS_OF_STEPS = 40, 5


def run(settings: Settings) -> Iterator[Table]:
    size = 32 if settings.is_small else 512
    # First, because a child starts with its parent's peak.
    yield Table("Peak memory of a whole command, with compiling", list(_memory_rows(size)))
    title = f"Tracing one thread of the {size}³ matmul, on {workers.processor_name()}"
    yield Table(title, list(_time_rows(size, settings.rounds, None if settings.is_small else _MOST_SLOWDOWN)))
    title = f"{_STEPS} steps each way through `warpforth dap`, each with the calls and the stack that it shows"
    yield Table(title, list(_step_rows(min(settings.rounds, _MOST_ROUNDS_OF_STEPS))))


def _memory_rows(size: int) -> Iterator[dict[str, Cell]]:
    plain = _peak_mib(size, "run", "--device", "cpu")
    for options in ("--thread", str(size * size - 1)), ("--writer", f"C[{size - 1},{size - 1}]"):
        traced = _peak_mib(size, "trace", *options)
        yield {
            "command": f"trace {' '.join(options)}",
            "MiB": Figure(traced, "{:.0f}"),
            "more than `run`, MiB": Figure(traced - plain, "{:.0f}", at_most=_MOST_EXTRA_MIB),
        }


def _peak_mib(size: int, command: str, *options: str) -> float:
    arguments = [sys.executable, "-m", "warpforth", command, _MATMUL, "--set", f"N={size}", *options]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=os.environ | {"WARPFORTH_CACHE": "off"}) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise WrongResult(f"`warpforth {command}` failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _time_rows(size: int, rounds: int, most: float | None) -> Iterator[dict[str, Cell]]:
    """A traced run has one worker, and runs every block before the thread's own. So the last thread is the worst."""
    workload = Workload.prepare(analyse_file(_MATMUL), [SetOption(f"N={size}")])
    kernel, expected = TracedKernel(workload), workload.args["A"] @ workload.args["B"]
    launch = functools.partial(workload.launch, LaunchOptions(device="cpu"))

    def read_lines(thread: int, element: float) -> None:
        with kernel.trace(thread) as steps:
            stack = list(finished_lines(kernel.points, steps))[-4].stack
        if not math.isclose(stack[0].number or 0, element):
            raise WrongResult(f"the trace of thread {thread} ends with {stack[0].text}, and not {element}")

    def record(thread: int) -> None:
        with kernel.trace(thread) as steps:
            steps.ending()

    def plain_on(threads: int) -> float:
        with mock.patch.dict(os.environ, {workers.VARIABLE: str(threads)}):
            return seconds_of(launch)

    # No more than two, so that the target does not grow harder with the machine.
    threads = min(workers.count(), 2)
    for name, thread, element in ("first", 0, expected[0, 0]), ("last", kernel.threads - 1, expected[-1, -1]):
        sides = {
            "plain": functools.partial(plain_on, threads),
            "one worker": functools.partial(plain_on, 1),
            "recorded": functools.partial(seconds_of, functools.partial(record, thread)),
            "read": functools.partial(seconds_of, functools.partial(read_lines, thread, element)),
        }
        times = interleaved(sides, rounds)
        for side, plain, work in (
            ("recorded", "plain", "every step recorded"),
            ("read", "one worker", "every line read"),
        ):
            yield {
                "thread": f"{name}, {work}",
                "traced, ms": milliseconds(times[side]),
                "plain, ms": milliseconds(times[plain]),
                "its workers": threads if plain == "plain" else 1,
                "slow-down": Figure(times[side] / times[plain], at_most=most),
            }


def _step_rows(rounds: int) -> Iterator[dict[str, Cell]]:
    with Client() as client:  # type: ignore[no-untyped-call]
        client.start(_MATMUL, thread=512 * 512 - 1, stopOnEntry=True)
        entry = client.top()

        def step(request: str, granularity: str) -> None:
            client.move(request, granularity=granularity)
            client.scope("Stack")

        for unit, granularity, forward in ("line", "line", "next"), ("word", "instruction", "stepIn"):
            times: dict[str, list[list[float]]] = {forward: [], "stepBack": []}
            for _ in range(rounds):
                for request, each_round in times.items():
                    each_round.append(
                        [seconds_of(functools.partial(step, request, granularity)) for _ in range(_STEPS)]
                    )
                if any(client.top()[key] != entry[key] for key in ("line", "column")):
                    raise WrongResult("stepping back does not return to the start")
            for request, each_round in times.items():
                steps = [statistics.median(each) for each in zip(*each_round, strict=True)]
                yield {
                    "step": f"{request}, by {unit}",
                    "median, ms": milliseconds(statistics.median(steps)),
                    "slowest, ms": Figure(max(steps) * 1e3, "{:.1f}", at_most=_MOST_STEP_MILLISECONDS),
                }

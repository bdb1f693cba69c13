"""Traces of random programs agree with the reference evaluator at every line, and change no result.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import math
import random

import numpy as np
import pytest

from tests.kernels.test_random_programs import SEARCH, SEEDS, contents
from tests.oracle.cells import from_float, to_float
from tests.oracle.evaluator import evaluate
from tests.oracle.generator import Program, generate
from tests.oracle.thread import UNSPECIFIED
from tests.support import directives
from warpforth.backends.cpu.processor import host
from warpforth.debugger.lines import finished_lines
from warpforth.debugger.replays import Replay
from warpforth.debugger.steps import Kind, Outcome
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime.kernel import kernel_of


def seeds(one_in):
    return pytest.mark.parametrize("seed", SEEDS if SEARCH else SEEDS[3::one_in])


def workload_of(program, *, fma):
    analysis = analyse(program.source).leniently()
    return Workload(analysis=analysis, kernel=kernel_of(analysis, fma=fma), args=program.args)


def agrees(value, cell, addresses):
    if cell is UNSPECIFIED:
        return True
    if value.kind is Kind.FLOAT:
        return from_float(value.number) == cell or (math.isnan(value.number) and math.isnan(to_float(cell)))
    if value.kind is Kind.ADDRESS:
        return addresses[value.array.upper()] + value.number == cell
    # An address that has been through memory is an integer, and the reference's arrays lie elsewhere.
    is_address = any(0 <= cell - start < 2**20 for start in addresses.values())
    return value.number == cell or (is_address and (value.number - cell) % 8 == 0)


def assert_same_lines(kernel, number, reference, source):
    # The reference runs a `CONSTANT`'s code, which the compiler does not.
    texts = ["", *source.split("\n")]
    expected = [each for each in reference.lines if " CONSTANT " not in texts[each[0]]]
    addresses = reference.memory.addresses()
    with kernel.trace(number) as trace:
        # It has no lines for the standard library's words, or for hooks.
        own = (each for each in finished_lines(kernel.points, trace) if each.line.file == "<source>")
        found = [each for each in own if not texts[each.line.number].startswith("\\!")]
        assert trace.ending().outcome is Outcome.FINISHED
    assert [each.line.number for each in found] == [line for line, _, _ in expected]
    for traced, (line, stack, named) in zip(found, expected, strict=True):
        pairs = [*zip(traced.stack, stack, strict=True), *((v, named[n.upper()]) for n, v in traced.locals.items())]
        assert [pair for pair in pairs if not agrees(*pair, addresses)] == [], f"thread {number}, line {line}"


@pytest.mark.sampled(one_in=7)
@seeds(one_in=5)
def test_the_stack_and_the_locals_after_every_line_are_the_references(seed):
    program, own = generate(seed), generate(seed)
    threads = evaluate(own.source, own.args, own.grid, own.block, keeps_lines=True, max_steps=20_000_000)
    options = LaunchOptions(schedule_seed=seed if seed % 3 == 0 else None)
    kernel = TracedKernel(workload_of(program, fma=False), options)
    for number in {0, len(threads) - 1, *random.Random(seed).choices(range(len(threads)), k=2)}:
        assert_same_lines(kernel, number, threads[number], program.source)
    assert traced_results(kernel, number) == contents(own.args)


def traced_results(kernel, thread):
    """The arrays after a whole launch in which a thread's warp is recorded."""
    replay = Replay(kernel.launch)
    replay.start(thread)
    while not replay.run.has_ended:
        replay.advance()
    assert replay.run.fault is None and replay.state.steps[replay.state.pausing_lane]
    replay.close()
    return contents(replay.args)


def plain_results(workload, schedule_seed=None):
    own = workload.copy()
    own.launch(LaunchOptions(device="cpu", schedule_seed=schedule_seed))
    return contents(own.args)


@pytest.mark.sweep
@seeds(one_in=12)
def test_tracing_changes_no_result(seed):
    workload, schedule_seed = workload_of(generate(seed), fma=True), seed if seed % 4 == 0 else None
    kernel = TracedKernel(workload, LaunchOptions(schedule_seed=schedule_seed))
    assert traced_results(kernel, random.Random(seed).randrange(kernel.threads)) == plain_results(
        workload, schedule_seed
    )


def float_program(seed):
    """Sums of products, which pass through locals, a variable, branches and loops, and have uses that are dropped.

    Its warps add to one total by an atomic, so that its result depends on their order too.
    """
    rng = random.Random(seed)

    def expression(depth):
        if depth == 0:
            return rng.choice(["a", "b", "c", "kept F@", "0.3"])
        left, right = expression(depth - 1), expression(rng.randrange(depth))
        after = rng.choice(["", "", "", "FNEGATE", "DUP FABS DROP", "DUP TO unread", "DUP TO c", "DUP kept F!", "FSIN"])
        return f"{left} {right} {'F*' if depth % 2 else rng.choice(['F+', 'F-'])} {after}"

    def statement():
        code = (
            f"{expression(rng.choice([2, 3, 4]))} {rng.choice(['a F+ FSIN TO a', 'b F+ FSIN TO b', 'FSIN kept F+!'])}"
        )
        return rng.choice(["{}", "a b F< IF {} THEN", "2 0 DO {} LOOP", "2 0 UNROLL DO {} LOOP"]).format(code)

    precision, block = rng.choice(["f32", "f64"]), rng.choice([1, 5, 40, 64])
    arrays = [f"param {name} {precision}[{length}]" for name, length in (("X", 2 * block), ("TOTAL", 1))]
    header = directives("kernel floats", f"precision {precision}", *arrays, "grid 2", f"block {block}")
    lines = ["FVARIABLE kept", "GLOBAL-ID X[]@ DUP FCOS 0.7 0.0 { a b c unread }", *(statement() for _ in range(4))]
    lines += ["a b F* c F- kept F@ F+ FSIN  GLOBAL-ID X[]@ DUP F* 2.0 F- F+", "DUP GLOBAL-ID X[]!  TOTAL ATOMIC+ DROP"]
    dtype = np.float32 if precision == "f32" else np.float64
    args = {"X": np.random.default_rng(seed).uniform(1, 2, 2 * block).astype(dtype), "TOTAL": np.zeros(1, dtype)}
    return Program(header + "\n".join(lines), args, (2, 1, 1), (block, 1, 1))


@pytest.mark.sampled(one_in=5)
@seeds(one_in=7)
def test_tracing_changes_no_fusing_and_no_order(seed, monkeypatch):
    monkeypatch.setenv("WARPFORTH_THREADS", "1")
    program, schedule_seed = float_program(seed), seed if seed % 4 == 0 else None
    workload = workload_of(program, fma=True)
    kernel, expected = (
        TracedKernel(workload, LaunchOptions(schedule_seed=schedule_seed)),
        plain_results(workload, schedule_seed),
    )
    thread = random.Random(seed).randrange(kernel.threads)
    assert traced_results(kernel, thread) == expected
    with kernel.trace(thread) as trace:
        (shown,) = list(finished_lines(kernel.points, trace))[-2].stack
    assert contents({"X": np.array(shown.number, program.args["X"].dtype)})["X"] == [expected["X"][thread]]
    if host().has_fma and kernel.threads > 32:  # or else too few results are sure to show it
        assert plain_results(workload_of(program, fma=False), schedule_seed)["X"] != expected["X"]

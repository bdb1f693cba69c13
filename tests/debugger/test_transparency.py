"""Probes change nothing: not the graph around them, nor a result, nor a fault, nor the order of a seeded run."""

import numpy as np
import pytest

from tests.debugger.tracing import stacks_at, steps_at, traced, workload_of
from tests.support import ROOT
from warpforth import lowering
from warpforth.backends.cpu.analysis import flattening
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import LaunchOptions
from warpforth.ir.printer import format_function
from warpforth.ir.probes import probes_hidden
from warpforth.lowering import lower, lower_with_probes

KERNELS = [
    *(f"examples/{name}" for name in ("mandelbrot", "sha256", "hash-table", "single-pass-scan", "flowkit/lorenz")),
    *(f"warpforth/ops/{name}" for name in ("gemm/matmul-tiles", "sorting/radix-pass", "normalization/norm")),
]


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("name", KERNELS)
def test_without_its_probes_the_graph_is_the_untraced_one(name):
    path = ROOT / f"{name}.forth"
    analysis = analyse(path.read_text(), str(path))
    probed, untraced = lower_with_probes(analysis)[0], format_function(lower(analysis))
    with probes_hidden(probed.body):
        assert format_function(probed) == untraced
    assert format_function(probed) != untraced


TICKETS = "1 0 NEXT[] ATOMIC+ DUP GLOBAL-ID Y[]!  NEGATE DROP"
ORDERED = {
    "tickets": f"8 0 UNROLL DO  1 1 NEXT[] ATOMIC+ DROP  LOOP  {TICKETS}",
    "lock": f"BEGIN 0 1 1 NEXT[] ATOMIC-CAS 0= UNTIL  {TICKETS}  0 1 NEXT[] ATOMIC!",
    "lock and barrier": "BEGIN 0 1 1 NEXT[] ATOMIC-CAS 0= UNTIL  1 0 NEXT[] ATOMIC+  0 1 NEXT[] ATOMIC!  BARRIER "
    "DUP GLOBAL-ID Y[]!  NEGATE DROP",
    "unused atomic": f"BEGIN  1 1 NEXT[] ATOMIC+ DROP  1 NEXT[]@ 50 > UNTIL  {TICKETS}",
}


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", ORDERED)
def test_a_seeded_run_makes_the_same_choices(name, seed):
    workload = workload_of("param NEXT i64[2] | param Y i64[256] | grid 4 | block 64", ORDERED[name])
    options = LaunchOptions(schedule_seed=seed)
    kernel = TracedKernel(workload, options)
    workload.launch(options)
    tickets = workload.args["Y"].tolist()
    assert tickets != sorted(tickets) and sorted(tickets) == list(range(256))
    assert kernel.finish().arrays["Y"].tolist() == tickets
    for thread in (5, 100, 255):
        assert stacks_at(kernel, thread, "NEGATE") == [str(tickets[thread])]


def test_a_probed_product_still_fuses_and_is_shown_rounded():
    x = 1 + 2.0**-30
    workload = workload_of(
        "param X f64[2] | grid 1 | block 1",
        "FVARIABLE V  0 X[]@ FDUP F* V F!  V F@ 1 X[]@ F+  0 X[]!",
        {"X": np.array([x, -x * x])},
    )
    kernel = TracedKernel(workload)
    workload.launch(LaunchOptions(device="cpu"))
    assert steps_at(kernel, 0, "F+")[0].stack[0].number == x * x
    assert steps_at(kernel, 0, "X[]!")[0].stack[0].number == workload.args["X"][0]


def test_an_address_that_only_a_probe_needs_cannot_fault():
    kernel = traced(
        "record POINT x f32 y f32 | record FACE corners POINT[3] | param F FACE[4] | grid 1 | block 32",
        "0 F[] FACE.corners TID-X []+ POINT.y DROP",
    )
    assert stacks_at(kernel, 2, "DROP") == ["F[0].corners[2].y"]


@pytest.mark.sweep
def test_a_large_kernel_keeps_its_narrow_warps():
    workload = workload_of(
        "param X f64[64] | grid 2 | block 32",
        ": step GLOBAL-ID X[]@ F+ FSIN ;\n: ten" + " step" * 10 + " ;\n0.5" + " ten" * 20 + " GLOBAL-ID X[]!",
        {"X": np.linspace(0, 1, 64)},
    )
    kernel = TracedKernel(workload)
    workload.launch(LaunchOptions(device="cpu"))
    with kernel.trace(42) as trace:
        assert trace.warp == range(40, 44)
    assert steps_at(kernel, 42, "X[]!")[0].stack[0].number == workload.args["X"][42]


@pytest.mark.sweep
def test_the_sanitizers_order_is_kept():
    workload = workload_of("param NEXT i64[2] | param Y i64[256] | grid 4 | block 64", ORDERED["lock"])
    options = LaunchOptions(schedule_seed=7, sanitize=True)
    kernel = TracedKernel(workload, options)
    workload.launch(options)
    assert stacks_at(kernel, 100, "NEGATE") == [str(workload.args["Y"][100])]
    assert np.array_equal(kernel.finish().arrays["Y"], workload.args["Y"])


def test_unoptimised_probes_from_the_compile_cache_give_the_same_bits(monkeypatch):
    monkeypatch.setattr(flattening, "_MAX_PROBES_TO_OPTIMISE", 0)
    workload = workload_of(
        "precision f32 | param X f32[64] | grid 2 | block 32",
        ": f FDUP FEXP F* 0.3 FSIN F+ ;  GLOBAL-ID X[]@  3 0 UNROLL DO f LOOP  GLOBAL-ID X[]!",
        {"X": np.linspace(-1, 0.5, 64, dtype=np.float32)},
    )
    TracedKernel(workload).compile()
    monkeypatch.delattr(lowering, "lower_with_probes")
    kernel = TracedKernel(workload)
    workload.launch(LaunchOptions(device="cpu"))
    assert steps_at(kernel, 42, "X[]!")[0].stack[0].number == workload.args["X"][42]

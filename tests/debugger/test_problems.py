import threading

import pytest

from tests.support import directives
from warpforth import cancellation
from warpforth.debugger.problems import first_fault, locate, sanitizer_findings
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import LaunchOptions, Workload

OPTIONS = LaunchOptions()


def workload_of(code, *lines):
    return Workload.prepare(analyse(directives("kernel k", *lines) + code))


def problems_of(code, *lines):
    workload = workload_of(code, *lines)
    return [locate(workload, OPTIONS, each) for each in sanitizer_findings(workload, OPTIONS)]


def state(problem, moment):
    """The thread, its word, its loops' indices, and the top of its stack."""
    with problem.kernel.trace(moment.thread) as trace:
        step = trace.step(moment.step)
    indices = [each.number for call in step.calls for each in call.indices]
    return moment.thread, step.point.place.word, indices, step.stack[-1].text if step.stack else None


def test_a_fault_is_at_its_word_in_its_thread():
    workload = workload_of("4 0 DO  GLOBAL-ID I 10 * + X[]@ DROP  LOOP", "param X i64[70]", "grid 2", "block 32")
    problem = first_fault(TracedKernel(workload))
    assert (problem.code, problem.other) == ("out-of-bounds", None)
    assert state(problem, problem.at) == (60, "X[]@", [1], "70")
    assert first_fault(TracedKernel(workload, LaunchOptions(grid=(1, 1, 1)))) is None


def test_a_race_is_placed_in_the_iteration_that_has_it():
    code = """
        5 0 DO
          I TID-X S[]!  BARRIER
          TID-X 32 = IF 0 S[]@ 0 OUT[]! THEN
          I 2 <> IF BARRIER THEN
        LOOP"""
    (problem,) = problems_of(code, "param OUT i64[1]", "shared S i64[64]", "block 64")
    assert problem.code == "data-race"
    assert {state(problem, each)[:2] + tuple(state(problem, each)[2]) for each in (problem.at, problem.other)} == {
        (0, "S[]!", 3),
        (32, "S[]@", 2),
    }


def test_a_race_between_blocks_on_a_field_of_a_strided_array():
    code = """
        3 0 DO
          BID-X IF  I 1 P[] POINT.y []!  ELSE  I 1 P[] I 1 = IF POINT.y []! ELSE POINT.x []! THEN  THEN
        LOOP"""
    (problem,) = problems_of(code, "record POINT x i32 y i32", "param P POINT[2] strided", "grid 2")
    found = sorted(state(problem, each) for each in (problem.at, problem.other))
    assert found == [(0, "[]!", [1], "P[1].y"), (1, "[]!", [0], "P[1].y")]


def test_findings_in_several_blocks_are_each_placed():
    code = "BID-X 0= IF  BID-X 9 + N + X[]@  ELSE  1 0 S[]!  0  2 0 DO I S[]@ + LOOP  THEN  BID-X X[]!"
    fault, read = problems_of(code, "param X i64[2]", "param N i64", "shared S i64[2]", "grid 2")
    assert (fault.code, state(fault, fault.at)) == ("out-of-bounds", (0, "X[]@", [], "9"))
    assert (read.code, state(read, read.at), read.other) == ("uninitialized-read", (1, "S[]@", [1], "1"), None)


@pytest.mark.sweep
def test_a_race_that_needs_a_seed_is_placed_under_that_seed():
    # In order, the first warp takes the first ticket, and nothing races.
    code = "LANE 0= IF  1 TICKETS ATOMIC+ WARP-ID <> IF  WARP-ID 0 X[]!  THEN THEN"
    workload = workload_of(code, "param TICKETS i64[1]", "param X i64[1]", "block 256")
    findings = (sanitizer_findings(workload, LaunchOptions(schedule_seed=seed)) for seed in range(1, 9))
    finding = next(each[0] for each in findings if each)
    problem = locate(workload, OPTIONS, finding)
    assert [state(problem, each)[:2] for each in (problem.at, problem.other)] == [
        (each.thread[0], "X[]!") for each in (finding, finding.other)
    ]


def test_the_sanitizer_can_be_cancelled_in_an_endless_loop(monkeypatch):
    workload = workload_of("1 . 0 BEGIN 1+ DUP N = UNTIL DROP", "param N i64")
    is_cancelled = threading.Event()
    monkeypatch.setattr("warpforth.runtime.devices.cpu.printer.Printer.record", lambda *_: is_cancelled.set())
    token = cancellation.signal.set(is_cancelled)
    with pytest.raises(cancellation.CancelledError):
        sanitizer_findings(workload, OPTIONS)
    cancellation.signal.reset(token)

"""Moving through a trace: windows, searches, memory, endings, watched elements, and runs that never end."""

import gc
import itertools
import threading

import numpy as np
import pytest

from tests.debugger.tracing import points_at, texts, traced
from warpforth import cancellation
from warpforth.debugger import replays, watching
from warpforth.debugger.steps import Outcome
from warpforth.errors import ArgumentError, KernelFault


@pytest.fixture
def runs(monkeypatch):
    """Makes the windows tiny, and lists the runs that start."""
    started, start = [], replays.Replay.start
    monkeypatch.setattr(replays, "WINDOW_ENTRIES", 50)
    monkeypatch.setattr(replays, "WINDOW_ROWS", 23)
    monkeypatch.setattr(replays.Replay, "start", lambda *args, **named: started.append(start(*args, **named)))
    return started


def kernel_threads():
    return [each for each in threading.enumerate() if each.name == "warpforth-tracer"]


def cancelled(call, polls=5):
    class AfterSomePolls(threading.Event):
        left = polls

        def is_set(self):
            self.left -= 1
            return self.left < 0

    token = cancellation.signal.set(AfterSomePolls())
    try:
        with pytest.raises(cancellation.CancelledError):
            call()
    finally:
        cancellation.signal.reset(token)


def summing_loop():
    return traced(
        "param Y i64[64] | grid 2 | block 32",
        "GLOBAL-ID 3 * { kept }  0  200 0 DO  I +  I 150 = IF I . THEN  1 GLOBAL-ID Y[] +!  LOOP  kept 2DROP",
    )


def test_steps_are_the_same_in_any_order_and_going_forward_needs_one_run(runs):
    kernel = summing_loop()
    with kernel.trace(37) as trace:
        steps = list(itertools.takewhile(bool, map(trace.step, itertools.count())))
        assert len(runs) == 1
        sums = [step.stack[0].number for step in steps if step.point.place.word == "LOOP"]
        assert sums == np.cumsum(np.arange(200)).tolist()
        assert steps[-1].locals["kept"].number == 111
        for number in np.random.default_rng(0).integers(len(steps), size=12).tolist():
            assert trace.step(number) == steps[number]
        assert len(runs) > 2


def test_a_search_loads_only_the_windows_that_have_its_points(runs):
    kernel = summing_loop()
    with kernel.trace(37) as trace:
        last, printing = trace.ending().steps - 1, points_at(kernel, ".")
        assert trace.find(set(), last, backward=True) is None
        assert len(runs) == 1
        found = trace.find(printing, 10**9, backward=True)
        assert len(runs) == 2 and texts(trace.step(found).stack) == [str(150 * 151 // 2), "150"]
        assert [trace.find(printing, start) for start in (0, found, found + 1)] == [found, found, None]
        assert trace.find(printing, found - 1, backward=True) is None
        assert [len(trace.printed(each).splitlines()) for each in (0, found, found + 1, last)] == [32, 32, 64, 64]
        assert trace.point_numbers(found)[0] in printing and not len(trace.point_numbers(last + 1))


def test_memory_is_as_it_was_at_a_step():
    y = np.arange(80)
    kernel = traced(
        "param Y i64[80] | scratch T i32[2] zeroed | shared S i64[40] | private ALIKE f32[3] | private OWN u8[5] "
        "| grid 2 | block 40",
        """
        GLOBAL-ID TID-X S[]!  GLOBAL-ID S>F 1 ALIKE[]!  GLOBAL-ID TID-X 5 MOD OWN[]!  1 0 T[] ATOMIC+ DROP
        BARRIER  100 GLOBAL-ID Y[] +!
        """,
        {"Y": y},
    )
    with kernel.trace(77) as trace:
        store = trace.find(points_at(kernel, "+!"), 0)
        for number, added in ((store + 1, 80), (store, 72), (0, 40), (store, 72)):
            assert np.array_equal(trace.memory(number, "Y"), np.arange(80) + 100 * (np.arange(80) < added))
        assert trace.memory(store, "S").tolist() == list(range(40, 80))
        assert trace.memory(store, "T").tolist() == [80, 0]
        assert trace.memory(store, "ALIKE").tolist() == [0, 77, 0]
        assert trace.memory(store, "OWN").tolist() == [0, 0, 77, 0, 0]
        with pytest.raises(ArgumentError, match="no array `Z`"):
            trace.memory(0, "Z")
        with pytest.raises(ArgumentError, match="no step 999"):
            trace.memory(999, "Y")
    assert np.array_equal(y, np.arange(80))
    assert not kernel_threads()


@pytest.mark.parametrize("sanitize", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_endings(sanitize):
    kernel = traced("param Y i64[96] | grid 3 | block 32", "9 GLOBAL-ID 40 - /  GLOBAL-ID Y[]!", sanitize=sanitize)
    endings = {}
    for thread in (0, 40, 41, 70):
        with kernel.trace(thread) as trace:
            ending = trace.ending()
            endings[thread] = ending.outcome, ending.steps, ending.faulting_thread
            if thread == 40:
                assert (trace.point(4).place.word, ending.fault.code) == ("/", "division-by-zero")
    assert endings == {
        0: (Outcome.FINISHED, 8, None),
        40: (Outcome.FAULTED, 5, 40),
        41: (Outcome.STOPPED, 5, 40),
        70: (Outcome.FINISHED, 8, None) if sanitize else (Outcome.STOPPED, 0, 40),
    }
    assert kernel.finish().fault.block == (1, 0, 0)
    with pytest.raises(KernelFault, match="by zero"):
        list(kernel.accesses(kernel.watchable("Y[0]")))


def test_threads_are_numbered_through_the_block_and_then_the_grid():
    kernel = traced("grid 2 3 | block 4 2 2", "TID-X DROP")
    assert kernel.thread_at((1, 2, 0), (3, 0, 1)) == 5 * 16 + 11
    assert kernel.position_of(5 * 16 + 11) == ((1, 2, 0), (3, 0, 1))
    for thread in (-1, 96):
        with pytest.raises(ArgumentError, match=f"no thread {thread}: the launch has 6 blocks of 16 threads"):
            kernel.trace(thread)


def test_accesses_to_an_element():
    kernel = traced(
        "precision f32 | record P a i32 b f32 | param Y P[2] | param N i32[1] | shared S f16[4] | grid 2 | block 3",
        """
        GLOBAL-ID 1+ 0 N[] ATOMIC+ DROP  GLOBAL-ID S>F 2 S[]!  2 S[]@ FDROP
        TID-X 1 = IF  7 1 Y[] P.a []!  0.5 1 Y[] P.b []!  THEN
        """,
    )
    added = list(kernel.accesses(kernel.watchable("N[0]")))
    assert [(each.thread, each.value, each.is_atomic) for each in added] == [
        (n, sum(range(n + 2)), True) for n in range(6)
    ]
    shared = [
        (each.thread, each.writes, each.value)
        for each in kernel.accesses(kernel.watchable("S[2]"), block=1, loads=True)
    ]
    assert sorted(shared[:3]) == [(n, True, n) for n in (3, 4, 5)]
    assert shared[3:] == [(n, False, shared[2][0]) for n in (3, 4, 5)]
    assert [each.thread for each in kernel.accesses(kernel.watchable("Y[1]"))] == [1, 1, 4, 4]
    assert not list(kernel.accesses(kernel.watchable("Y[0]")))
    with kernel.trace(4) as trace:
        (access,) = trace.accesses(kernel.watchable("Y[1].b"))
        assert access.value.tolist() == (7, 0.5)
        assert texts(trace.step(access.step).stack) == ["0.5", "Y[1].b"]
        assert trace.point(access.step).places == access.places


def test_an_endless_loop_in_any_thread_can_be_cancelled_and_closed():
    kernel = traced("grid 2 | block 64", "TID-X 35 = IF 0 BEGIN 1+ AGAIN THEN  BARRIER  1 DROP")
    looping, waiting, later = map(kernel.trace, (35, 0, 64))
    for trace in (looping, waiting, later):
        cancelled(trace.ending)
    assert kernel.last_running == 35
    assert later.recorded == 0
    assert waiting.point(waiting.recorded - 1).place.word == "BARRIER"
    known = looping.recorded
    cancelled(lambda: looping.find(points_at(kernel, "BARRIER"), 0), polls=20)
    assert looping.recorded > known > 1000
    assert looping.step(1006).stack[0].number == 500
    cancelled(kernel.finish)
    for each in (looping, waiting, kernel):
        each.close()
    assert len(kernel_threads()) == 1
    del trace, later  # one that is dropped ends its run too
    gc.collect()
    assert not kernel_threads()


def test_a_run_that_is_closed_reports_no_more_accesses(monkeypatch):
    noted, note = [], watching._Watcher.note
    monkeypatch.setattr(watching._Watcher, "note", lambda *args: noted.append(args) or note(*args))
    kernel = traced("param OUT i64[1]", "0 BEGIN 1+ DUP 0 OUT[]! AGAIN")
    accesses = kernel.accesses(kernel.watchable("OUT[0]"))
    assert next(accesses).value == 1
    before = len(noted)
    accesses.close()
    assert len(noted) == before
    assert not kernel_threads()


def test_a_view_of_memory_is_no_copy_and_a_copy_outlasts_it():
    array = np.zeros(4, np.int64)
    kernel = traced(f"param X i64[{array.size}]", "3 0 DO I 1+ I X[]! LOOP", {"X": array})
    with kernel.trace(0) as trace:
        last = trace.ending().steps - 1
        first, second = trace.view(last, "X"), trace.view(last, "X")
        assert np.shares_memory(first, second)
        assert first.tolist() == [1, 2, 3, 0]
        kept = trace.memory(last, "X")
        assert not trace.view(0, "X").any()
        assert kept.tolist() == [1, 2, 3, 0]
    assert not array.any()


def test_scratch_that_is_not_zeroed_does_not_pass_for_zeros():
    kernel = traced("scratch A i64[2] | scratch Z i64[2] zeroed", "1 A[]@ 1 Z[]@  5 1 A[]!  6 1 Z[]!")
    with kernel.trace(0) as trace:
        last = trace.ending().steps - 1
        assert texts(trace.step(last).stack) == ["-1", "0"]
        for step, contents in [(last, [[-1, 5], [0, 6]]), (0, [[-1, -1], [0, 0]])]:
            assert [trace.memory(step, name).tolist() for name in "AZ"] == contents

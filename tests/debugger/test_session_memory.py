"""How many copies of the arrays a session holds."""

import tracemalloc
from unittest.mock import Mock

import pytest

from tests.debugger.tracing import workload_of
from warpforth.debugger.session import Session, Settings
from warpforth.garbage_collection import paused_collector
from warpforth.harness.workload import LaunchOptions

SIZE = 3 * 2**20 + 8  # in bytes, and of nothing else


def copies():
    return sum(each.size == SIZE for each in tracemalloc.take_snapshot().traces)


@pytest.mark.sweep
def test_a_session_copies_an_array_only_for_each_run_that_is_open():
    workload = workload_of(f"param X i64[{SIZE // 8}] | grid 2 | block 1", "1 GLOBAL-ID X[]!")
    settings = Settings(stops_on_entry=True, stops_at_end=True)
    with paused_collector():
        tracemalloc.start()
        try:
            session, counts = Session(workload, LaunchOptions(), settings, Mock()), []
            for move in (session.start, lambda: session.switch(1), lambda: session.proceed(session.stop.at)):
                session.arrive(stop := move().run())
                session.threads.trace(stop.at.thread).view(stop.at.step, "X")
                counts.append(copies())
            session.close()
            session = None
            counts.append(copies())
        finally:
            tracemalloc.stop()
    assert counts == [2, 3, 3, 0]  # one for each thread's trace, and one for the memory that is shown
    assert not workload.args["X"].any()

"""The thread pool, whose threads wait in generated code between launches."""

import threading
import time

import numpy as np
import pytest

import warpforth as wf
from tests.support import python

COUNT = "\\! kernel count\n\\! param SEEN i64[N]\n\\! param N i64\n\\! grid N\n\\! block 32\n" + (
    "N 50 MIN 0 DO  1 BID-X CELLS SEEN + ATOMIC+ DROP LOOP"
)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_each_block_runs_once_whether_the_pools_threads_are_awake_or_asleep(threads):
    done = python(
        f"""
import random, time, numpy as np, warpforth as wf
kernel, chance = wf.compile({COUNT!r}), random.Random(1)
for _ in range(600):
    seen = np.zeros(chance.choice([1, 2, 3, 40, 200]), np.int64)
    kernel(SEEN=seen)
    assert (seen == 32 * min(len(seen), 50)).all()
    time.sleep(chance.choice([0, 0, 0.0002, 0.0005]))
""",
        WARPFORTH_THREADS=str(threads),
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_python_goes_on_and_may_launch_while_another_threads_kernel_runs():
    waiting = wf.compile("\\! kernel wait\n\\! param FLAG i64[2]\n1 FLAG CELL+ !  BEGIN 0 FLAG ATOMIC+ UNTIL")
    flag, seen = np.zeros(2, np.int64), np.zeros(3, np.int64)
    thread = threading.Thread(target=lambda: waiting(flag, timeout=30))
    thread.start()
    while thread.is_alive() and not flag[1]:
        time.sleep(0.001)
    wf.compile(COUNT)(SEEN=seen)
    assert (thread.is_alive(), seen.tolist()) == (True, [96] * 3)
    flag[0] = 1
    thread.join()


def test_the_process_ends_while_a_daemon_thread_is_in_a_kernel():
    done = python("""
import threading, time, numpy as np, warpforth as wf
kernel = wf.compile("\\\\! kernel spin\\n\\\\! param FLAG i64[1]\\n1 FLAG ATOMIC+ DROP BEGIN 0 UNTIL")
flag = np.zeros(1, np.int64)
threading.Thread(target=lambda: kernel(flag, grid=4), daemon=True).start()
while not flag[0]:
    time.sleep(0.001)
""")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("threads", [2, 7, 70])
def test_every_block_below_a_fault_runs_whichever_workers_take_part(threads, monkeypatch):
    monkeypatch.setenv("WARPFORTH_THREADS", str(threads))
    source = COUNT.replace("\\! grid", "\\! param BAD i64\n\\! grid")
    kernel = wf.compile(source + "  BID-X BAD >= IF  0 N BID-X + SEEN[] !  THEN")
    for first_bad in range(0, 200, 13):
        seen = np.zeros(200, np.int64)
        with pytest.raises(wf.KernelFault, match=rf"block \({first_bad}, 0, 0\)"):
            kernel(SEEN=seen, BAD=first_bad, device="cpu")
        assert (seen[:first_bad] == 32 * 50).all()

"""What the CPU says when a kernel goes wrong."""

import pickle

import numpy as np
import pytest

import warpforth as wf
from tests.support import MIN, python

HEADER = "\\! kernel k\n\\! param A i64[100]\n\\! param B i64[4]\n\\! param N i64\n\\! shared T i64[8]\n"


def fault_of(code, n=0, **options):
    memory = np.zeros(300, np.int64)
    with pytest.raises(wf.KernelFault) as caught:
        wf.compile(HEADER + code).launch([memory[100:200], memory[200:204], n], device="cpu", **options)
    assert not memory[:100].any() and not memory[204:].any()
    return caught.value


@pytest.mark.parametrize(
    ("code", "n", "block", "thread", "array", "index"),
    [
        ("1 N CELLS A + !", 100, 0, 0, "A", 100),
        ("1 N CELLS A + !", -1, 0, 0, "A", -1),
        ("1 GLOBAL-ID CELLS A + !", 0, 2, 20, "A", 100),
        ("1 GLOBAL-ID 3 * CELLS A + !", 0, 0, 34, "A", 102),
        ("1 N GLOBAL-ID - CELLS A + !", 45, 1, 6, "A", -1),
        ("TID-X 37 = IF TID-X DUP * CELLS A + @ DROP THEN", 0, 0, 37, "A", 1369),
        ("TID-X CELLS T + S@ DROP", 0, 0, 8, "T", 8),
        ("1 TID-X 5 = IF B ELSE A THEN TID-X CELLS + !", 0, 0, 5, "B", 5),
        ("N 0 DO 1 I CELLS B + ! LOOP", 9, 0, 0, "B", 4),
        ("1 TID-X CELLS N + A + !", MIN, 0, 0, "A", MIN // 8),
        ("1 B @ TID-X CELLS + !", 0, 0, 0, None, None),
        ("T B ! B @ @ DROP", 0, 0, 0, None, None),
    ],
)
def test_out_of_bounds_names_the_first_thread_the_array_and_the_index(code, n, block, thread, array, index):
    fault = fault_of(code, n, grid=5, block=40)
    assert (fault.code, fault.line, fault.array, fault.index) == ("out-of-bounds", 6, array, index)
    assert (fault.block, fault.thread) == ((block, 0, 0), (thread, 0, 0))


@pytest.mark.parametrize(
    ("code", "n", "fault", "thread", "text"),
    [
        ("N A + @ DROP", 4, "misaligned", 0, "byte 4 of `A`"),
        ("TID-X CELLS N + A + @ DROP", 2, "misaligned", 0, "byte 2 of `A`"),
        ("TID-X N * A + I32@ DROP", 6, "misaligned", 1, "byte 6 of `A`"),
        ("1 0 / DROP", 0, "division-by-zero", 0, "by zero"),
        ("1 TID-X N - MOD DROP", 35, "division-by-zero", 35, "`MOD` divides by zero"),
        ("N -1 / DROP", MIN, "division-by-zero", 0, "-2^63 by -1"),
        ("TID-X 5 < IF BARRIER THEN", 0, "divergent-barrier", 5, "skips this `BARRIER`"),
        ("TID-X 32 < IF BARRIER THEN", 0, "divergent-barrier", 32, "skips"),
        ("TID-X 32 >= IF BARRIER THEN", 0, "divergent-barrier", 0, "skips"),
        ("TID-X 32 < IF BARRIER ELSE BARRIER THEN", 0, "divergent-barrier", 32, "skips"),
        (": f TID-X 7 = IF EXIT THEN BARRIER ; f", 0, "divergent-barrier", 7, "called here"),
    ],
)
def test_other_faults(code, n, fault, thread, text):
    found = fault_of(code, n, block=64)
    assert (found.code, found.line, found.thread) == (fault, 6, (thread, 0, 0))
    assert text in str(found)


def test_idle_threads_cannot_fault():
    data = np.zeros(100, np.int64)
    code = "GLOBAL-ID DUP 0 > OVER 100 < AND IF 1000 OVER / SWAP CELLS A + ! ELSE DROP THEN"
    wf.compile(HEADER + code).launch([data, data[:4], 0], grid=4, block=50)
    assert data.tolist() == [0] + [1000 // n for n in range(1, 100)]


def test_a_fault_gives_coordinates_in_three_dimensions():
    code = "BID-Z 1 = BID-Y 2 = AND TID-Y 3 = AND TID-Z 1 = AND IF 1 N / DROP THEN"
    fault = fault_of(code, grid=(2, 3, 4), block=(5, 4, 3))
    assert (fault.block, fault.thread) == ((0, 2, 1), (0, 3, 1))


@pytest.mark.parametrize(
    ("code", "grid", "line"),
    [
        ("BEGIN N UNTIL", 9, 6),
        ("BEGIN BARRIER N UNTIL", 1, 6),
        ("\n$7FFFFFFFFFFFFFFF 0 DO I TID-X CELLS A + ! LOOP", 1, 7),
        ("1 A !", (2**31 - 1, 65535), 1),
    ],
)
def test_a_timeout_names_the_loop(code, grid, line):
    fault = fault_of(code, grid=grid, block=64, timeout=0.05)
    assert (fault.code, fault.line) == ("timeout", line)


def test_ctrl_c_stops_a_kernel_and_the_next_one_runs():
    done = python(r"""
import os, signal, threading, time, numpy as np, warpforth as wf
kernel = wf.compile("\\! kernel k\n\\! param A i64[1]\n\\! param N i64\nBEGIN A @ 1 + A ! BARRIER N UNTIL")
a = np.zeros(1, np.int64)
kernel(a, 1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    kernel(a, 0)
except KeyboardInterrupt:
    before = int(a[0])
    time.sleep(0.05)
    kernel(a, 1)
    print(a[0] - before)
""")
    assert done.stdout == "1\n", done.stderr


def test_errors_survive_a_trip_to_another_process():
    fault = fault_of("1 N / DROP")
    assert str(pickle.loads(pickle.dumps(fault))) == str(fault)
    with pytest.raises(wf.CompileError) as caught:
        wf.compile(HEADER + "oops")
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics == caught.value.diagnostics

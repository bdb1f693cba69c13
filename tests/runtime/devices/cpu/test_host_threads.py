"""A kernel does not depend on the state of the thread that calls it: its stack, its float mode, or a fork."""

import platform
import sys

import pytest

from tests.support import directives, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and glibc's float environment")

HEAD = directives("kernel k", "param O i64[32]", "param N i64", "block 32")


def succeeds(code, **environment):
    done = python("import threading, numpy as np, warpforth as wf\n" + code, **environment)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_small_stack_can_compile_and_run_kernels_with_large_frames():
    live = "".join(f"TID-X {n} XOR 1 SHFL-XOR {{ v{n} }}\n" for n in range(1500))
    large_frame = f"{HEAD}{live}0 {' '.join(f'v{n} +' for n in range(1500))} TID-X O[]!"
    long_chain = f"{HEAD}N {'DUP N AND IF 1+ THEN ' * 400} TID-X O[]!"
    succeeds(f"""
import concurrent.futures
def run():
    out, kernel = np.zeros(32, np.int64), wf.compile({large_frame!r})
    with wf.record() as recording:
        kernel(out, 0)
    assert out.tolist() == [sum(lane ^ 1 ^ n for n in range(1500)) for lane in range(32)]
    first, out[:] = out.copy(), 0
    recording.replay()
    assert (out == first).all()
    kernel = wf.compile({long_chain!r})
    kernel(out, -1 << 20)
    assert (out == (-1 << 20) + 400).all() and ".entry" in kernel.ptx()
threading.stack_size(256 * 1024)
concurrent.futures.ThreadPoolExecutor().submit(run).result()
assert threading.stack_size() == 256 * 1024
""")


def test_a_child_forked_during_a_compilation_or_a_launch_can_compile_and_run():
    slow = HEAD + "TID-X " + "DUP N * 31 AND O[]@ + " * 30 + "DROP TID-X DUP O[]!"
    waiting = HEAD + "1 O CELL+ !  BEGIN 0 O ATOMIC+ UNTIL"
    succeeds(f"""
import os, signal, sys, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def run_in_a_child():
    if not (child := os.fork()):
        signal.alarm(30)
        kernel(out := np.zeros(32, np.int64), 1, grid=1)
        os._exit(out.tolist() != list(range(32)) or ".entry" not in kernel.ptx())
    assert os.waitpid(child, 0)[1] == 0
def is_in_llvm():
    return any(frame.f_code.co_filename.endswith("ffi.py") for frame in sys._current_frames().values())

for _ in ("while importing", "while compiling"):
    kernel = wf.compile({slow!r})
    (thread := threading.Thread(target=lambda: (kernel(np.zeros(32, np.int64), 1), kernel.llvm()))).start()
    while thread.is_alive() and not is_in_llvm():
        time.sleep(0.001)
    run_in_a_child()
    thread.join()

flag = np.zeros(32, np.int64)
(thread := threading.Thread(target=lambda: wf.compile({waiting!r})(flag, 0, grid=4, timeout=60))).start()
while not flag[1]:
    time.sleep(0.001)
run_in_a_child()
flag[0] = 1
thread.join()
""")


# Where glibc's `fenv_t` has the control register, and that register's bits for each mode.
MODES = {
    "x86_64": (7, {"flush": 0x8000, "denormals are zero": 0x40, "down": 0x2000, "up": 0x4000, "to zero": 0x6000}),
    "aarch64": (0, {"flush": 1 << 24, "up": 1 << 22, "down": 2 << 22, "to zero": 3 << 22}),
}


@pytest.mark.skipif(platform.machine() not in MODES, reason="the test does not know this processor")
def test_the_callers_float_mode_changes_no_result_and_is_kept():
    params = ("param X f32[N,5]", "param N i32", "param SCALAR f32")
    source = directives("kernel k", "precision f32", *params, "grid N", "block 1") + (
        ": at BID-X SWAP X[] ;  100 N MIN 0 DO FENCE LOOP\n"
        "0 at []@ 2.0 F* 0 at []!  1 at []@ 3.0 F/ 1 at []!  2 at []@ 3.0 F/ 2 at []!\n"
        "1.0 3.0 F/ 1e-20 F* 1e-20 F* CONSTANT tiny  tiny 1e-39 F+ 3 at []!  SCALAR 4 at []!"
    )
    slot, modes = MODES[platform.machine()]
    succeeds(
        f"""
import ctypes
system, environment = ctypes.CDLL(None), (ctypes.c_uint32 * 16)()
def mode():
    system.fegetenv(environment)
    return environment[{slot}] & ~0x3F
usual, given = mode(), np.tile(np.float32([1e-39, 1, -1, 0, 2e-39]), (4000, 1))
expected = given * np.float32([2, 1, 1, 1, 1]) / np.float32([1, 3, 3, 1, 1])
expected[:, 3] = np.float32(1) / np.float32(3) * np.float32(1e-20) * np.float32(1e-20) + np.float32(1e-39)
for bits in (*{list(modes.values())}, 0):
    environment[{slot}] = usual | bits
    system.fesetenv(environment)
    wf.compile({source!r})((x := given.copy()), SCALAR=2e-39)
    assert mode() == usual | bits
    assert x.tobytes() == expected.tobytes(), bits
""",
        WARPFORTH_THREADS="3",
    )

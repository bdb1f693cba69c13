"""The order that the sanitizer takes from `ATOMIC!` and `ATOMIC@`."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

SEND, RECEIVE = "7 DATA []!", "DATA []@ OUT []!"
WAIT = "BEGIN FLAG ATOMIC@ UNTIL"
WAIT_FOR_ODD = "BEGIN FLAG ATOMIC@ 1 AND UNTIL"


def findings(steps, space):
    """Runs each step in a thread of its own: in another block for global memory, and another warp for shared."""
    is_global = space == "param"
    header = directives("kernel k", "param OUT i32[1]", f"{space} DATA i32[1]", f"{space} FLAG i32[1]")
    start = "" if is_global else "TID-X 0= IF 0 DATA []!  0 FLAG []! THEN BARRIER\n"
    code = "\n".join(f"GLOBAL-ID {32 * n} = IF {step} THEN" for n, step in enumerate(steps))
    args = [np.zeros(1, np.int32) for _ in range(3 if is_global else 1)]
    shape = {"grid": len(steps), "block": 32} if is_global else {"block": 32 * len(steps)}
    result = wf.compile(header + start + code).launch(args, sanitize=True, timeout=20, **shape)
    return {(each.code, each.array) for each in result.findings}


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("space", ["param", "shared"])
@pytest.mark.parametrize(
    ("steps", "racing"),
    [
        ([f"{SEND} 1 FLAG ATOMIC!", f"{WAIT} {RECEIVE}"], []),
        ([f"{SEND} 1 FLAG []!", f"FLAG []@ IF {RECEIVE} THEN"], ["DATA", "FLAG"]),
        ([f"{SEND} 1 FLAG ATOMIC!", f"FLAG []@ IF {RECEIVE} THEN"], ["DATA", "FLAG"]),
        ([f"1 FLAG ATOMIC! {SEND}", f"{WAIT} {RECEIVE}"], ["DATA"]),
        ([f"{SEND} 1 FLAG ATOMIC!", f"FLAG ATOMIC@ DROP {RECEIVE}"], ["DATA"]),
        ([f"{SEND} 1 FLAG ATOMIC-OR DROP", f"{WAIT} {RECEIVE}"], ["DATA"]),
        ([f"{SEND} FENCE 1 FLAG ATOMIC-OR DROP", f"{WAIT} {RECEIVE}"], []),
        ([f"{SEND} FENCE FLAG ATOMIC@ DROP", f"FLAG ATOMIC@ 0= IF {RECEIVE} THEN"], ["DATA"]),
        ([f"{SEND} 1 FLAG ATOMIC!", "2 FLAG ATOMIC+ DROP", f"{WAIT_FOR_ODD} {RECEIVE}"], []),
        ([f"{SEND} 1 FLAG ATOMIC!", "2 FLAG ATOMIC!", f"{WAIT} {RECEIVE}"], ["DATA"]),
        ([f"{SEND} 1 FLAG ATOMIC!", f"{WAIT} 2 FLAG ATOMIC!", f"{WAIT} {RECEIVE}"], []),
        (["BEGIN 0 1 FLAG ATOMIC-CAS 0= UNTIL  1 DATA +!  0 FLAG ATOMIC!"] * 3, []),
        (["FLAG ATOMIC@ DROP", "FLAG []@ OUT []!", "FLAG ATOMIC@ DROP"], []),
        (["FLAG ATOMIC@ DROP", "1 FLAG []!"], ["FLAG"]),
        (["1 FLAG []!", "FLAG ATOMIC@ DROP"], ["FLAG"]),
    ],
)
def test_a_release_orders_only_with_the_acquire_that_reads_it(steps, racing, space):
    assert findings(steps, space) == {("data-race", array) for array in racing}


@pytest.mark.parametrize(("last", "codes"), [("", []), ("GLOBAL-ID 300 = IF 1 SUM +! THEN", ["data-race"])])
def test_a_lock_that_many_threads_take(last, codes):
    code = "BEGIN 0 1 LOCK ATOMIC-CAS 0= DUP IF 1 SUM +!  0 LOCK ATOMIC! THEN UNTIL "
    kernel = wf.compile(directives("kernel k", "param LOCK i32[1]", "param SUM i32[1]") + code + last)
    result = kernel.launch([np.zeros(1, np.int32), np.zeros(1, np.int32)], grid=40, block=8, sanitize=True, timeout=20)
    assert sorted({each.code for each in result.findings}) == codes


def test_a_wait_that_nothing_ends_is_a_timeout():
    kernel = wf.compile(directives("kernel k", "param FLAG i32[1]") + WAIT)
    assert not kernel.diagnostics
    with pytest.raises(wf.KernelFault, match="still running in this loop"):
        kernel.launch([np.zeros(1, np.int32)], device="cpu", timeout=0.05)

"""Index checks that a guard implies are left out, and those that a loop repeats are made before it."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import compile_leniently
from warpforth.backends.cpu import compiler, processor
from warpforth.backends.cpu.abi.places import Cause
from warpforth.backends.cpu.options import Options

HEADER = """
\\! kernel checks
\\! param X f64[M,N]
\\! param Y f64[M,N]
\\! param M i32
\\! param N i32
\\! param K i64
\\! block 64
"""
# Each leaves an index that is within N, and then the same with one slip, for which K is given.
GUARDS = [
    ("i N < IF i", "i N <= IF i", 0),
    ("i N >= IF EXIT THEN K 1 <> IF i", "i N > IF EXIT THEN K 1 <> IF i", 0),
    ("i 0> i N <= AND IF i 1-", "i 0> i N <= OR IF i 1-", 0),
    ("i 1+ N < IF i 1+", "i N < IF i 1+", 0),
    ("K N U< IF K", "K N < IF K", -1),
    ("K 0 >= K N < AND IF K", "K 0 >= K 1+ N <= AND IF K", 2**63 - 1),
    ("i N < IF i 1+ N 1- MIN", "i N < IF i 1+ N 1- MAX", 0),
    ("i N < IF i 1- 0 MAX", "i N < IF i 1- 0 MIN", 0),
    ("i N < IF i 1- N + N MOD", "i N < IF i 1- N MOD", 0),
    ("i N M MIN < IF i", "i N M MAX < IF i", 0),
    ("i N < i 0<> AND IF i 1-", "i N < i 1 <> AND IF i 1-", 0),
]


def index_checks(kernel, *args):
    call = kernel._launcher.check(args, {})
    traps = compiler.emit(call.specialization.function, Options(kernel.name, call.block, processor.host())).warp.traps
    return [trap.subject.number for trap in traps if trap.cause is Cause.INDEX and trap.subject.array.name == "X"]


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(("safe", "unsafe", "k"), GUARDS)
def test_a_check_goes_only_if_its_guard_implies_it(safe, unsafe, k):
    x, y = np.zeros((2, 50, 40))
    first, second = (
        compile_leniently(f"{HEADER}TID-X {{ i }} {each} 0 SWAP X[]@  0 0 Y[]! THEN") for each in (safe, unsafe)
    )
    assert 1 not in index_checks(first, x, y, 50, 40, k)
    with pytest.raises(wf.KernelFault, match="out-of-bounds"):
        second(x, y, 50, 40, k, device="cpu")


def test_a_guard_says_nothing_past_its_end():
    kernel = compile_leniently(f"{HEADER}TID-X {{ i }} i N < IF 0 i X[]@ 0 i Y[]! THEN  0 i X[]@ 0 0 Y[]!")
    with pytest.raises(wf.KernelFault, match=r"thread \(40, 0, 0\)"):
        kernel(*np.zeros((2, 50, 40)), 50, 40, 0, device="cpu")


@pytest.mark.parametrize(
    ("loop", "array", "stored"),
    [
        ("3 0 DO I K X[]@ F+ LOOP", "X", 0),
        ("99 60 DO I 0 Y[]@ F+  0 K X[]@ F+ LOOP", "Y", 0),
        ("3 0 DO 1. I 0 Y[]!  0 K X[]@ F+ LOOP", "X", 1),
    ],
)
def test_an_invariant_index_faults_in_its_turn(loop, array, stored):
    kernel, (x, y) = compile_leniently(f"{HEADER}0. {loop} 0 1 Y[]!"), np.zeros((2, 50, 40))
    with pytest.raises(wf.KernelFault, match=f"`{array}\\[\\]@`"):
        kernel(x, y, 50, 40, 40, device="cpu")
    assert y.sum() == stored


def test_a_loop_that_does_not_run_checks_nothing():
    kernel, (x, y) = compile_leniently(f"{HEADER}1. K 0 +DO I N X[]@ F+ LOOP 0 0 Y[]!"), np.zeros((2, 50, 40))
    kernel(x, y, 50, 40, 0, device="cpu")
    assert y.sum() == 1

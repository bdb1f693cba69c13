"""Threads that wait for one another in loops make progress on the CPU, as they do on a GPU, in any order."""

import functools
import os
import random

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.test_random_programs import contents, reference
from tests.oracle.generator import generate
from tests.support import compile_leniently, directives

SEEDS = (None, 0, 1, 2)
WORDS = """
: lock    BEGIN 0 1 0 FLAGS[] ATOMIC-CAS 0= UNTIL ;
: unlock  0 0 FLAGS[] ATOMIC! ;
: ticket ( -- n )  lock  0 COUNT[]@  DUP 1+ 0 COUNT[]!  unlock ;
: result ( n -- )  GLOBAL-ID OUT[]! ;
"""


@functools.cache
def kernel(code, *header):
    arrays = ("param OUT i64[]", "param FLAGS i32[]", "param COUNT i64[1]")
    return compile_leniently(directives("kernel k", "include block", *arrays, *header) + WORDS + code)


def run(code, *header, grid=2, block=64, **options):
    out, flags, count = np.zeros(grid * block, np.int64), np.zeros(grid * block + 1, np.int32), np.zeros(1, np.int64)
    result = kernel(code, *header).launch([out, flags, count], grid, block, "cpu", **{"timeout": 20, **options})
    assert not result.findings
    return out


def fault(code, *header, **options):
    with pytest.raises(wf.KernelFault) as raised:
        run(code, *header, **options)
    return raised.value


def is_permutation(values):
    return sorted(values) == list(range(len(values)))


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("block", [64, 1, 45])
def test_the_lanes_of_a_warp_take_a_lock_in_turn(block):
    for seed in SEEDS:
        assert is_permutation(run("ticket result", grid=5, block=block, schedule_seed=seed))


def test_lanes_keep_their_own_values_when_they_meet_again():
    """The count is loaded from one address, as if it were uniform, and each lane sees another."""
    code = """ticket { own }  own 3 * TID-X 1 AND KEPT[]!
        BARRIER  own 1 SHFL-XOR { partner }
        partner 1000 *  TID-X 1 AND KEPT[]@ 3 /  +  result"""
    for seed in SEEDS:
        partners, own = np.divmod(run(code, "private KEPT i64[2]", schedule_seed=seed), 1000)
        assert is_permutation(own)
        np.testing.assert_array_equal(partners, own.reshape(-1, 2)[:, ::-1].ravel())


def test_a_lock_inside_branches_and_loops():
    code = """0  3 0 DO
          TID-X I + 3 MOD IF  ticket DROP TID-X +  ELSE  TID-X 8 AND IF  ticket DROP 100 +  THEN  THEN
          1 WARP-SUM +
        LOOP
        TID-X 60 > IF  result EXIT  THEN  BARRIER  1+ result"""
    thread = np.arange(128) % 64
    expected = 2 * thread + 100 * (thread & 8 > 0) + 3 * 32 + (thread <= 60)
    for seed in (None, 3):
        np.testing.assert_array_equal(run(code, schedule_seed=seed), expected)


def test_a_group_of_lanes_meets_without_the_rest_of_its_warp():
    code = "TID-X 8 AND IF  ticket DROP  TID-X 3 4 GROUP-SHFL-XOR  ELSE  -1  THEN  result"
    thread = np.arange(128) % 64
    np.testing.assert_array_equal(run(code), np.where(thread & 8, thread ^ 3, -1))


CHAIN = """GLOBAL-ID 1+ { next }
    next GDIM-X BDIM-X * < IF  BEGIN next FLAGS[] ATOMIC@ UNTIL  next OUT[]@ 1+  ELSE  0  THEN
    result  1 GLOBAL-ID FLAGS[] ATOMIC!"""


def test_a_thread_may_wait_for_a_later_lane_warp_or_block():
    for seed in SEEDS:
        np.testing.assert_array_equal(run(CHAIN, grid=5, schedule_seed=seed), np.arange(320)[::-1])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    "wait",
    [
        "TID-X 0= IF  0 BEGIN 1+  0 FLAGS[] ATOMIC@ GDIM-X = UNTIL  0> ASSERT  THEN  BARRIER",
        "BEGIN  BARRIER  TID-X 0= IF  0 FLAGS[] ATOMIC@ SEEN []!  THEN  BARRIER  SEEN []@ GDIM-X = UNTIL",
    ],
    ids=["counting its turns", "as a whole block"],
)
def test_a_barrier_across_a_grid_that_a_gpu_could_hold(wait):
    code = f"""TID-X 0= IF  BID-X 1+ BID-X 1+ FLAGS[]!  FENCE  1 0 FLAGS[] ATOMIC+ DROP  THEN
        {wait}  GDIM-X BID-X - FLAGS[]@ result"""
    np.testing.assert_array_equal(run(code, "shared SEEN i32[1]", grid=132), np.repeat(np.arange(132, 0, -1), 64))


@pytest.mark.parametrize(
    ("code", "thread"),
    [
        ("ticket DROP  TID-X 37 <> IF  BARRIER  THEN", 37),
        pytest.param("ticket DROP  TID-X 5 <> IF  WARP-SYNC  THEN", 5, marks=pytest.mark.sweep),
        pytest.param("ticket DROP  WARP-ID IF  BARRIER  THEN", 0, marks=pytest.mark.sweep),
        ("2 0 DO  ticket DROP  LANE 1 AND I = IF  BARRIER  THEN  LOOP", None),
        pytest.param("ticket DROP  TID-X 9 <> IF  BARRIER  THEN  EXIT", 9, marks=pytest.mark.sweep),
        pytest.param("ticket DROP  TID-X 40 = IF  EXIT  THEN  1 BLOCK-SUM result", 40, marks=pytest.mark.sweep),
    ],
)
def test_a_skipped_barrier_is_still_divergent(code, thread):
    found = fault(code, grid=1)
    assert found.code == "divergent-barrier"
    assert thread in (None, found.thread[0])


def test_a_lock_that_is_never_given_back_is_a_timeout_in_its_loop():
    found = fault("lock", grid=600, timeout=0.1)
    assert (found.code, found.trace[0].word, found.trace[1].word) == ("timeout", "BEGIN", "lock")


def test_a_fault_stops_the_blocks_that_wait_for_its_own():
    code = "BID-X 2 = IF  1 OWN TID-X 4 * + 8 + []!  THEN  BEGIN 0 FLAGS[] ATOMIC@ UNTIL"
    found = fault(code, "shared OWN i32[64]", grid=3, timeout=None)
    assert (found.code, found.block, found.array, found.index) == ("out-of-bounds", (2, 0, 0), "OWN", 64)


def test_a_seed_repeats_its_order_and_seeds_differ():
    def orders():
        return [tuple(run("1 0 FLAGS[] ATOMIC+ result", grid=4, schedule_seed=seed)) for seed in range(6)]

    first = orders()
    assert first == orders() and len(set(first)) == 6 and all(map(is_permutation, first))
    assert first[0] == tuple(range(256))


def test_seeds_interleave_blocks_between_two_atomics():
    """A load and a store that are each atomic lose updates, unless nothing comes between them."""
    code = "LANE 0= IF  0 FLAGS[] ATOMIC@ 1+  DUP result  0 FLAGS[] ATOMIC!  THEN"
    totals = [run(code, grid=8, block=32, schedule_seed=seed).max() for seed in range(4)]
    assert totals[0] == 8 and min(totals) < 8


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, True, "1"])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(wf.ArgumentError, match="the schedule's seed is a whole number"):
        run("", schedule_seed=seed)


def test_a_seed_is_refused_for_a_gpu():
    with pytest.raises(wf.ArgumentError, match="seed is for the CPU, but the device 'cuda'"):
        wf.compile("\\! kernel k\n").launch([], device="cuda", schedule_seed=1)


SEARCH = os.environ.get("WARPFORTH_TEST_SEEDS")
CONTEND = """\\! scratch SPUN i32[2] zeroed
: contend  BEGIN 0 1 TID-X 1 AND SPUN[] ATOMIC-CAS 0= UNTIL  0 TID-X 1 AND SPUN[] ATOMIC! ;"""


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("seed", range(*map(int, SEARCH.split("-"))) if SEARCH else range(201, 217))
def test_random_programs_are_the_same_with_their_warps_split(seed):
    program, chance = generate(seed), random.Random(seed)
    lines = program.source.split("\n")
    lines.insert(max(number for number, line in enumerate(lines) if line.startswith("\\!")) + 1, CONTEND)
    folds = [number for number, line in enumerate(lines) if line.strip() == "fold"]
    for number in chance.sample(folds, min(len(folds), 5)):
        lines[number] += " contend"
    kernel = compile_leniently("\n".join(lines), fma=False)
    kernel.launch(program.args, device="cpu", timeout=30, schedule_seed=seed if seed % 3 else None)
    assert contents(program.args) == reference(seed)

"""Lanes, shuffles, votes and the barriers that go with them."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests.support import MAX, MIN, TYPES, assert_same, shaped_header

RANK = "TID-Z BDIM-Y * TID-Y + BDIM-X * TID-X + { rank }\n"
SOURCES = {
    "SHFL": lambda lane, n: n,
    "SHFL-UP": lambda lane, n: lane - n,
    "SHFL-DOWN": lambda lane, n: lane + n,
    "SHFL-XOR": lambda lane, n: lane ^ n,
}
SELECTORS = [0, 1, 5, 16, 31, 32, 33, 64, -1, -3, -32, 2**32, 2**32 + 1, MAX, MIN]


@pytest.mark.parametrize("block", [(1,), (33,), (5, 13), (48, 2), (3, 5, 7), (1, 64), (32, 2, 2)])
def test_lanes_fill_warps_with_x_fastest(launch, block):
    n = math.prod(block)
    args = {"OUT": np.zeros((2, n), np.int64)}
    launch(shaped_header(args) + RANK + "LANE 0 rank OUT[]!  WARP-ID 1 rank OUT[]!", args, block=block)
    assert_same(args["OUT"], [np.arange(n) % 32, np.arange(n) // 32])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("name", "block"), [("i64", (64,)), ("i32", (5, 9)), ("u32", (33,)), ("f32", (16, 3)), ("f64", (7,))]
)
@pytest.mark.parametrize("word", SOURCES)
def test_shuffles(launch, word, name, block):
    n, rng = math.prod(block), np.random.default_rng(0)
    x = (rng.normal(size=n) if name[0] == "f" else rng.integers(MIN, MAX, n)).astype(TYPES[name])
    # The rows are each selector as a constant, each as a uniform value, and then two that vary by lane.
    selectors = np.array([*([each] * n for each in SELECTORS * 2), rng.integers(-40, 40, n), rng.integers(0, 32, n)])
    args = {"X": x, "N": selectors, "OUT": np.zeros(selectors.shape, np.float64 if name[0] == "f" else np.int64)}
    forms = [*SELECTORS, *(f"{row} 0 N[]@" for row in range(len(SELECTORS))), "30 rank N[]@", "31 rank N[]@ 31 AND"]
    code = "\n".join(f"rank X[]@ {form} {word} {row} rank OUT[]!" for row, form in enumerate(forms))
    launch(shaped_header(args, f"precision {'f32' if name == 'f32' else 'f64'}") + RANK + code, args, block=block)
    for (row, rank), selector in np.ndenumerate(selectors):
        lane = SOURCES[word](rank % 32, int(selector))
        source = rank - rank % 32 + lane if 0 <= lane < 32 else rank
        assert source >= n or args["OUT"][row, rank] == x[source], (forms[row], rank)


def test_a_shuffle_of_a_uniform_value_or_an_address(launch):
    args = {"X": np.arange(64) * 3, "N": 9, "OUT": np.zeros((3, 64), np.int64)}
    code = "N LANE 1 XOR SHFL 0 TID-X OUT[]!  7 1 SHFL-UP 1 TID-X OUT[]!  TID-X X[] 1 SHFL-XOR @ 2 TID-X OUT[]!"
    launch(shaped_header(args) + code, args, block=64)
    assert_same(args["OUT"], [[9] * 64, [7] * 64, args["X"][np.arange(64) ^ 1]])


@pytest.mark.parametrize("block", [(5,), (64,), (10, 7)])
def test_ended_lanes_take_no_part(launch, block):
    n = math.prod(block)
    args = {"OUT": np.zeros((4, n), np.int64)}
    code = """rank 3 MOD 1 = IF EXIT THEN
        TRUE BALLOT 0 rank OUT[]!  rank 1 AND 40 LSHIFT BALLOT 1 rank OUT[]!  FALSE BALLOT 2 rank OUT[]!
        WARP-SYNC  rank WARP-ID 3 MOD SHFL 3 rank OUT[]!"""
    launch(shaped_header(args) + RANK + code, args, block=block)
    live = [rank for rank in range(n) if rank % 3 != 1]
    for rank in live:
        peers = [each for each in live if each // 32 == rank // 32]
        masks = [sum(1 << each % 32 for each in peers if each % step == step - 1) for step in (1, 2)]
        assert args["OUT"][:, rank].tolist() == [*masks, 0, rank // 32 * 33]


def test_warps_take_their_own_paths(launch):
    args = {"OUT": np.zeros(96, np.int64)}
    code = "TID-X  WARP-ID 1+ 0 DO  WARP-ID 1 AND IF  1 SHFL-XOR 100 +  ELSE  1 SHFL-DOWN  THEN  LOOP  TID-X OUT[]!"
    launch(shaped_header(args) + code, args, block=96)
    lane = np.arange(32)
    assert_same(args["OUT"], [*np.minimum(lane + 1, 31), *(lane + 232), *(np.minimum(lane + 3, 31) + 64)])


def test_lanes_meet_again_after_a_loop_of_their_own(launch):
    args = {"OUT": np.zeros(40, np.int64)}
    launch(shaped_header(args) + "0 TID-X 0 +DO I + I 20 = IF LEAVE THEN LOOP  1 SHFL-XOR TID-X OUT[]!", args, block=40)
    assert args["OUT"].tolist() == [sum(range(min(rank ^ 1, 21))) for rank in range(40)]


@pytest.mark.parametrize(("word", "partner"), [("FULL-WARP WARP-SYNC", "3 XOR"), ("FULL-BARRIER", "67 SWAP -")])
def test_stores_are_seen_after_synchronising(launch, word, partner):
    args = {"OUT": np.zeros(68, np.int64)}
    code = f"TID-X  3 0 DO  TID-X S[]!  {word}  TID-X {partner} S[]@ 100 +  {word}  LOOP  TID-X OUT[]!"
    launch(shaped_header(args, "shared S i32[68]") + code, args, block=68)
    assert_same(args["OUT"], 300 + (np.arange(68) ^ 3 if "XOR" in partner else 67 - np.arange(68)))


WARP_WORDS = ["1 0 SHFL", "LANE 1 SHFL-UP", "LANE 1 SHFL-DOWN", "1.5 1 SHFL-XOR", "1 BALLOT", "WARP-SYNC 0"]
MISSED = [f"TID-X N < IF {word} DROP THEN  1 OUT !" for word in (*WARP_WORDS, "FULL-WARP 0", "FULL-BARRIER 0")]
MISSED += [f"TID-X N < IF EXIT THEN {word}" for word in ("FULL-WARP", "FULL-BARRIER")]
MISSED += ["TID-X 32 < IF EXIT THEN FULL-BARRIER", "TID-X N < IF WARP-SYNC ELSE WARP-SYNC THEN"]
MISSED += ["LANE 1 AND 1+ 0 DO WARP-SYNC LOOP 1 OUT !", ": skip IF EXIT THEN WARP-SYNC ; TID-X N < skip 1 OUT !"]


@pytest.mark.parametrize("code", MISSED)
def test_the_cpu_faults_where_a_gpu_is_undefined(code):
    args = {"OUT": np.zeros(1, np.int64), "N": 37}
    with pytest.raises(wf.KernelFault) as caught:
        wf.compile(shaped_header(args) + code).launch(args, block=64, timeout=60)
    assert (caught.value.code, caught.value.line) == ("divergent-barrier", 4)


def test_the_cpu_gives_no_tidy_value_from_an_absent_lane():
    args = {"F": np.zeros(4), "N": np.zeros(4, np.int64)}
    code = "TID-X S>F 9 SHFL TID-X F[]!  TID-X 9 SHFL TID-X N[]!"
    wf.compile(shaped_header(args) + code).launch(args, block=4)
    assert np.isnan(args["F"]).all()
    assert (abs(args["N"]) > 2**20).all()


@pytest.mark.parametrize("code", ["1 LANE 16 SHFL-DOWN O[]!", "LANE 20 SHFL CELLS O + @ DROP"])
def test_an_index_from_an_absent_lane_is_still_checked(code):
    with pytest.raises(wf.KernelFault, match="out-of-bounds"):
        wf.compile(f"\\! kernel k\n\\! param O i64[32]\n\\! block 16\n{code}")(np.zeros(32, np.int64))


def test_a_shuffled_address_may_be_in_another_array(launch):
    first, second = np.zeros((2, 32), np.int32)
    header = "\\! kernel k\n\\! param A i32[32]\n\\! param B i32[32]\n\\! block 32\n"
    launch(header + "LANE  LANE 0= IF A ELSE B THEN  0 SHFL  LANE []+ []!", [first, second])
    assert (first.tolist(), second.any()) == (list(range(32)), False)


def test_a_cell_from_an_array_of_floats_is_summed_as_one(launch):
    x = np.array([1.5, 2.5, 3.0])
    launch("\\! kernel k\n\\! include block\n\\! param X f64[3]\n\\! block 3\nTID-X X[] DUP @ BLOCK-SUM SWAP !", [x])
    assert x.tolist() == [7.0] * 3


@pytest.mark.parametrize(
    ("code", "acquires"), [("FENCE 1 C ATOMIC+ C 1 []+ []!", True), ("FENCE 1 C ATOMIC+ DROP", False)]
)
def test_an_atomic_whose_answer_is_used_acquires(launch, code, acquires):
    source, counter = f"\\! kernel k\n\\! param C i32[2]\n{code}", np.array([5, 5], np.int32)
    launch(source, [counter])
    assert counter.tolist() == [6, 5]
    assert ("membar" in wf.compile(source).ptx().partition("atom.")[2]) == acquires

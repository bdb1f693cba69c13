"""`MATCH-ANY`, and the shuffles and ballots within groups of lanes."""

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.test_warps import SOURCES
from tests.support import MAX, MIN, assert_same, directives, flaws, shaped_header

pytestmark = pytest.mark.filterwarnings("ignore::warpforth.KernelWarning")
SHUFFLES = dict(
    zip(["GROUP-SHFL", "GROUP-SHFL-UP", "GROUP-SHFL-DOWN", "GROUP-SHFL-XOR"], SOURCES.values(), strict=True)
)
HEADER = directives("kernel k", "param X i64[64]", "block 64")


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("word", SHUFFLES)
def test_a_shuffle_needs_only_its_own_group(launch, word, size):
    rng, constants = np.random.default_rng(size), [0, 1, size - 1, size, -1]
    x = rng.integers(MIN, MAX, 96) if size < 8 else rng.normal(size=96)
    selectors = np.array([*([each] * 96 for each in [*constants, 1]), *rng.integers(-2, size + 2, (2, 96))])
    selectors[7] %= size
    args = {"X": x, "N": selectors, "OUT": np.zeros(selectors.shape, x.dtype)}
    forms = [*constants, "5 0 N[]@", "6 TID-X N[]@", f"7 TID-X N[]@ {size - 1} AND"]
    code = "\n".join(f"TID-X X[]@ {form} {size} {word} {row} TID-X OUT[]!" for row, form in enumerate(forms))
    launch(f"{shaped_header(args)} TID-X {size} / 3 MOD IF {code} THEN", args, block=96)
    rank = np.arange(96)
    source = SHUFFLES[word](rank % size, selectors)
    expected = x[np.where((source >= 0) & (source < size), rank - rank % size + source, rank)]
    assert_same(args["OUT"], np.where(rank // size % 3, expected, 0))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("size", "threads"), [(2, 64), (4, 3), (8, 45), (16, 64), (16, 20)])
def test_groups_loop_apart_and_vote_without_their_ended_lanes(launch, size, threads):
    args = {"X": np.random.default_rng(0).integers(0, 2, threads), "OUT": np.zeros((2, threads), np.int64)}
    code = f"""TID-X 5 MOD 4 = IF EXIT THEN  TID-X {size} / 1+ 0 DO
        TID-X X[]@ {size} GROUP-BALLOT 0 TID-X OUT[] +!  TRUE {size} GROUP-BALLOT 1 TID-X OUT[]!  LOOP"""
    launch(shaped_header(args) + code, args, block=threads)
    live = [rank for rank in range(threads) if rank % 5 != 4]
    for rank in live:
        peers = [each for each in live if each // size == rank // size]
        votes, everyone = sum(args["X"][each] << each % size for each in peers), sum(1 << n % size for n in peers)
        assert args["OUT"][:, rank].tolist() == [votes * (rank // size + 1), everyone]


@pytest.mark.parametrize(
    "values", [np.array([1, 1 + 2**32, MIN, 0]), np.array([-1, 7], np.int32), np.array([0.0, -0.0, np.nan, 1.5])]
)
def test_match_any(launch, values):
    x = np.random.default_rng(0).choice(values, 70)
    args = {"X": x, "OUT": np.zeros((2, 70), np.int64)}
    code = "TID-X 3 = IF EXIT THEN  TID-X X[]@ MATCH-ANY 0 TID-X OUT[]!  5 MATCH-ANY 1 TID-X OUT[]!"
    launch(shaped_header(args) + code, args, block=70)
    rank, bits = np.arange(70), x.view(f"u{x.itemsize}")
    peers = (rank[:, None] // 32 == rank // 32) & (rank != 3) & (rank[:, None] != 3)
    assert_same(args["OUT"], [(peers & (bits[:, None] == bits)) @ (1 << rank % 32), peers @ (1 << rank % 32)])


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_ptxas_accepts_them(arch):
    code = "TID-X X[]@ MATCH-ANY 4 GROUP-BALLOT MATCH-ANY 1 8 GROUP-SHFL-UP TID-X X[]!"
    assert not flaws(wf.compile(HEADER + code).ptx(arch), arch)


@pytest.mark.parametrize(
    ("condition", "is_divergent"),
    [
        ("LANE 8 <", False),
        ("TID-X 3 RSHIFT 1 AND", False),
        ("TID-X eighth 3 <", False),
        ("TID-X  TID-X 7 AND - 16 =", False),
        ("TID-X X[]@ 0 8 GROUP-SHFL", False),
        ("TID-X X[]@ 16 GROUP-BALLOT 1 AND", False),
        ("LANE 4 <", True),
        ("TID-X 2 RSHIFT 1 AND", True),
        ("TID-X X[]@ 0 4 GROUP-SHFL", True),
        ("TID-X X[]@ 4 GROUP-BALLOT", True),
    ],
)
@pytest.mark.parametrize("use", ["{} IF 1 8 GROUP-BALLOT DROP THEN", "{} IF vote THEN", "{} vote-if"])
def test_the_checker_follows_the_group(condition, is_divergent, use):
    words = ": eighth 8 / ;  : vote 1 8 GROUP-BALLOT DROP ;  : vote-if IF vote THEN ;\n"
    found = [each.code for each in wf.compile(HEADER + words + use.format(condition)).diagnostics]
    assert found.count("divergent-barrier") == is_divergent


def test_a_groups_result_still_varies_within_the_warp():
    kernel = wf.compile(HEADER + "TID-X X[]@ 8 GROUP-BALLOT IF WARP-SYNC THEN")
    assert "divergent-barrier" in [each.code for each in kernel.diagnostics]


def test_the_cpu_names_the_lane_that_its_group_lacks():
    kernel = wf.compile(HEADER + "TID-X 44 < IF TID-X 1 8 GROUP-SHFL-XOR TID-X X[]! THEN")
    with pytest.raises(wf.KernelFault, match="others of its group are there") as fault:
        kernel.launch([np.zeros(64, np.int64)], device="cpu")
    assert (fault.value.code, fault.value.thread) == ("divergent-barrier", (44, 0, 0))


@pytest.mark.parametrize(("size", "message"), [("3", "16 or 32 lanes, not 3"), ("0", "not 0"), ("LANE", "constant")])
def test_a_size_is_a_constant_power_of_two(size, message):
    with pytest.raises(wf.CompileError, match=message):
        wf.compile(HEADER + f"1 {size} GROUP-BALLOT")

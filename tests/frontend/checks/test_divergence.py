"""`divergent-barrier`, for warp words and the standard reductions."""

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.frontend.support import Checker
from tests.support import directives

HEADER = directives("kernel k", "include block", "param X i64[1024]", "param N i64", "const WARP 32")


def test_the_warning_shows_where_the_lanes_part():
    check(
        """
        LANE 16 < IF  1 WARP-SUM X !  THEN
        \\               ^^^^^^^^ divergent-barrier: lanes of one warp can part here
        WARP-ID IF  1 BLOCK-SUM X !  THEN
        \\             ^^^^^^^^^ divergent-barrier: threads of one block can part here
        """,
        HEADER,
    )


SAME_IN_A_BLOCK = ["N", "BID-X", "X @", "TID-X BLOCK-SUM", "TID-X BLOCK-MAX 3 >", "LANE S>F BLOCK-MIN F0<"]
SAME_IN_A_BLOCK += ["BLOCK-WARPS 1 >", "GLOBAL-ID TID-X -", "N WARP-SUM BLOCK-SUM"]
SAME_IN_A_WARP = ["TID-X 32 <", "TID-X WARP >=", "32 TID-X >", "TID-X 63 <=", "TID-X 31 >", "WARP-ID", "WARP-ID N <"]
SAME_IN_A_WARP += ["TID-X 5 RSHIFT", "TID-X 32 / N =", "GLOBAL-ID 32 / N <", "TID-X LANE -", "TID-X -32 AND", "TID-Y"]
SAME_IN_A_WARP += ["TID-X WARP-SUM", "TID-X WARP-MAX", "TID-X 0 SHFL", "TID-X 3 < BALLOT", "WARP-ID X[]@"]
SAME_IN_A_WARP += ["BLOCK-RANK 32 <", "BLOCK-RANK 32 /", "TID-X 32 64 WITHIN", "TID-X 32 U<", "TID-X 32 AND"]
SAME_IN_A_WARP += ["TID-X N 32 * <"]
BY_LANE = [
    "LANE",
    "TID-X 16 <",
    "TID-X 33 <",
    "TID-X 32 <=",
    "TID-X 32 >",
    "TID-X 1 AND",
    "TID-X 4 RSHIFT",
    "TID-X 32 MOD",
]
BY_LANE += ["GLOBAL-ID N <", "TID-X X[]@", "1 X ATOMIC+", "TID-X 1 SHFL-DOWN", "TID-X LANE SHFL", "TID-X 32 ="]
BY_LANE += ["1 WARP-SCAN 3 <", "1 BLOCK-SCAN 3 <", "BLOCK-RANK 5 <"]


@pytest.mark.parametrize("condition", SAME_IN_A_BLOCK + SAME_IN_A_WARP + BY_LANE)
def test_conditions(condition):
    for words, is_wrong in [
        (["BARRIER", "FULL-BARRIER", "1 BLOCK-SUM"], condition not in SAME_IN_A_BLOCK),
        (["WARP-SYNC", "FULL-WARP", "1 BALLOT", "1 1 SHFL-UP", "1 WARP-SUM"], condition in BY_LANE),
    ]:
        for code in words:
            drop = "DROP" * code.startswith("1")
            expected = [("divergent-barrier", code.split()[-1])] * is_wrong
            assert marked(f"{condition} IF {code} {drop} THEN", HEADER) == expected


@pytest.mark.parametrize(
    "code",
    [
        "TID-X 5 > IF EXIT THEN  1 BALLOT X !  WARP-SYNC BARRIER",
        "N WARP-ID +DO  I WARP-SUM X !  BDIM-X 32 / +LOOP",
        "0 N TID-X +DO  I +  BDIM-X +LOOP  BLOCK-SUM X !",
        "128 LANE +DO  I WARP-SUM X !  32 +LOOP",
        "BEGIN  TID-X X[]@ BLOCK-MAX 0>  WHILE  -1 TID-X X[] +!  REPEAT",
        "BEGIN  TID-X X[]@ BALLOT  WHILE  0 TID-X X[]!  REPEAT",
        ": maybe ( flag -- )  IF 1 WARP-SUM X ! THEN ;  WARP-ID 0= maybe",
        ": first? ( n -- flag )  32 < ;  TID-X first? IF WARP-SYNC THEN",
        "LANE IF 1 X ! THEN WARP-SYNC",
    ],
)
def test_a_correct_program_gives_no_warning(code):
    assert marked(code, HEADER) == []


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("N TID-X +DO  I WARP-SUM X !  BDIM-X +LOOP", "WARP-SUM"),
        (": maybe ( flag -- )  IF 1 WARP-SUM X ! THEN ;  LANE maybe", "maybe"),
        (": f  LANE IF EXIT THEN WARP-SYNC ;  f f", "WARP-SYNC"),
        ("LANE IF 1 BLOCK-SUM WARP-MAX X ! BARRIER THEN", "BLOCK-SUM"),
        ("4 0 DO  I LANE = IF LEAVE THEN  WARP-SYNC  LOOP", "WARP-SYNC"),
    ],
)
def test_one_warning(code, word):
    assert marked(code, HEADER) == [("divergent-barrier", word)]


@pytest.mark.parametrize(
    "condition",
    [
        *(f"GLOBAL-ID {test}" for test in ("256 /", "512 /", "128 /", "384 /", "1+ 256 /", "256 - 256 /", "BDIM-X /")),
        *(f"GLOBAL-ID {test}" for test in ("8 RSHIFT", "7 RSHIFT", "-256 AND", "256 AND", "384 AND", "256 MOD")),
        *(f"GLOBAL-ID {test}" for test in ("1024 <", "1000 <", "1024 <=", "1023 <=", "N <", "N 256 * <", "512 U<")),
        *(f"TID-X {test}" for test in ("256 <", "255 <", "255 >", "1- 256 U<", "2* 512 /", "2* 256 /", "N 256 * + 0<")),
        "TID-Y 1 <",
        "255 TID-X - 256 /",
    ],
)
def test_a_condition_under_a_fixed_block_warns_only_if_threads_disagree(condition):
    header, outcomes = HEADER + directives("block 256 fixed"), np.zeros((8, 256), np.int64)
    arguments = directives("kernel k", "param OUT i64[]", "param N i64")
    wf.compile(f"{arguments}{condition} 0<> GLOBAL-ID OUT[]!")[8, 256](outcomes, 3)
    is_wrong = any(len(set(block)) > 1 for block in outcomes.tolist())
    for code in (f"{condition} IF BARRIER THEN", f": f {condition} ; f IF BARRIER THEN"):
        assert marked(code, header) == [("divergent-barrier", "BARRIER")] * is_wrong


@pytest.mark.parametrize(
    ("block", "loop", "is_wrong"),
    [
        ("256 fixed", "1024 TID-X +DO BARRIER 256 +LOOP", False),
        ("256 fixed", "1024 TID-X DO BARRIER BDIM-X +LOOP", False),
        ("256 fixed", "N 256 * GLOBAL-ID +DO BARRIER BDIM-X GDIM-X * +LOOP", False),
        ("256 fixed", "N TID-X +DO I 256 / DROP 256 +LOOP  1024 TID-X +DO I 256 / IF BARRIER THEN 256 +LOOP", False),
        ("256 fixed", "1000 TID-X +DO BARRIER 256 +LOOP", True),
        ("256 fixed", "1024 TID-X +DO BARRIER 128 +LOOP", True),
        ("256 fixed", "1024 TID-X +DO BARRIER N +LOOP", True),
        ("256 fixed", "N TID-X +DO BARRIER 256 +LOOP", True),
        ("512 fixed", "1024 TID-X +DO BARRIER 256 +LOOP", True),
        ("256", "1024 TID-X +DO BARRIER 256 +LOOP", True),
    ],
)
def test_a_loop_under_a_fixed_block(block, loop, is_wrong):
    assert marked(loop, HEADER + directives(f"block {block}")) == [("divergent-barrier", "BARRIER")] * is_wrong


def test_editing_the_block_checks_the_definitions_again():
    checker, source = Checker(), HEADER + "\\! block {} fixed\n: f GLOBAL-ID 256 / IF BARRIER THEN ; f"
    assert [len(checker.check(source.format(block)).diagnostics) for block in (256, 512, 128)] == [0, 1, 0]

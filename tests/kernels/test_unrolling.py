"""`UNROLL` never changes what a loop does."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import MAX, MIN, instructions, shaped_header

# The opener, limit, start and step, and the indices that the body sees.
LOOPS = [
    ("DO", 4, 0, 1, [0, 1, 2, 3]),
    ("DO", 10, 1, 4, [1, 5, 9]),
    ("DO", 0, 4, -2, [4, 2, 0]),
    ("DO", 0, 0, -1, [0]),
    ("DO", -3, 2, -4, [2, -2]),
    ("DO", MIN + 1, MAX - 1, 1, [MAX - 1, MAX, MIN]),
    ("?DO", 3, 3, 1, []),
    ("?DO", 1, 3, -1, [3, 2, 1]),
    ("+DO", 3, 5, 1, []),
    ("+DO", 7, -2, 3, [-2, 1, 4]),
    ("+DO", MAX, MAX - 3, 2, [MAX - 3, MAX - 1]),
    ("+DO", 2**31 + 1, 2**31 - 2, 1, [2**31 - 2, 2**31 - 1, 2**31]),
]


def digest(indices):
    total = 1
    for index in indices:
        total = (total * 31 + index - MIN) % 2**64 + MIN
    return total


@pytest.mark.parametrize(
    "form",
    [
        "{} {} UNROLL {} 31 * I + {} +LOOP",
        "{} ZERO + {} UNROLL {} 31 * I + {} +LOOP",
        "{} {} UNROLL {} 31 * I + {} ZERO + +LOOP",
    ],
)
def test_the_indices_are_the_same(run, form):
    code = "\n".join("1 " + form.format(limit, start, opener, step) for opener, limit, start, step, _ in LOOPS)
    assert run(code, len(LOOPS)) == [digest(indices) for *_, indices in LOOPS]


@pytest.mark.parametrize(
    ("code", "indices"),
    [
        ("3 0 UNROLL DO  I 1+ 0 UNROLL DO  31 * J 10 * I + +  LOOP LOOP", [0, 10, 11, 20, 21, 22]),
        ("2 0 UNROLL DO  2 ZERO DO  2 0 UNROLL DO  31 * K 4 * J 2* + I + +  LOOP LOOP LOOP", range(8)),
        ("9 0 UNROLL DO  I 3 = IF LEAVE THEN  31 * I +  LOOP", range(3)),
        ("9 0 UNROLL DO  31 * I +  I ZERO 4 + = IF LEAVE THEN  LOOP", range(5)),
        ("3 0 UNROLL DO  9 0 UNROLL DO  I J ZERO + > IF LEAVE THEN  31 * I +  LOOP LOOP", [0, 0, 1, 0, 1, 2]),
        (": f  9 0 UNROLL DO  I ZERO 2 + = IF EXIT THEN  31 * I +  LOOP  0 * ;  f", range(2)),
        ("{ x }  20 1 UNROLL DO  x 31 * I + TO x  I +LOOP  x", [1, 2, 4, 8, 16]),
        ("4 0 UNROLL DO  I CASE 1 OF 7 ENDOF 2 OF 9 ENDOF DUP ENDCASE  SWAP 31 * +  LOOP", [0, 7, 9, 3]),
        ("1000000000000 0 UNROLL DO  31 * I +  I 5 = IF LEAVE THEN  LOOP", range(6)),
    ],
)
def test_nested_and_left_early(run, code, indices):
    assert run(f"1 {code}", 1) == [digest(indices)]


def test_threads_leave_at_their_own_turns(launch):
    args = {"OUT": np.zeros(9, np.int64)}
    code = "1  6 0 UNROLL DO  I TID-X = IF LEAVE THEN  31 * I +  LOOP  TID-X 0 UNROLL +DO  31 *  LOOP  TID-X OUT[]!"
    launch(shaped_header(args) + code, args, block=9)
    assert args["OUT"].tolist() == [digest([*range(min(n, 6)), *[0] * n]) for n in range(9)]


@pytest.mark.parametrize("loop", ["DO I + 3 * N +LOOP", "?DO I + 3 * 2 +LOOP", "+DO I + BALLOT LOOP"])
def test_a_hint_that_cannot_be_taken_is_silent(capfd, loop):
    source = shaped_header({"X": np.zeros(1, np.int64), "N": 0}) + f"0 N 0 UNROLL {loop} X !"
    assert ".entry" in wf.compile(source).ptx()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("loop", ["DO", "?DO", "+DO"])
def test_a_limit_that_is_not_an_integer(run, loop):
    assert run(f"0  ZERO 9 + BITS>F 0 UNROLL {loop} I + LOOP", 1, warnings=["type-mismatch"]) == [36]


def test_a_constant_count_leaves_no_branch():
    head = shaped_header({"X": np.zeros(1, np.int32)}, "const ROWS 20")
    code = ": row ( n -- )  0 UNROLL DO  I X ATOMIC+ DROP  LOOP ;  0 ROWS 1- UNROLL DO  15 row  -1 +LOOP"
    found = instructions(wf.compile(head + code).ptx())
    assert sum(each.startswith(("atom", "red")) for each in found) == 300
    assert not [each for each in found if each.startswith("bra")]


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("6 7 * CONSTANT answer  : f answer 1+ ;  f answer", [43, 42]),
        (": square DUP * ;  3 square CONSTANT nine  nine square CONSTANT big  big", [81]),
        ("ZERO 5 +  2 CONSTANT two  two", [5, 2]),
        ("2.5 CONSTANT half  half 2.0 F* F>S", [5]),
        ("2 CONSTANT depth  7 8 9 depth PICK", [7, 8, 9, 7]),
        ("0 5 0 DO I + LOOP CONSTANT total  : f total ;  f", [10]),
        ("1 2 CONSTANT b CONSTANT a  a b", [1, 2]),
        ("1 IF 2 ELSE 3 THEN CONSTANT a  a", [2]),
        ("3 { x }  x x * CONSTANT a  a", [9]),
        ("4 DUP CONSTANT a  a", [4, 4]),
    ],
)
def test_constants(run, code, stack):
    assert run(code, len(stack)) == stack

"""Arrays and scalars of bool and u64, and scalars of u32."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

LARGE = [0, 1, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1025, 2**63 + 2**39 + 1, 2**64 - 1]


def kernel(*lines):
    return directives("kernel k", *lines)


@pytest.mark.parametrize("place", ["B[]", "S[]", "DROP P"])
def test_a_bool_stores_any_nonzero_and_loads_a_flag(launch, place):
    cells, bools, flags = np.array([0, 1, -1, 2, 256, 2**32, -(2**63), 0]), np.zeros(8, bool), np.zeros(8, np.int64)
    head = kernel("param X i64[8]", "param B bool[8]", "param F i64[8]", "shared S bool[8]", "private P bool")
    code = f"TID-X {place} {{ at }}  TID-X X[]@ at []!  at []@ DUP TID-X F[]! TID-X B[]!"
    launch(head + code, [cells, bools, flags], block=8)
    assert bools.view(np.uint8).tolist() == [0, 1, 1, 1, 1, 1, 1, 0]
    assert flags.tolist() == [0, -1, -1, -1, -1, -1, -1, 0]


def test_wide_accesses_to_bools(launch):
    bools, flags = np.array([0, 1, 2, 255, 9, 9, 9, 9], np.uint8).view(bool), np.zeros(4, np.int32)
    launch(kernel("param B bool[8]", "param F i32[4]") + "B []4@ F []4!  512 0 -3 0 4 B[] []4!", [bools, flags])
    assert (flags.tolist(), bools[4:].view(np.uint8).tolist()) == ([0, -1, -1, -1], [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("source", "values", "target", "expected"),
    [
        ("f64", [0.0, -0.0, 0.5, np.nan, 256.0, -1e-300, np.inf, 1.0], "bool", [0, 0, 1, 1, 1, 1, 1, 1]),
        ("u64", LARGE, "f64", list(map(float, LARGE))),
        ("u64", LARGE, "bool", [0, *[1] * 7]),
        ("f64", [0.9, 2.0**63, 1.5e19, 1e30, np.nan, 7, 8, 9], "u64", [0, 2**63, 15 * 10**18, 2**64 - 1, 0, 7, 8, 9]),
    ],
)
def test_a_move_converts(launch, source, values, target, expected):
    types = {"f64": np.float64, "u64": np.uint64, "bool": bool}
    args = [np.array(values, types[source]), np.zeros(8, types[target])]
    launch(kernel(f"param X {source}[8]", f"param Y {target}[8]") + "X Y 8 []MOVE", args)
    assert args[1].tolist() == expected


@pytest.mark.parametrize("array", ["Y", "S"])
def test_atomics_order_u64_as_unsigned(launch, array):
    x, y = np.array(LARGE, np.uint64), np.array([5, 5], np.uint64)
    code = f"""TID-X 0= IF Y S 2 []MOVE THEN BARRIER
        TID-X X[]@ DUP 0 {array}[] ATOMIC-MIN DROP  1 {array}[] ATOMIC-MAX DROP  BARRIER
        TID-X 0= IF {array} Y 2 []MOVE THEN"""
    launch(kernel("param X u64[8]", "param Y u64[2]", "shared S u64[2]", "block 8") + code, [x, y])
    assert y.tolist() == [0, 2**64 - 1]


def test_atomics_on_bools(launch):
    bools, winners = np.array([0, 1, 0, 0, 0], bool), np.zeros(1, np.int32)
    code = """TID-X 256 * { x }  x 0 B[] ATOMIC+ DROP  x 1 B[] ATOMIC-MIN DROP  x 2 B[] ATOMIC-MAX DROP
        TRUE 3 B[] ATOMIC-SWAP 1+  FALSE 256 4 B[] ATOMIC-CAS 1+  + WINNERS ATOMIC+ DROP"""
    launch(kernel("param B bool[5]", "param WINNERS i32[1]", "block 40") + code, [bools, winners])
    assert (bools.view(np.uint8).tolist(), winners[0]) == ([1, 0, 1, 1, 1], 2)


def test_bitwise_atomics_on_bools_are_logical(launch):
    bools, old = np.array([1, 0, 1, 0], bool), np.zeros(4, np.int64)
    code = """2 0 B[] ATOMIC-AND 0 OLD[]!  256 1 B[] ATOMIC-OR 1 OLD[]!  4 2 B[] ATOMIC-XOR 2 OLD[]!
        512 3 B[] ATOMIC!  3 B[] ATOMIC@ 3 OLD[]!"""
    launch(kernel("param B bool[4]", "param OLD i64[4]") + code, [bools, old])
    assert (bools.view(np.uint8).tolist(), old.tolist()) == ([1, 1, 0, 1], [-1, 0, -1, -1])


def test_a_u64_may_be_a_negative_cell(launch):
    x = np.array([2**63, 0], np.uint64)
    launch(kernel("param X u64[2]") + "0 X[]@ 0< IF  X @ 1+ 1 X[] !  THEN", [x])
    assert x.tolist() == [2**63, 2**63 + 1]


def test_scalars_are_the_same_in_the_header_and_the_kernel(device):
    head = kernel("param OUT i64[4]", "param B bool", "param U u32", "param W u64", "block 3 B +  W 0< -")
    compiled, out = wf.compile(head + "B U OUT []2!  W BDIM-X 2 OUT[] []2!"), np.zeros(4, np.int64)
    for scalars, cells in [
        ((True, 2**32 - 1, 2**64 - 2), [-1, 2**32 - 1, -2, 3]),
        ((np.False_, True, np.uint64(2**63)), [0, 1, -(2**63), 4]),
        ((1, np.uint32(7), np.True_), [-1, 7, 1, 2]),
    ]:
        compiled.launch([out, *scalars], device=device)
        assert out.tolist() == cells


def test_a_bool_may_bound_a_loop(launch):
    out = np.zeros(1, np.int64)
    launch(kernel("param OUT i64[1]", "param B bool") + "B -4 +DO 1 OUT +! LOOP", [out, True])
    assert out[0] == 3

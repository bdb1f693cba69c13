"""Which operations are 32 bits wide in PTX. `tests/kernels/test_narrow_programs.py` checks their results."""

import re

import numpy as np
import pytest

import warpforth as wf
from warpforth.ir.analysis.scores import LENGTHS, STEPS

HEADER = "\\! kernel k\n\\! param X u32[2]\n\\! param N i32\n\\! param GAIN i32\n\\! block 32\n"
SCORES = "0 0  N 0 +DO  1 SHFL-UP GAIN +  OVER 1- MAX 0 MAX  SWAP  LOOP  MAX"


def instructions(code, n=5, gain=2):
    source = f"{HEADER}0 X[]@ 1 X[]@ {{ a b }} {code} 0 X[]!"
    ptx = wf.compile(source).ptx("sm_90", {"X": np.zeros(2, np.uint32), "N": n, "GAIN": gain})
    return re.findall(r"^\t([a-z][\w.]+)", ptx, re.MULTILINE)


def wide(names):
    return [name for name in names if name.endswith("64") and not name.startswith("ld.param")]


@pytest.mark.parametrize(
    "code",
    [
        "a N 0 +DO  b * I +  LOOP",
        "a N 0 +DO  DUP 13 LSHIFT XOR >U32  DUP 17 RSHIFT XOR  LOOP",
        "a N 0 +DO  DUP 1 AND IF 1 RSHIFT b XOR ELSE 1 RSHIFT THEN  LOOP",
        "a b * 1 SHFL-XOR  a b + 3 SHFL-DOWN *",
        "a b * 8 RSHIFT $FFFF AND",
        "a b LSHIFT  a b RSHIFT +",
        "a b + >I32  a b - >I32 MAX",
        "a b MIN  a b < +",
        SCORES,
    ],
)
def test_what_needs_only_32_bits_has_no_more(code):
    assert wide(instructions(code)) == []


@pytest.mark.parametrize(
    "code",
    [
        "a 7 ROTL32",
        "a b ROTR32",
        "a 7 LSHIFT  a 25 RSHIFT OR",
        "a 7 RSHIFT  a 25 LSHIFT $FFFFFFFF AND +",
        "a b LSHIFT  a 32 b - RSHIFT OR",
        "b 31 AND { n }  a n RSHIFT  a 32 n - LSHIFT XOR",
        "b 31 AND { n }  a n LSHIFT  a n NEGATE 31 AND RSHIFT OR",
    ],
)
def test_a_rotation_is_one_shift(code):
    (shift,) = (name for name in instructions(code) if name.startswith(("shf", "shl", "shr")))
    assert re.fullmatch(r"shf\.[lr]\.wrap\.b32", shift)


def test_scores_are_wide_where_they_could_outgrow_32_bits():
    assert not wide(instructions(SCORES, LENGTHS[-1], STEPS[-1]))
    assert wide(instructions(SCORES, LENGTHS[-1] + 1, 2))
    assert wide(instructions(SCORES, 5, STEPS[-1] + 1))


def test_one_kernel_serves_small_and_large_steps(cuda):
    kernel = wf.compile("\\! kernel k\n\\! param OUT i64[1]\n\\! param GAIN i32\n0  9 0 DO GAIN + 0 MAX LOOP  0 OUT[]!")
    for gain in (2, 2**31 - 1, -3, STEPS[-1], -(2**31), 2**30):
        kernel(out := np.zeros(1, np.int64), gain, device=cuda)
        assert out[0] == max(9 * gain, 0)


@pytest.mark.parametrize("length", [40, 1000, 5003])
def test_a_private_array_is_zeroed_by_wide_stores(device, length):
    kernel = wf.compile(
        f"\\! kernel k\n\\! param X i32[1]\n\\! private P u8[{length}]\n"
        f"7 0 X[]@ P[]!  0  {length} 0 DO I P[]@ + LOOP  0 X[]!"
    )
    kernel(x := np.array([length - 1], np.int32), device=device)
    assert x[0] == 7
    stores = re.findall(r"st\.local\.([\w.]+)", kernel.ptx("sm_90"))
    assert stores.count("b8") == 1
    assert set(stores) - {"b8"} <= {"v2.b64", "v4.b32"}

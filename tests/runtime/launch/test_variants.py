"""A launch on a GPU gets 32-bit indices only where they cannot overflow."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import flaws
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, SMALL
from warpforth.runtime.launch.geometry import to_dim3
from warpforth.runtime.launch.variants import assumptions_for

SUM = """\\! kernel sum
\\! param OUT i64[N]
\\! param N i64
\\! param START i64
\\! param SALT i64
\\! block 4
0  START 3 + START DO  I I + +  LOOP  SALT XOR  BDIM-X +  TID-X N < IF TID-X OUT[]! ELSE DROP THEN"""


@pytest.mark.parametrize("block", [4, 6])
def test_one_kernel_serves_small_and_large_integers(cuda, block):
    kernel, out = wf.compile(SUM), np.zeros(4, np.int64)
    for start in (1, SMALL, SMALL + 1, 2**31 - 1, 0, -5, 2**40, 7):
        kernel(out, START=start, SALT=9, device=cuda, block=block)
        assert out.tolist() == [((6 * start + 6) ^ 9) + block] * 4


def test_only_integers_that_index_choose_the_variant():
    kernel, out = wf.compile(SUM), np.zeros(4, np.int64)

    def ptx(start, salt, out=out):
        return kernel.ptx(args={"OUT": out, "START": start, "SALT": salt})

    assert ptx(1, 1) == ptx(SMALL, -1) != ptx(0, 1) == ptx(2**40, 1) != kernel.ptx() == ptx(1, 1, out[:0])
    assert "%ntid.x" not in ptx(1, 1)
    assert "%ntid.x" in kernel.ptx()
    assert flaws(ptx(1, 1)) == set()


def test_a_block_that_could_run_out_of_registers_is_declared():
    args = {"OUT": np.zeros(4, np.int64), "START": 1, "SALT": 1}
    assert ".maxntid 512" in wf.compile(SUM.replace("block 4", "block 512")).ptx(args=args)
    assert ".maxntid" not in wf.compile(SUM).ptx(args=args)


def test_a_block_that_is_no_larger_than_the_headers_has_its_bound(cuda):
    kernel, out = wf.compile(SUM.replace("block 4", "block 512")), np.zeros(4, np.int64)
    bounds = {}
    for block in (4, 6), 511, 513:
        kernel(out, START=1, SALT=0, device=cuda, block=block)
        call = kernel._launcher.check((out,), {"START": 1, "SALT": 0}, block=to_dim3("block", block))
        bounds[block] = call.assumptions({}, frozenset()).most_threads
    assert bounds == {(4, 6): 512, 511: 512, 513: None}


@pytest.mark.parametrize(
    ("length", "blocks", "block", "is_small"),
    [
        (SMALL, SMALL // 256, (256, 2, 1), True),
        (SMALL + 1, 1, (256, 2, 1), False),
        (1, SMALL // 256 + 1, (256, 2, 1), False),
        (1, SMALL // 1024, None, True),
        (1, SMALL // 1024 + 1, None, False),
    ],
)
def test_large_arrays_and_grids_get_the_general_code(length, blocks, block, is_small):
    assumptions = assumptions_for((), [length], {"A": 1.0}, (blocks, 1, 1), block)
    assert (assumptions != NO_ASSUMPTIONS) == assumptions.is_small == is_small

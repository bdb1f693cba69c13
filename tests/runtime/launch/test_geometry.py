"""A launch's size, where the header and the call leave it open."""

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import marked
from tests.support import directives

HEADER = directives("kernel k", "include warp", "param X i64[1]")


@pytest.mark.parametrize("code", ["GLOBAL-ID", "BID-Z", "LANE", "WARP-ID", ": me TID-Y ; me", "BLOCK-RANK"])
def test_a_kernel_that_reads_its_index_needs_a_size(code):
    source, x = f"{HEADER}{code} 1+ X !", np.zeros(1, np.int64)
    kernel = wf.compile(source)
    kernel(x, grid=1)
    kernel(x, block=1)
    wf.compile(directives("kernel k", "block 1") + source.partition("\n")[2])(x)
    with pytest.raises(wf.ArgumentError, match="on line 4, but has neither a grid nor a block"):
        kernel(x := np.zeros(1, np.int64))
    assert x[0] == 0


def test_a_kernel_that_reads_no_index_runs_as_one_thread():
    wf.compile(HEADER + ": unused TID-X ;  BDIM-X GDIM-X + X ATOMIC+ DROP")(x := np.zeros(1, np.int64))
    assert x[0] == 2


def test_the_grid_may_use_the_block():
    kernel = wf.compile(directives("kernel k", "param N i64", "grid N BDIM-X CEIL/  12 BDIM-Y /  BDIM-Z", "block 8 2"))
    assert kernel(20).grid == (3, 6, 1)
    assert kernel(20, block=(4, 3, 2)).grid == (5, 4, 2)
    with pytest.raises(wf.ArgumentError, match="the block is 0x1x1"):
        kernel(20, block=0)


@pytest.mark.parametrize("line", ["block BDIM-X", "const C BDIM-X", "assert BDIM-X", "grid GDIM-X", "grid TID-X"])
def test_nothing_else_in_the_header_sees_the_launch(line):
    assert [code for code, _ in marked("", directives("kernel k", line))] == ["bad-header"]

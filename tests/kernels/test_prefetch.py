"""`PREFETCH` is a hint, which changes no result and makes no fault."""

import numpy as np
import pytest

import warpforth as wf

SOURCE = """\\! kernel ahead
\\! param X f32[ROWS,N] strided
\\! param Y f32[N]
\\! param ROWS i32
\\! param N i32
\\! param DISTANCE i64
\\! shared S f32[4]
\\! block N
S PREFETCH  1 TID-X X[] DISTANCE []+ PREFETCH  TID-X 1 AND IF  Y DISTANCE []+ PREFETCH  THEN
1 TID-X X[]@ TID-X Y[]!
"""


@pytest.mark.parametrize("distance", [0, -5, 2**45])
def test_any_address_may_be_asked_for(device, distance):
    x, y = np.arange(160, dtype=np.float32).reshape(2, 80)[:, ::2], np.zeros(40, np.float32)
    x.flags.writeable = False
    wf.compile(SOURCE)(X=x, Y=y, DISTANCE=distance, device=device)
    np.testing.assert_array_equal(y, x[1])

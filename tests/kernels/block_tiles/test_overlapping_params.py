"""Params may overlap, though a GPU's copy engine is not ordered with the accesses through another param."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import assert_same, directives

HEADER = directives(
    "kernel overlapping",
    "precision f32",
    "param X f32[64,64] strided",
    "param Y f32[64,64] strided",
    "param OUT f32[64,64]",
    "role ALL 1",
    "pipe SLICES 1 ALL ALL",
    "panel SLICE f32[64,64]",
)
# Stores sevens through Y, and then copies X to OUT.
KERNEL = f"""{HEADER}
7.0 64 64 SUM-FILL  DUP 0 0 Y[]STORE  BARRIER
SLICES RESERVE {{ empty }}  0 0 empty SLICE X[]LOAD  empty SEND
SLICES RECEIVE {{ full }}  EACH  DROP THIS-ROW THIS-COLUMN full SLICE PANEL@  ENDEACH  full RELEASE
0 0 OUT[]STORE
"""


def test_a_load_sees_a_store_through_another_param(device):
    """The launches differ only in their addresses, and so share a plan."""
    kernel = wf.compile(KERNEL)
    for top in (64, 0, 40):
        memory, out = np.zeros((128, 64), np.float32), np.zeros((64, 64), np.float32)
        kernel(memory[:64], memory[top : top + 64], out, device=device)
        assert_same(out, 7 * (np.indices((64, 64))[0] >= top))


@pytest.mark.parametrize(
    ("top", "step", "maps"), [(0, 1, 3), (1, 1, 1), (127, 1, 1), (128, 1, 3), (0, -1, 2), (1, -1, 1)]
)
def test_only_arrays_that_meet_go_without_the_copy_engine(top, step, maps):
    memory = np.zeros((192, 64), np.float32)
    args = [memory[top : top + 64][::step], memory[64:128], np.zeros((64, 64), np.float32)]
    assert wf.compile(KERNEL).ptx("sm_90", args).count("a tensor map of") == maps

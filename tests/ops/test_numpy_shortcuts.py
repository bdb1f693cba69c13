"""A repeated call on NumPy's arrays skips the executor, and must do and refuse all that the executor would."""

import sys

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests.ops.conftest import random
from warpforth import ops


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setenv("WARPFORTH_DEVICE", "cpu")


def is_short(call):
    call()
    return "LoadedPlan.run" not in python_calls(call)


def test_two_stages_find_their_arrays_and_scratch_at_new_addresses(monkeypatch):
    first, second = (np.full(2**18 + 5, each, np.float32) for each in (1, 2))
    assert is_short(lambda: ops.reduce(first, "sum"))
    assert [ops.reduce(first, "sum"), ops.reduce(second, "sum")] == [first.size, 2 * first.size]
    monkeypatch.setenv("WARPFORTH_THREADS", "none")
    with pytest.raises(wf.ArgumentError, match="WARPFORTH_THREADS"):
        ops.reduce(first, "sum")


def test_each_difference_between_calls_is_seen():
    whole = random(129)
    for x in (whole[:64], whole[1:65], whole[:128:2], whole[:32]) * 3:
        np.testing.assert_array_equal(ops.residual_add(x, x), x + x)
    with pytest.raises(wf.ArgumentError, match="masked"):
        ops.residual_add(x, np.ma.array(x, mask=True))


def test_an_out_that_is_read_only_or_overlaps_is_refused():
    whole = np.ones(24, np.float32)
    x, out, fixed = whole[:8], whole[8:16], whole[16:]
    fixed.flags.writeable = False
    references = sys.getrefcount(x), sys.getrefcount(out)
    assert is_short(lambda: ops.residual_add(x, x, out=out))
    assert (sys.getrefcount(x), sys.getrefcount(out)) == references
    assert ops.residual_add(x, x, out=out) is out
    for wrong, complaint in (
        (fixed, "read-only"),
        (np.broadcast_arrays(out, np.ones((1, 8)))[0][0], "read-only"),
        (whole[4:12], "overlaps"),
    ):
        with pytest.raises(wf.ArgumentError, match=complaint):
            ops.residual_add(x, x, out=wrong)


def test_recordings_and_the_sanitizer_see_a_repeated_call():
    x, y = np.ones((2, 8), np.float32)
    assert is_short(lambda: ops.residual_add(x, x, out=y))
    with ops.sanitized() as launches:
        ops.residual_add(x, x, out=y)
    with wf.record() as step:
        ops.residual_add(x, x, out=y)
    assert (len(launches), len(step)) == (1, 1)


def test_a_kernels_checks_are_read_in_each_call():
    starts, columns, values = np.arange(5, dtype=np.int32), np.arange(4, dtype=np.int32), np.full(4, 3, np.float32)
    assert is_short(lambda: ops.spmv(starts, columns, values, values))
    assert ops.spmv(starts, columns, values, values).tolist() == [9] * 4
    columns[2] = 4
    with pytest.raises(wf.ArgumentError, match="`indices` is wrong at position 2"):
        ops.spmv(starts, columns, values, values)


def test_a_negative_index_is_refused_though_its_bits_would_be_in_range():
    table, indices = np.ones((300, 4), np.float32), np.zeros(200, np.int8)
    assert is_short(lambda: ops.embedding(table, indices))
    indices[199] = -1
    with pytest.raises(wf.ArgumentError, match="has -1 at position 199"):
        ops.embedding(table, indices)

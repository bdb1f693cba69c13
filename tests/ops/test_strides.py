"""Every op takes arrays of any layout, and gives what it does for contiguous ones."""

import numpy as np
import pytest

import warpforth as wf
from tests.ops.calls import CALLS, NAMES
from tests.ops.conftest import assert_close, poisoned, random
from tests.ops.support import H100, assert_same_bits, plan_of, strided
from warpforth import dtypes, limits, ops
from warpforth.ops import kernels
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op
from warpforth.ops.executor import execute
from warpforth.ops.plan import ArrayRef, PlanBuilder
from warpforth.runtime.views import layouts


def _plan_copy(target, operands, options):
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", [operands["x"].dtype])
    plan._copy(plan.output(x.shape, x.dtype), plan.contiguous(x))
    return plan.finish()


_COPY = Op("copy", _plan_copy, ("x",))


def copy(x, out=None, device=None):
    return execute(_COPY, {"x": x}, {}, out, device)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("has_unit_stride", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_strides_change_no_result(device, name, has_unit_stride):
    (operation, arrays), rng = CALLS[name], np.random.default_rng(NAMES.index(name))
    expected = operation(*arrays(0), device=device)
    views = [strided(each, rng, has_unit_stride=has_unit_stride) for each in arrays(0)]
    out = strided(poisoned(expected.shape, expected.dtype), rng, has_unit_stride=has_unit_stride)
    operation(*views, out=out, device=device)
    np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("seed", range(18))
def test_a_copy_moves_each_element_and_no_gap(device, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 40], seed % 4) if seed % 6 else [2] * 10
    x = rng.integers(0, 70, shape).astype([np.uint8, np.float16, np.complex128][seed // 6])
    out = strided(np.zeros_like(x), rng, has_unit_stride=seed % 2) if seed % 6 else np.zeros_like(x)
    gaps = np.count_nonzero(out.base) if out.base is not None else 0
    copy(strided(x, rng, has_unit_stride=False) if seed % 6 else x.T.copy().T, out, device)
    assert_same_bits(out, x)
    assert out.base is None or np.count_nonzero(out.base) == gaps + np.count_nonzero(x)


def test_fields_of_packed_records_are_read_and_written(device):
    records = np.zeros((3, 5), [("flag", "u1"), ("x", "f4"), ("y", "f4")])
    records["x"] = x = random(3, 5)
    ops.softmax(records["x"], out=records["y"], device=device)
    assert_close(records["y"], np.exp(x) / np.exp(x).sum(1, keepdims=True))
    assert not records["flag"].any()


def test_out_may_interleave_with_an_input_but_not_overlap_it():
    fused = random(4, 12)
    a, b = fused[:, :4].copy(), fused[:, 4:8].copy()
    assert_same_bits(ops.residual_add(fused[:, :4], fused[:, 4:8], out=fused[:, 8:]), a + b)
    assert_same_bits(ops.residual_add(fused[:, :4], fused[:, 4:8], out=fused[:, :4]), a + b)
    for out in fused[:, 1:5], fused[::-1, :4], fused[:, :4].T:
        with pytest.raises(wf.ArgumentError, match="`out` overlaps `a`"):
            ops.residual_add(fused[:, :4], fused[:, 8:], out=out)


def test_out_may_not_overlap_itself():
    out = np.lib.stride_tricks.as_strided(np.zeros(8, np.float32), (3, 4), (4, 4))
    with pytest.raises(wf.ArgumentError, match="`out` cannot be written: its elements share memory"):
        ops.softmax(random(3, 4), out=out)


def test_a_recording_copies_again(device):
    x, y = wf.to_device(random(4, 4), device), wf.empty((4, 4), device=device)
    with wf.record() as recording:
        copy(x.T, y[::-1], device)
    x.copy_from(later := random(4, 4, seed=1))
    recording.replay()
    assert_same_bits(y.numpy(), later.T[::-1])


def test_only_what_is_not_contiguous_is_copied():
    x = random(4, 4)
    assert [plan_of(H100, copy, *pair).copies for pair in ([x], [x.T], [x, x.copy().T])] == [(), ("x",), ("out",)]


def _offsets(shape, strides, start=0):
    return (start + np.indices(shape).reshape(len(shape), -1).T @ strides).tolist()


@pytest.mark.parametrize("is_pointwise", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_rows_pair_the_elements_of_their_arrays(seed, is_pointwise):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 3], seed + 1).tolist())
    arrays = {
        name: strided(np.zeros(shape, np.float32), rng) if seed < 4 else np.zeros(shape[::-1], "f4").T for name in "XY"
    }
    arrays["Z"] = np.zeros(shape, np.float32)
    refs = {name: ArrayRef(name, shape, dtypes.F32).restrided(shape, each.strides) for name, each in arrays.items()}
    found = []
    for rows in strided_rows(refs, is_pointwise=is_pointwise):
        assert all(set(each.shape[: 4 - rows.axes]) <= {1} for each in rows.arrays.values())
        found += zip(
            *(_offsets(each.shape, each.byte_strides, each.offset) for each in rows.arrays.values()), strict=True
        )
    assert sorted(found) == sorted(zip(*(_offsets(shape, each.strides) for each in arrays.values()), strict=True))


def test_an_axis_that_is_too_long_for_a_param_is_divided():
    parts = list(layouts.pieces([(limits.DIMENSION + 6, 4)], 2))
    assert [(*each.shape, *each.offsets) for each in parts] == [(1, 2**30, 0), (1, 2**30, 2**32), (1, 5, 2**33)]


@pytest.mark.parametrize("shape", [(1, 1, 1, 5), (1, 1, 2, 3), (1, 4, 2, 3), (2, 3, 1, 2)])
def test_a_row_finds_its_indices(shape):
    axes, rows = 4 - [each > 1 for each in shape].index(True), np.prod(shape)
    out = np.zeros((rows, 4), np.int64)
    wf.compile(f"""\\! kernel k\n\\! include "{kernels.FOLDER}/common/strided-rows.forth"\n\\! param OUT i64[{rows},4]
        {rows} 0 DO  I {shape[1]} {shape[2]} {shape[3]} {axes} ROW-INDICES
        I 3 OUT[]!  I 2 OUT[]!  I 1 OUT[]!  I 0 OUT[]!  LOOP""")(out)
    assert out.tolist() == [list(each) for each in np.ndindex(shape)]

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_lean, exact, gpu_kernels, poisoned, random
from tests.ops.quantized import FORMATS, matrix
from tests.ops.support import H100, plan_of, sanitized_as_for_a_gpu, strided
from warpforth.ops import embedding


@pytest.mark.parametrize(
    ("dtype", "index", "width", "chosen"),
    [(BF16, np.int32, 300, [6, 0, 6]), (np.float32, np.uint8, 1, [3]), (np.float16, np.int64, 5, [])],
)
def test_float_tables(call, dtype, index, width, chosen):
    table, indices = random(7, width, dtype=dtype), np.array(chosen, index)
    expected = exact(table)[indices]
    np.testing.assert_array_equal(call(embedding, table, indices, like=expected.astype("f")), expected)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("format", FORMATS)
def test_quantised_tables(call, format):
    (table, values), indices = matrix(format, 5, 768), np.array([4, 1, 1, 0])
    expected = values[indices]
    np.testing.assert_array_equal(call(embedding, table, indices, format, like=expected.astype("f")), expected)


@pytest.mark.sampled(one_in=9)
@pytest.mark.parametrize("seed", range(9))
def test_random_shapes_and_strides(device, seed):
    rng = np.random.default_rng(seed)
    shape = [(), (9,), (3, 5), (2, 3, 4), (2,) * 6][seed % 5]
    if format := [None, *FORMATS, None, None][seed]:
        table, values = matrix(format, 6, 256)
    else:
        table = random(6, int(rng.choice([1, 6, 40, 1100])), dtype=[np.float32, np.float16, BF16][rng.integers(3)])
        values = exact(table)
    indices = np.asarray(rng.integers(0, 6, shape)).astype(rng.choice([np.int64, np.int32, np.uint8]))
    expected = values[indices]
    table, indices, out = (
        strided(each, rng, has_unit_stride=rng.random() < 0.7)
        for each in (table, indices, poisoned(expected.shape, "f"))
    )
    if device == "cpu":
        sanitized_as_for_a_gpu(embedding, table, indices, format, out=out)
        np.testing.assert_array_equal(out, expected)
        out[...] = np.nan
    assert embedding(table, indices, format, out=out, device=device) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("format", [None, "q8_0"])
def test_views_are_not_copied(format):
    table = matrix(format, 8, 96)[0][::-2, 34:] if format else random(8, 96)[::-2, 32:]
    indices, out = np.zeros((5, 6), np.int64)[:, ::2].T, np.empty((5, 3, 70), "f").transpose(1, 0, 2)[..., 1:65]
    assert plan_of(H100, embedding, table, indices, format, out=out).copies == ()


@pytest.mark.parametrize(("rows", "width", "shape"), [(3, 4, (2, 0)), (0, 4, (0,)), (3, 0, (2, 2))])
def test_empty_arrays(rows, width, shape):
    assert embedding(random(rows, width), np.zeros(shape, np.int64)).shape == (*shape, width)


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("format", [None, *FORMATS])
def test_the_kernels_are_lean(format):
    table = matrix(format, 2, 256)[0] if format else random(2, 256, dtype=BF16)
    assert_lean(gpu_kernels(embedding, table, np.zeros((2, 3), np.int64), format), "sm_90")


@pytest.mark.parametrize("index", [-1, 7, 2**40])
def test_an_index_outside_the_table_is_named(device, index):
    with pytest.raises(wf.ArgumentError, match=f"`indices` has {index:,} at position 1, but `table` has 7 rows"):
        embedding(random(7, 3), np.array([0, index]), device=device)


def test_rows_must_be_whole_blocks():
    with pytest.raises(wf.ArgumentError, match="rows of 35 bytes, but a q8_0 block has 34"):
        embedding(np.zeros((2, 35), np.uint8), np.array([0]), "q8_0")

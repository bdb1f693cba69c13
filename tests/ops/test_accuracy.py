"""Long sums and extreme values, against f64. Equal terms are the hard case for a sum, as their roundings all agree."""

import numpy as np
import pytest

from tests.ops.conftest import assert_close, exact, random
from tests.ops.flash_attention import test_attention
from tests.ops.normalization import test_batch_norm, test_last_axis
from tests.ops.support import assert_same_bits, sanitized_as_for_a_gpu
from warpforth import ops
from warpforth.ops.flash_attention import decoding


def tenths(*shape, dtype=np.float32):
    return np.full(shape, 0.1, dtype)


def assert_within(tolerance, actual, expected):
    np.testing.assert_allclose(exact(actual), expected, rtol=tolerance, strict=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-6), (np.float64, 1e-14)])
def test_matmul(dtype, tolerance):
    a = tenths(1, 100_003, dtype=dtype)
    assert_within(tolerance, ops.matmul(a, a.T), exact(a[:, :1]) ** 2 * a.size)


@pytest.mark.parametrize(("dtype", "inner"), [(np.float32, 8200), (np.float16, 32_776)])
def test_an_epilogue_sees_only_whole_sums(dtype, inner):
    a, b = random(3, inner, dtype=dtype), random(inner, 8, dtype=dtype)
    assert_close(ops.matmul(a, b, "RELU 100.0 F+"), np.maximum(exact(a) @ exact(b), 0) + 100)


def test_a_split_product_of_several_squares():
    a, b = random(65, 8200), random(8200, 70)
    assert_close(ops.matmul(a, b), exact(a) @ exact(b))


def test_conv2d_adds_its_bias_once():
    x, weight, bias = tenths(2, 10_000, 3, 4) * np.float32([1, 2, 3, 4]), tenths(17, 10_000, 3, 3), random(17) * 100
    windows = np.lib.stride_tricks.sliding_window_view(exact(x), (3, 3), (2, 3))
    expected = np.einsum("ncyxij,fcij->nfyx", windows, exact(weight)) + exact(bias)[:, None, None]
    assert_within(5e-6, ops.conv2d(x, weight, bias), expected)


def test_linear():
    x, weight = tenths(2, 2**19 + 5) * np.float32([[1], [3]]), tenths(3, 2**19 + 5)
    assert_within(1e-6, ops.linear(x, weight), exact(x) @ exact(weight).T)


def test_quantized_matvec():
    block = np.concatenate([np.float16([0.5]).view(np.uint8), np.full(32, 3, np.uint8)])
    x = tenths(2**19)
    assert_within(1e-6, ops.quantized_matvec(np.tile(block, (1, 2**14)), x, "q8_0"), 1.5 * exact(x).sum(keepdims=True))


@pytest.mark.parametrize(("shape", "axis"), [((2**15,), 0), ((2**21, 2), None), ((2**21, 2), 0), ((2048, 512), 0)])
def test_reduce(shape, axis):
    x = tenths(*shape)
    assert_within(1e-6, ops.reduce(x, "sum", axis), exact(x).sum(axis))


def test_a_carried_sum_keeps_an_infinity():
    x = tenths(3, 5000)
    x[0, 7], x[1, 7], x[2, [7, 4000]] = np.inf, -np.inf, (np.inf, -np.inf)
    np.testing.assert_array_equal(ops.reduce(x, "sum", 1), [np.inf, -np.inf, np.nan])


def test_spmv():
    data = tenths(2**20)
    product = ops.spmv(np.int32([0, data.size]), np.zeros(data.size, np.int32), data, np.float32([1]))
    assert_within(1e-6, product, exact(data).sum(keepdims=True))


@test_last_axis.each_operation
def test_a_long_row(operation):
    x = tenths(2**20)
    x[::3] = 1.3
    others = [np.ones_like(x)] * len(test_last_axis.columns(operation, 1))
    assert_within(3e-6, operation(x, *others), test_last_axis.reference(operation, x, *others))


@pytest.mark.sweep
@test_last_axis.each_operation
def test_a_long_row_in_a_gpus_segments(operation):
    x = tenths(2**17 + 1)
    x[::3] = 1.3
    others = [np.ones_like(x)] * len(test_last_axis.columns(operation, 1))
    assert_within(
        3e-6, sanitized_as_for_a_gpu(operation, x, *others)[0], test_last_axis.reference(operation, x, *others)
    )


ATTENTION_PATHS = test_attention.PATHS | {"f32 tiles": (np.float32, {"tile_q": 64})}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("path", ATTENTION_PATHS)
def test_attention_over_many_keys(path):
    dtype, options = ATTENTION_PATHS[path]
    q, k, v = test_attention.inputs(1, 1, 2, 200_001, 4, dtype)
    q[:, :, 0], v[...] = 0, [0.1, 0.7, 1.3, 0.33]
    k[:, :, -5000] = 3 * q[:, :, 1]  # a late rise of the top score shrinks what has been carried
    v[:, :, -5000] = 2
    actual = ops.attention(q, k, v, causal=True, kv_splits=1, **options)
    assert_within(3e-6 if dtype == np.float32 else 6e-4, actual, test_attention.reference(q, k, v, causal=True))


def test_carried_sums_in_splits_of_which_some_are_empty(device, monkeypatch):
    monkeypatch.setattr(decoding, "_MOST_UNCOMPENSATED", 0)
    q, k, v = test_attention.inputs(2, 1, 2, 40, 4, np.float32)
    actual = ops.attention(q, k, v, causal=True, kv_splits=3, device=device)
    assert_close(actual, test_attention.reference(q, k, v, causal=True))


def extreme_rows(length):
    """With an ordinary one among them, as on a GPU rows share a warp."""
    unit = np.clip(exact(random(length)), -1, 1)
    rows = [unit * size for size in (1e19, 1e20, 1, 3e38, 1e-20, 1e-30, 1e-42)]
    return np.float32([*rows, 2e38 + unit * 1e33, 1e-25 + unit * 1e-30])


@pytest.mark.parametrize("eps", [1e-5, 0, 1e-41])
@pytest.mark.parametrize("operation", [ops.rmsnorm, ops.layer_norm])
def test_norms_of_huge_and_tiny_values(device, operation, eps):
    x, others = (
        extreme_rows(101),
        [np.ones(101, np.float32), np.zeros(101, np.float32)][: 1 + (operation is ops.layer_norm)],
    )
    expected = test_last_axis.reference(operation, x, *others, eps=float(np.float32(eps)))
    actual = operation(x, *others, eps, device=device)
    for row, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(row, wanted, rtol=0, atol=2e-6 * np.abs(wanted).max() + 1e-42)
    assert_same_bits(actual[2], operation(x[2], *others, eps, device=device))


def extreme_segments():
    """Long rows whose segments need different gains, and some of equal values."""
    unit = np.clip(exact(random(3, 8192)), -1, 1)
    sizes = [(1e30, 1, 1e-30), (0, 1e-30, 1e-25), (1e-42, 0, 0), (3e38, 3e38, 0), (1, 1e19, 1e20), (0, 0, 1)]
    rows = [unit * np.c_[list(each)] for each in sizes]
    steps = [np.c_[list(each)] + 0 * unit for each in [(1e30, -1e30, 0), (1e6, 1e6 + 1, 1e6), (1e-30, 0, 3e-30)]]
    return np.float32([*rows, *steps, *extreme_rows(unit.size).reshape(-1, *unit.shape)]).reshape(-1, unit.size)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("eps", [1e-5, 0])
@pytest.mark.parametrize("operation", [ops.rmsnorm, ops.layer_norm])
def test_norms_of_segments_of_huge_and_tiny_values(device, operation, eps):
    x = extreme_segments()
    others = [np.ones_like(x[0]), np.zeros_like(x[0])][: 1 + (operation is ops.layer_norm)]
    expected = test_last_axis.reference(operation, x, *others, eps=float(np.float32(eps)))
    for row, wanted in zip(operation(x, *others, eps, device=device), expected, strict=True):
        np.testing.assert_allclose(row, wanted, rtol=0, atol=2e-6 * np.abs(wanted).max() + 1e-42)


@pytest.mark.parametrize("eps", [1e-5, 0])
def test_batch_norm_of_huge_and_tiny_values(device, eps):
    x = extreme_rows(301).T.copy()
    x[200:, 0] /= 1e19  # so that only some of its parts need a gain
    weight, bias = np.ones(9, np.float32), np.zeros(9, np.float32)
    expected = test_batch_norm.reference(x, weight, bias, eps=eps)
    np.testing.assert_allclose(ops.batch_norm(x, weight, bias, eps=eps, device=device), expected, rtol=0, atol=3e-6)


def test_equal_values_of_any_size_give_the_bias(device):
    x, bias = np.float32([[0], [1e-30], [1e12], [1.1e30], [3e38]]).repeat(101, 1), random(101)
    np.testing.assert_array_equal(ops.layer_norm(x, bias, bias, device=device), np.tile(bias, (5, 1)))
    normed = ops.batch_norm(x.T, bias[:5], bias[:5], device=device)
    np.testing.assert_array_equal(normed, np.tile(bias[:5], (101, 1)))


def test_a_value_far_from_a_given_mean():
    args = np.float32([[3e38]]), *np.float32([[1], [0], [-3e38], [1e38]])
    assert_within(1e-6, ops.batch_norm(*args), test_batch_norm.reference(*args))


@pytest.mark.parametrize("outlier", [4e3, 1e6, 1e30])
@pytest.mark.parametrize("place", [0, 777])
def test_an_outlier_costs_the_rest_of_its_channel_no_digits(place, outlier):
    x, weight, bias = random(16, 1, 2**14), np.float32([1]), np.float32([0])
    x[0, 0, place] = outlier
    expected = test_batch_norm.reference(x, weight, bias)
    np.testing.assert_allclose(
        ops.batch_norm(x, weight, bias), expected, rtol=1e-6, atol=1e-6 * np.median(abs(expected))
    )

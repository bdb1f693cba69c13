"""The ops that compute in f64 keep its digits and its range, which a step through f32 would lose."""

import math

import numpy as np
import pytest

from tests.ops.conftest import assert_close, assert_lean, gpu_kernels, random
from tests.ops.support import sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.errors import ArgumentError
from warpforth.ops.normalization.last_axis_backward import softmax_backward

HUGE = 1e200
SLACK = 0.01  # of the usual tolerance, which makes it 1e-14


def doubles(*shape, seed=0):
    return random(*shape, dtype=np.float64, seed=seed)


def extended(array):
    return array.astype(np.longdouble)


def softmax(x):
    powers = np.exp(extended(x) - x.max(-1, keepdims=True))
    return (powers / powers.sum(-1, keepdims=True)).astype(np.float64)


def correlation(x, weight, bias):
    windows = np.lib.stride_tricks.sliding_window_view(extended(x), weight.shape[2:], (2, 3))
    return (np.einsum("nchwij,fcij->nfhw", windows, extended(weight)) + bias[:, None, None]).astype(np.float64)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("op", ["sum", "max", "min", "argmax"])
@pytest.mark.parametrize(("shape", "axis"), [((7, 131), 1), ((131, 6), 0), ((3, 5, 4), None), ((40_009,), 0)])
def test_reduce(call, shape, axis, op):
    # The values differ only past the digits of an f32.
    x = strided(HUGE * (1 + 1e-9 * doubles(*shape)), np.random.default_rng(len(shape)))
    expected = np.asarray(getattr(np, op)(extended(x), axis)).astype(np.int64 if op == "argmax" else np.float64)
    found = call(ops.reduce, x, op, axis, like=expected)
    np.testing.assert_allclose(found, expected, rtol=1e-15 * (op == "sum"))


def test_a_long_sum_is_compensated():
    x = np.full(2**21 + 7, 0.1)
    assert abs(ops.reduce(x, "sum", device="cpu") - math.fsum(x)) <= 4 * np.spacing(math.fsum(x))


def test_elementwise_keeps_the_digits_of_arrays_numbers_and_literals(call):
    a, b = doubles(5, 12), random(12, dtype=np.float16)
    expected = (a * b + math.pi) * HUGE * 0.1
    assert_close(
        call(ops.elementwise, "{ a b c d } a b F* c F+ d F* 0.1 F*", a, b, math.pi, HUGE, like=a), expected, SLACK
    )


@pytest.mark.parametrize(
    ("number", "expected"), [(HUGE, math.inf), (-HUGE, -math.inf), (3.4028235e38, 2.0**128 - 2**104)]
)
def test_a_number_is_still_rounded_for_f32(call, number, expected):
    x = np.ones(3, np.float32)
    ops.elementwise("F*", x, 2.0)
    assert call(ops.elementwise, "F*", x, number, like=x).tolist() == [expected] * 3


def test_binary_ops(call):
    a, b = doubles(3, 50), doubles(3, 50, seed=1)
    assert call(ops.residual_add, a, b, like=a).tolist() == (a + b).tolist()
    assert_close(call(ops.swiglu, a, b, like=a), b * a / (1 + np.exp(-a)), SLACK)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("length", [1, 37, 1000, 20_011])
def test_softmax_and_its_gradient(call, device, length):
    x, gradient = 30 * doubles(3, length), doubles(3, length, seed=1)
    x[1], x[2, ::2] = -HUGE, HUGE
    expected = softmax(x)
    assert_close(call(ops.softmax, x, like=x), expected, SLACK)
    wanted = expected * (gradient - (gradient * extended(expected)).sum(-1, keepdims=True))
    assert_close(softmax_backward(gradient, expected, device=device), wanted.astype(np.float64))  # it cancels


def test_the_softmax_of_a_gpu_shares_doubles_between_warps():
    x, gradient = doubles(2, 3001), doubles(2, 3001, seed=1)
    y = softmax(x)
    assert_close(sanitized_as_for_a_gpu(ops.softmax, x)[0], y, SLACK)
    wanted = y * (gradient - (gradient * y).sum(-1, keepdims=True))
    assert_close(sanitized_as_for_a_gpu(softmax_backward, gradient, y)[0], wanted, SLACK)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("density", [0.01, 0.9])
def test_spmv_takes_a_scipy_matrix_as_it_is(call, density):
    sparse = pytest.importorskip("scipy.sparse")
    dense = doubles(9, 1500) * (
        np.random.default_rng(0).random((9, 1500)) < density * np.linspace(0, 1, 9)[:, None] ** 6
    )
    matrix, x = sparse.csr_array(dense), HUGE * doubles(1500)
    expected = (extended(dense) @ extended(x)).astype(np.float64)
    assert_close(call(ops.spmv, matrix.indptr, matrix.indices, matrix.data, x, like=expected), expected, SLACK)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("channels", [3, 920])
def test_conv2d(call, channels):
    x, weight, bias = HUGE * doubles(1, channels, 5, 4), doubles(2, channels, 3, 3), doubles(2)
    expected = correlation(x, weight, bias)
    assert_close(call(ops.conv2d, x, weight, bias, like=expected), expected, SLACK)


def test_the_norms_still_say_that_they_take_no_f64():
    with pytest.raises(ArgumentError, match=r"rmsnorm: `x` .*float64"):
        ops.rmsnorm(doubles(2, 3))


def _empty(*shape):
    return np.empty(shape)


_CSR = np.empty(1001, np.int32), np.empty(9000, np.int32), _empty(9000), _empty(1000)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("operation", "args"),
    [
        (ops.reduce, (_empty(2**20), "sum")),
        (ops.reduce, (_empty(4096, 512), "argmax", 0)),
        (ops.residual_add, (_empty(2**20), _empty(2**20))),
        (ops.elementwise, ("F* GELU", _empty(2**20), np.empty(2**20, np.float16))),
        (ops.spmv, _CSR),
        (ops.conv2d, (_empty(64, 16, 32, 32), _empty(64, 16, 3, 3))),
        *((ops.softmax, (_empty(8, length),)) for length in (1000, 8192, 50_257)),
        *((softmax_backward, (_empty(8, length),) * 2) for length in (1000, 8192, 50_257)),
    ],
)
def test_no_kernel_spills(operation, args, arch):
    assert_lean(gpu_kernels(operation, *args), arch)

import functools

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, launched_assembly, random
from tests.ops.normalization import test_last_axis as forward
from tests.ops.normalization.drawn_rows import (
    CPU,
    TYPES,
    assert_all_same_bits,
    draw,
    kernels_for_all_lengths,
    run,
    scattered,
)
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, planning_for, sanitized_as_for_a_gpu
from tests.ops.test_accuracy import extreme_rows
from warpforth.ops.normalization.last_axis_backward import layer_norm_backward, rmsnorm_backward, softmax_backward

each_norm = pytest.mark.parametrize("is_centred", [False, True], ids=["rmsnorm", "layer_norm"])


def backward(is_centred, gradient, x, weight, eps=1e-5, *, wants_weight=True, bias_type="float32", **device):
    if is_centred:
        return layer_norm_backward(gradient, x, weight, eps, wants_weight=wants_weight, bias_type=bias_type, **device)
    return rmsnorm_backward(gradient, x, weight, eps, wants_weight=wants_weight, **device)


def reference(is_centred, gradient, x, weight, eps=1e-5):
    """The gradients of x, the weight and, for layer_norm, the bias."""
    gradient, x, leading = exact(gradient), exact(x), tuple(range(x.ndim - 1))
    weighted = gradient if weight is None else gradient * exact(weight)
    if is_centred:
        x, weighted = (each - each.mean(-1, keepdims=True) for each in (x, weighted))
    variance = (x * x).mean(-1, keepdims=True) + float(np.float32(eps))
    dx = (weighted - x * (weighted * x).mean(-1, keepdims=True) / variance) / np.sqrt(variance)
    return (dx, (gradient * x / np.sqrt(variance)).sum(leading), gradient.sum(leading))[: 2 + is_centred]


def softmax_of(x):
    powers = np.exp(exact(x))
    return powers / powers.sum(-1, keepdims=True)


def softmax_reference(gradient, y):
    return y * (exact(gradient) - (exact(gradient) * y).sum(-1, keepdims=True))


def assert_all_close(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other)


@each_norm
def test_the_reference_is_the_derivative(is_centred):
    operation = forward.layer_norm if is_centred else forward.rmsnorm
    gradient, args = random(3, 7), [exact(each) for each in (random(3, 7, seed=1), *forward.columns(operation, 7))]
    steps = [1e-6 * exact(random(*each.shape, seed=5)) for each in args]
    above, below = (
        forward.reference(operation, *(each + sign * step for each, step in zip(args, steps, strict=True)))
        for sign in (1, -1)
    )
    predicted = sum(map(np.vdot, reference(is_centred, gradient, *args[:2]), steps))
    assert np.vdot(gradient, above - below) / 2 == pytest.approx(predicted, rel=1e-6)


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("seed", range(2, 11))
def test_norms(device, seed):
    (rng, shape, dtype), is_centred = draw(seed), seed % 4 in (1, 2)
    gradient, x = (scattered(random(*shape, dtype=dtype, seed=n), rng) for n in (1, 2))
    weight = scattered(random(shape[-1], dtype=TYPES[rng.integers(3)]), rng) if rng.integers(4) else None
    wants_weight = weight is not None and bool(rng.integers(4))
    bias_type = rng.choice([None, "float32", "float16", "bfloat16"]) if is_centred else None
    options = {"eps": float(rng.choice([0, 1e-5, 0.5])), "wants_weight": wants_weight, "bias_type": bias_type}
    actual = run(device, seed, functools.partial(backward, is_centred), gradient, x, weight, **options)
    types = [x.dtype.name, wants_weight and weight.dtype.name, bias_type]
    assert [each.dtype.name for each in actual] == [name for name in types if name]
    expected = reference(is_centred, gradient, x, weight, options["eps"])
    assert_all_close(actual, [each for each, name in zip(expected, types, strict=False) if name])


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", [2, 4, 7, 10, 21])
def test_softmax(device, seed):
    rng, shape, dtype = draw(seed)
    gradient, y = random(*shape, dtype=dtype) * dtype(100), softmax_of(random(*shape, seed=1))
    [actual] = run(device, seed, softmax_backward, scattered(gradient, rng), scattered(y.astype(dtype), rng))
    assert_close(actual, softmax_reference(gradient, y))


@pytest.mark.sampled(one_in=2)
def test_the_rounding_of_softmax_does_not_magnify_a_large_mean(device):
    gradient, y = (random(3, 24) * 4 + 1000).astype(np.float16), softmax_of(random(3, 24, seed=1))
    assert_close(softmax_backward(gradient, y.astype(np.float16), device=device), softmax_reference(gradient, y))


@pytest.mark.sampled(one_in=3)
@pytest.mark.sweep
@pytest.mark.parametrize(
    ("is_centred", "shape", "dtype"),
    [(True, (3, 67, 24), BF16), (False, (21, 1536), np.float32), (True, (3, 8200), BF16), (False, (3, 17_001), BF16)],
)
def test_a_gpus_groups_take_many_rows_each(device, is_centred, shape, dtype):
    args = random(*shape, dtype=dtype), random(*shape, dtype=dtype, seed=1), random(shape[-1])
    with planning_for(H100._replace(multiprocessors=1)):
        actual = backward(is_centred, *args, device=device)
    assert_all_close(actual, reference(is_centred, *args))


@pytest.mark.sweep
@pytest.mark.sweep
def test_a_gpu_reads_a_row_once():
    gradient, x, weight = random(21, 1536), random(21, 1536, seed=1), random(1536)
    _, [launch, _] = sanitized_as_for_a_gpu(backward, True, gradient, x, weight, multiprocessors=1)
    assert launch.counts.bytes_read["X"] == launch.counts.bytes_read["G"] == x.nbytes


@pytest.mark.sampled(one_in=6)
@each_norm
@pytest.mark.parametrize("eps", [1e-5, 0])
def test_huge_and_tiny_values(device, is_centred, eps):
    x, weight = extreme_rows(101), random(101)
    gradient = np.float32(random(*x.shape) * np.sqrt(np.abs(exact(x)).max(-1, keepdims=True)))
    dx, *_ = backward(is_centred, gradient, x, weight, eps, device=device)
    for row, wanted in zip(dx, reference(is_centred, gradient, x, weight, eps)[0], strict=True):
        np.testing.assert_allclose(row, wanted, rtol=0, atol=2e-6 * np.abs(wanted).max())
    args = random(*x.shape), x, weight, eps
    assert_all_close(backward(is_centred, *args, device=device)[1:], reference(is_centred, *args)[1:])


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(("length", "eps"), [(101, 1e-5), (8191, 1e-5), (20_011, 1e-5), (101, 1e-41)])
def test_a_large_mean_and_equal_values(device, length, eps):
    x = np.float32([[1e6], [0], [1e-30], [9e-4], [1.1e12], [1.1e30], [3e38]]).repeat(length, 1)
    x[0] += random(length)
    args = random(*x.shape), x, random(length), eps
    for actual, expected in zip(backward(True, *args, device=device)[0], reference(True, *args)[0], strict=True):
        assert_close(actual, expected)


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("shape", [(70, 2), (133, 7), (70, 17), (70, 65), (9, 255), (5, 257), (1, 8193), (40, 16_388)])
def test_the_edges_of_each_layout(device, shape):
    shape = shape if device == "cpu" else (min(shape[0], 9), shape[1])
    gradient, x, weight = random(*shape), random(*shape, seed=1), random(shape[1])
    for seed in range(2 if device == "cpu" else 1):
        actual = run(device, seed, functools.partial(backward, True), gradient, x, weight, 0.5)
        assert_all_close(actual, reference(True, gradient, x, weight, 0.5))
        [actual] = run(device, seed, softmax_backward, gradient, np.float32(softmax_of(x)))
        assert_close(actual, softmax_reference(gradient, softmax_of(x)))


@pytest.mark.parametrize("target", [H100, CPU], ids=["gpu", "cpu"])
def test_few_kernels_serve_every_length(target):
    assert len(kernels_for_all_lengths(target, lambda x: backward(True, x, x, x[0]))) <= 8
    assert len(kernels_for_all_lengths(target, lambda x: softmax_backward(x, x))) <= 8


def test_the_sum_over_many_equal_rows():
    gradient, x = np.full((300_001, 2), 0.1, np.float32), np.tile(np.float32([1, 3]), (300_001, 1))
    args = gradient, x, np.ones(2, np.float32)
    for actual, expected in zip(backward(True, *args)[1:], reference(True, *args)[1:], strict=True):
        np.testing.assert_allclose(actual, expected, rtol=3e-6)


@pytest.mark.sweep
def test_neither_batch_nor_alignment_changes_a_bit(device):
    gradient, x, weight = random(21, 1536), random(21, 1536, seed=1), random(1536)
    batch = backward(True, gradient, x, weight, device=device)
    assert_all_same_bits(backward(True, gradient, misaligned(x), weight, device=device), batch)
    assert_same_bits(backward(True, gradient[7], x[7], weight, device=device)[0], batch[0][7])


@pytest.mark.sweep
def test_axes_that_need_several_launches_and_a_broadcast_gradient():
    x, weight = random(*[3] * 5, 4)[:2, :2, :2, :2, :2], random(4)
    gradient = np.broadcast_to(np.float32(2), x.shape)
    assert_all_close(backward(True, gradient, x, weight), reference(True, gradient, x, weight))


def test_views_of_rows_are_not_copied():
    x = random(3, 5, 40)[:, 1:, :32]
    assert plan_of(H100, backward, True, x, x, random(32)).copies == plan_of(H100, softmax_backward, x, x).copies == ()


@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_nothing(device, shape):
    x = random(*shape)
    dx, *sums = backward(True, x, x, random(shape[1]), device=device)
    assert dx.shape == softmax_backward(x, x, device=device).shape == shape
    np.testing.assert_array_equal(sums, np.zeros((2, shape[1])))


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("gradient", lambda x: softmax_backward(x[0], x)),
        ("gradient", lambda x: backward(False, x.astype(np.float16), x, x[0])),
        ("weight", lambda x: backward(False, x, x, x)),
        ("wants_weight", lambda x: backward(False, x, x, None)),
        ("bias_type", lambda x: backward(True, x, x, x[0], bias_type="int8")),
    ],
)
def test_mistakes(name, mistake):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        mistake(random(2, 3))


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(
    ("is_centred", "length", "dtype"),
    [(True, 4096, BF16), (False, 16_384, np.float32), (True, 16_384, BF16), (True, 20_011, BF16)],
)
def test_lean_enough_for_the_whole_grid_to_be_resident(is_centred, length, dtype):
    x = random(2, length, dtype=dtype)
    kernels = gpu_kernels(backward, is_centred, x, x, x[0])
    assert_lean(kernels + gpu_kernels(softmax_backward, x, x), "sm_90")
    assert launched_assembly(kernels[0], "sm_90").registers <= 128

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided, some_shape
from tests.ops.support import misaligned, sanitized_as_for_a_gpu
from warpforth.ops.normalization.batch_norm import batch_norm


def reference(x, *per_channel, eps=1e-5):
    x = np.moveaxis(exact(x), 1, -1)
    others = tuple(range(x.ndim - 1))
    weight, bias, mean, var = [*map(exact, per_channel), x.mean(others), x.var(others)][:4]
    return np.moveaxis((x - mean) / np.sqrt(var + eps) * weight + bias, -1, 1)


def arguments(*shape, dtype=np.float32):
    return random(*shape, dtype=dtype), random(shape[1], seed=1), random(shape[1], seed=2)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        *((shape, np.float32) for shape in [(1, 1), (301, 37), (19, 5, 7, 7), (3, 2, 1536), (1, 3, 10_007)]),
        ((2, 3, 56, 64), np.float16),
    ],
)
def test_the_batchs_own_statistics(call, shape, dtype):
    args = arguments(*shape, dtype=dtype)
    assert_close(call(batch_norm, *args, like=args[0]), reference(*args))


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("shape", [(2, 1031), (4099, 3), (65, 530), (130, 70, 3, 3), (3, 33, 16), (2, 1, 2**15 + 1)])
def test_the_edges_of_parts(call, shape):
    args = arguments(*shape)
    args[0][0] += 5  # so that no channel's values are nearly equal
    assert_close(call(batch_norm, *args, like=args[0]), reference(*args))


def test_given_statistics(call):
    args = *arguments(2, 5, 4864, dtype=BF16), random(5, dtype=np.float16), np.abs(random(5, dtype=BF16))
    assert_close(call(batch_norm, *args, eps=0.5, like=args[0]), reference(*args, eps=0.5))


def test_a_large_mean_and_an_outlier(call):
    x, weight, bias = arguments(7, 2, 10_007)
    x[:, 0] += 1e6
    x[0, 1, 0] = 1e4
    actual, expected = call(batch_norm, misaligned(x), weight, bias, like=x), reference(x, weight, bias)
    for channel in range(2):
        assert_close(actual[:, channel], expected[:, channel])


@pytest.mark.parametrize("shape", [(301, 37), (1, 2, 10_004), (7, 3, 260), (3001, 3)])
def test_the_gpus_variants_have_no_race_in_place(shape):
    args = arguments(*shape)
    expected = reference(*args)
    result, launches = sanitized_as_for_a_gpu(batch_norm, *args, out=args[0])
    assert_close(result, expected)
    assert not any(launch.counts.atomics for launch in launches)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(6))
def test_any_strides(device, seed):
    rng = np.random.default_rng(seed)
    args = arguments(4, *some_shape(rng, 1 + (seed + 2) % 4), dtype=float_type(rng))
    if seed % 3 == 2:
        args = *args, args[1] * 2, np.abs(args[2])
    assert_close(run_strided(device, rng, batch_norm, *args, like=args[0]), reference(*args))


def test_channels_last(call):
    x, weight, bias = arguments(3, 12, 5, 7)
    x = x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
    assert_close(call(batch_norm, x, weight, bias, like=x), reference(x, weight, bias))


def test_more_axes_than_the_kernels_have():
    x, weight, bias = arguments(*[3] * 7)
    x = x[:2, :, :2, :2, :2, :2, :2]
    assert_close(batch_norm(x, weight, bias), reference(x, weight, bias))


def test_more_rows_than_the_grid_has():
    args = arguments(22_000, 3)
    assert_close(batch_norm(*args), reference(*args))


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (2, 3, 0)])
def test_nothing(call, shape):
    call(batch_norm, *arguments(*shape), like=random(*shape))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("x", {"x": random(3)}),
        ("weight", {"weight": random(2)}),
        ("var", {"mean": random(3)}),
        ("mean", {"mean": random(4), "var": random(3)}),
        ("eps", {"eps": "small"}),
    ],
)
def test_mistakes(name, changes):
    with pytest.raises(wf.ArgumentError, match=f"batch_norm: `{name}`"):
        batch_norm(**{"x": random(2, 3), "weight": random(3), "bias": random(3)} | changes)


@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(arch):
    assert "LDG.E.128" in lean_sass(gpu_kernels(batch_norm, *arguments(2, 3, 56, 64, dtype=np.float16)), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x, weight, bias = map(torch.from_numpy, arguments(19, 5, 7, 7))
    expected = torch.nn.functional.batch_norm(x, None, None, weight, bias, training=True)
    torch.testing.assert_close(batch_norm(x, weight, bias), expected)

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, poisoned, random
from tests.ops.normalization.drawn_rows import CPU, TYPES, draw, kernels_for_all_lengths, run, scattered
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, planning_for, sanitized_as_for_a_gpu
from warpforth.ops.normalization.last_axis import layer_norm, rmsnorm, softmax

each_operation = pytest.mark.parametrize("operation", [rmsnorm, layer_norm, softmax])


def columns(operation, length, dtype=np.float32):
    return [random(length, dtype=dtype, seed=n + 1) for n in range({softmax: 0, rmsnorm: 1, layer_norm: 2}[operation])]


def reference(operation, x, *others, eps=1e-5):
    x, *others = map(exact, (x, *others))
    if operation is softmax:
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)
    if operation is rmsnorm:
        return x * others[0] / np.sqrt((x * x).mean(-1, keepdims=True) + eps)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * others[0] + others[1]


@pytest.mark.sampled(one_in=4)
@each_operation
@pytest.mark.parametrize(
    ("shape", "dtype", "other"),
    [
        ((3, 1), np.float32, np.float32),
        ((2, 19, 101), np.float32, np.float32),
        ((3, 1536), np.float32, np.float32),
        ((2, 3584), np.float16, np.float32),
        ((4864,), BF16, BF16),
        ((2, 20_011), np.float32, np.float32),
    ],
)
def test_values(call, operation, shape, dtype, other):
    args = random(*shape, dtype=dtype), *columns(operation, shape[-1], other)
    assert_close(call(operation, *args, like=args[0]), reference(operation, *args))


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("seed", range(13, 22))
def test_any_layout_with_or_without_columns(device, seed):
    (rng, shape, dtype), operation = draw(seed), [rmsnorm, layer_norm, softmax][(seed + seed // 3) % 3]
    x, out = scattered(random(*shape, dtype=dtype), rng), scattered(poisoned(shape, dtype), rng)
    others = columns(operation, shape[-1], TYPES[rng.integers(3)])
    others = [scattered(each, rng) if rng.integers(2) else None for each in others]
    assert run(device, seed, operation, x, *others, out=out)[0] is out
    neutral = [default if each is None else each for each, default in zip(others, (1, 0), strict=False)]
    assert_close(out, reference(operation, x, *neutral))


@pytest.mark.sampled(one_in=4)
@each_operation
def test_a_view_of_rows_is_changed_in_place_with_no_copy(device, operation):
    whole, others = random(3, 5, 140), columns(operation, 100)
    expected, x = whole.copy(), whole[::-1, 1:, 8:108]
    expected[::-1, 1:, 8:108] = operation(x.copy(), *others, device=device)
    assert plan_of(H100, operation, x, *others, out=x).copies == ()
    operation(x, *others, out=x, device=device)
    assert_same_bits(whole, expected)


@pytest.mark.sampled(one_in=2)
@each_operation
@pytest.mark.parametrize("shape", [(19, 100), (3, 1536)])
def test_the_gpus_variants_have_no_race_in_place(operation, shape):
    x, others = random(*shape), columns(operation, shape[-1])
    expected = reference(operation, x, *others)
    _, [launch] = sanitized_as_for_a_gpu(operation, x, *others, out=x)
    assert_close(x, expected)
    assert launch.counts.bytes_read["X"] == x.nbytes


@each_operation
def test_a_row_has_the_same_bits_alone_and_misaligned(device, operation):
    x, others = random(5, 1536), columns(operation, 1536)
    batch = operation(x, *others, device=device)
    assert_same_bits(np.stack([operation(row, *others, device=device) for row in x]), batch)
    assert_same_bits(operation(misaligned(x), *others, device=device), batch)


@pytest.mark.sampled(one_in=6)
@each_operation
def test_blocks_share_a_long_row_and_give_the_bits_of_one_block(device, operation):
    x, others = random(33, 17_001), columns(operation, 17_001)
    for target in (H100._replace(multiprocessors=2), CPU):
        alone, batch = (plan_of(target, operation, each, *others).launches for each in (x[5], x))
        assert all(each.grid[0] > 1 for each in alone) and [each.grid[0] for each in batch] == [1]
    with planning_for(CPU if device == "cpu" else H100._replace(multiprocessors=2)):
        rows = x if device == "cpu" else x[3:6]
        actual = operation(rows, *others, device=device)
        assert_same_bits(operation(rows[2], *others, device=device), actual[2])
    assert_close(actual, reference(operation, rows, *others))


@pytest.mark.sampled(one_in=16)
@each_operation
@pytest.mark.parametrize("length", [2, 3, 8, 9, 17, 32, 33, 64, 65, 127, 132, 513, 8192, 8193, 16_384, 16_388])
def test_the_edges_of_each_layout_in_place(device, operation, length):
    for seed in range(2 if device == "cpu" else 1):
        x, others = random(7 if length < 1000 else 2, length), columns(operation, length)
        expected = reference(operation, x, *others)
        run(device, seed, operation, x, *others, out=x)
        assert_close(x, expected)


@pytest.mark.parametrize("length", [1, 3, 17, 100])
def test_short_rows_share_a_gpus_warp(length):
    [launch] = plan_of(H100, softmax, np.zeros((1000, length), np.float32)).launches
    assert launch.block[0] < max(length / 2, 2) and launch.block[0] * launch.block[1] == 128


@each_operation
@pytest.mark.parametrize("target", [H100, CPU], ids=["gpu", "cpu"])
def test_few_kernels_serve_every_length(operation, target):
    assert len(kernels_for_all_lengths(target, lambda x: operation(x, *[x[0]] * len(columns(operation, 1))))) <= 8


@each_operation
def test_more_rows_than_the_grid_has(operation):
    args = random(65_540, 3), *columns(operation, 3)
    assert_close(operation(*args), reference(operation, *args))


@each_operation
@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_nothing(call, operation, shape):
    x = random(*shape)
    call(operation, x, *columns(operation, shape[-1]), like=x)


@pytest.mark.parametrize("length", [101, 20_011])
def test_softmax_of_extremes(call, length):
    x = random(6, length)
    x[0] *= 1e30
    x[1] -= 1e4
    x[2, :-2] = x[3] = -np.inf
    x[4, 7], x[5, 7] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = reference(softmax, x)
    actual = call(softmax, x, like=x)
    np.testing.assert_allclose(actual, expected, rtol=2e-5)
    assert np.isnan(actual[3:]).all()


@pytest.mark.parametrize("length", [1536, 20_011])
def test_layer_norm_with_a_large_mean(call, length):
    args = random(3, length) + np.float32(1e6), *columns(layer_norm, length)
    assert_close(call(layer_norm, *args, like=args[0]), reference(layer_norm, *args))


def test_rmsnorm_of_squares_past_f16(call):
    args = random(2, 3584, dtype=np.float16) * 5000, random(3584)
    assert_close(call(rmsnorm, *args, eps=1e7, like=args[0]), reference(rmsnorm, *args, eps=1e7))


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("x", lambda x: softmax(x.astype(np.int32))),
        ("x", lambda x: softmax(x[0, 0, ...])),
        ("weight", lambda x: rmsnorm(x, x[0, :2])),
        ("bias", lambda x: layer_norm(x, x[0], x)),
        ("eps", lambda x: rmsnorm(x, x[0], -1)),
        ("out", lambda x: rmsnorm(x, x[0], out=x)),
    ],
)
def test_mistakes(name, mistake):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        mistake(random(2, 3))


@pytest.mark.sweep
@pytest.mark.standin
@each_operation
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(operation, arch):
    def kernels(length, dtype):
        return gpu_kernels(operation, random(2, length, dtype=dtype), *columns(operation, length, dtype))

    sass = lean_sass(kernels(4864, BF16), arch)
    assert "LDG.E.128" in sass and "STG.E.128" in sass
    assert_lean(kernels(20_011, np.float32), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x, weight, bias = map(torch.from_numpy, (random(3, 101), *columns(layer_norm, 101)))
    torch.testing.assert_close(softmax(x), x.softmax(-1))
    torch.testing.assert_close(rmsnorm(x, weight), torch.nn.functional.rms_norm(x, [101], weight, 1e-5))
    torch.testing.assert_close(layer_norm(x, weight, bias), torch.nn.functional.layer_norm(x, [101], weight, bias))

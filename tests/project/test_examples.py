"""Each example, on every device, against NumPy and at sizes other than its own."""

import hashlib
from collections import Counter

import numpy as np
import pytest

import warpforth as wf
from tests import philox
from tests.support import EXAMPLES, ROOT
from warpforth.harness import samples


@pytest.fixture
def example(launch):
    return lambda name, *args, **options: launch((ROOT / f"examples/{name}.forth").read_text(), args, **options)


@pytest.mark.parametrize(("name", "n"), [("matmul", 48), ("matmul-naive", 37)])
def test_matmul(example, name, n):
    a, b, c = np.random.default_rng(3).normal(size=(3, n, n))
    example(name, a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-12)


@pytest.mark.parametrize(("positions", "features"), [(32, 16), (5, 40)])
def test_attention(example, positions, features):
    q, k, v, out = np.random.default_rng(4).normal(size=(4, positions, features))
    example("attention", q, k, v, out)
    weights = np.tril(np.exp(q @ k.T / np.sqrt(features)))
    np.testing.assert_allclose(out, weights @ v / weights.sum(1, keepdims=True), atol=1e-12)


def test_reduction(example):
    values, sums = np.random.default_rng(5).integers(-(2**50), 2**50, (3, 777)), np.full(3, -1)
    example("reduction", values, sums, block=100)
    assert sums.tolist() == values.sum(1).tolist()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("length", [56, 0, 55, 200])
def test_sha256(example, length):
    text, digest = np.random.default_rng(9).integers(0, 256, length, np.uint8), np.zeros(8, np.uint32)
    example("sha256", text, digest)
    assert digest.astype(">u4").tobytes() == hashlib.sha256(text).digest()


def test_histogram(example):
    data, bins = np.random.default_rng(6).integers(0, 256, 20_001, np.uint8), np.zeros(256, np.int32)
    example("histogram", data, bins)
    assert bins.tolist() == np.bincount(data, minlength=256).tolist()


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("block", [None, 45])
def test_prefix_sum(example, dtype, block):
    x = np.random.default_rng(7).integers(-99, 99, (2, 601)).astype(dtype)
    totals = np.full_like(x, 12345)
    example("prefix-sum", x, totals, block=block)
    assert totals.tolist() == x.cumsum(1).tolist()


def seeds_for(device):
    return (None, 1, 2, 5) if device == "cpu" else (None,)


def test_single_pass_scan(example, device):
    x = np.random.default_rng(7).integers(-(2**31), 2**31, 20_001 if device == "cpu" else 4500, np.int32)
    for seed in seeds_for(device):
        example("single-pass-scan", x, totals := np.full(len(x), -1), schedule_seed=seed)
        assert totals.tolist() == x.cumsum(dtype=np.int64).tolist()


def test_hash_table(example, device):
    data = np.random.default_rng(7).integers(0, 60, 700, np.uint32) * 71_582_789
    expected = Counter(data.tolist())
    for seed in seeds_for(device):
        keys, counts, sizes = np.zeros((7, 20), np.uint32), np.zeros((7, 20), np.int32), np.zeros(7, np.int32)
        example("hash-table", data, keys, counts, sizes, schedule_seed=seed)
        for bucket, size in enumerate(sizes):
            found = list(zip(keys[bucket, :size].tolist(), counts[bucket, :size].tolist(), strict=True))
            assert found == sorted(pair for pair in expected.items() if pair[0] % 7 == bucket)


@pytest.mark.parametrize("shape", [(1, 1), (33, 95), (0, 4)])
def test_transpose(example, shape):
    x, y = np.random.default_rng(8).random(shape, np.float32), np.full(shape[::-1], np.nan, np.float32)
    example("transpose", x, y)
    assert y.tolist() == x.T.tolist()


@pytest.mark.parametrize(("p", "seed", "block"), [(0.1, 7, None), (0.75, -(2**40), 33), (0, 1, None), (1, 1, None)])
def test_dropout_has_the_same_bits_on_every_device(example, p, seed, block):
    x, y = np.random.default_rng(9).normal(size=(2, 3001)).astype(np.float32)
    example("dropout", x, y, len(x), p, seed, block=block)
    kept = philox.uniforms(seed, np.arange(len(x)), np.float32) >= np.float32(p)
    assert y.tobytes() == np.divide(x, 1 - np.float32(p), out=np.zeros_like(x), where=kept).tobytes()
    assert kept.mean() == pytest.approx(1 - p, abs=0.03)


def test_mandelbrot(example):
    steps = np.full((512, 512), -1, np.int32)
    example("mandelbrot", steps, grid=(32, 8), fma=False)
    cy, cx = np.meshgrid(np.arange(128) / 200 - 1.28, np.arange(512) / 200 - 2, indexing="ij")
    x, y, expected = np.zeros_like(cx), np.zeros_like(cx), np.full(cx.shape, 40)
    with np.errstate(all="ignore"):
        for step in range(40):
            expected[(x * x + y * y > 4) & (expected == 40)] = step
            x, y = x * x - y * y + cx, 2 * x * y + cy
    assert steps[:128].tolist() == expected.tolist()


# The others would take minutes on the stand-in. `warpforth test examples` runs them all on the CPU.
@pytest.mark.parametrize(
    "path", [each for each in EXAMPLES if "512" not in each.read_text()], ids=lambda path: path.stem
)
def test_examples_meet_their_expectations(launch, path):
    kernel = wf.load(path)
    args = samples.arguments(kernel._declared.analysis.header)
    launch(path.read_text(), args)
    assert kernel._declared.analysis.header.expects
    assert list(samples.mismatches(kernel._declared.analysis.header, args)) == []


def passes(kernel, **launch):
    args = samples.arguments(kernel._declared.analysis.header)
    result = kernel.launch(args, **launch)
    return not list(samples.mismatches(kernel._declared.analysis.header, args)), result, args


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_expectations_need_the_whole_grid(path):
    kernel = wf.load(path)
    has_passed, whole, expected = passes(kernel)
    assert has_passed
    x, y, _ = whole.grid
    for grid in {(1, 1), (x - 1, y), (x, y - 1)} - {(x, 0)}:
        has_passed, _, args = passes(kernel, grid=grid)
        # A grid-stride loop is right with any grid.
        assert has_passed == all(np.array_equal(args[name], expected[name]) for name in args)


@pytest.mark.parametrize(("name", "block"), [("vector-add", 7), ("matmul-naive", (24, 3)), ("mandelbrot", (24, 3))])
def test_the_grid_follows_the_block(name, block):
    assert passes(wf.load(ROOT / f"examples/{name}.forth"), block=block)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_statistics(device, dtype):
    kernels = wf.load_all(ROOT / "examples/several-kernels/statistics.forth")
    x = np.random.default_rng(9).normal(5, 2, (3, 333)).astype(dtype)
    means, deviations, y = np.empty(3, dtype), np.empty(3, dtype), np.empty_like(x)
    for kernel, out in zip(kernels.values(), (means, deviations, y), strict=True):
        kernel(x, out, device=device)
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose([means, deviations], [x.mean(1), x.std(1)], rtol=tolerance)
    np.testing.assert_allclose(y, (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-6)[:, None], atol=tolerance)


@pytest.mark.parametrize("has_bias", [True, False])
def test_layer_norm_on_a_transposed_slice(example, has_bias):
    table = np.random.default_rng(9).normal(size=(200, 12)).astype(np.float32)
    x, weight, bias = table[10:160:2, 3:8].T, table[:75, 0], table[:75, 1] if has_bias else None
    example("layer-norm", x, weight, y := np.zeros((5, 75), np.float32), bias)
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, normal * weight + (bias if has_bias else 0), atol=1e-5)

from unittest import mock

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, poisoned, random
from tests.ops.quantized import FORMATS, matrix
from tests.ops.support import H100, plan_of, sanitized_as_for_a_gpu, strided
from warpforth.ops import kernels
from warpforth.ops.common import ggml
from warpforth.ops.gemm import slabs
from warpforth.ops.gemv import quantized_matvec as planning
from warpforth.ops.gemv.quantized_matvec import quantized_matvec

STAGED = "gemv/quantized-matvec-staged"


def columns_of(weights, format, device):
    """The products with each of the 256 unit vectors, in batches that need no matrix product."""
    batches = np.eye(256, dtype="f").reshape(-1, planning.FEW_VECTORS, 256)
    return np.concatenate([quantized_matvec(weights, each, format, device=device) for each in batches])


def check(call, format, rows, *shape, dtype=np.float32):
    (weights, values), x = matrix(format, rows, shape[-1]), random(*shape, dtype=dtype)
    expected = exact(x) @ values.T
    assert_close(call(quantized_matvec, weights, x, format, like=expected.astype(dtype)), expected)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("rows", "width"), [(1, 256), (13, 1536), (5, 3584), (7, 4864)])
def test_vectors(call, format, rows, width):
    check(call, format, rows, width)


@pytest.mark.parametrize("format", ["q5_0", "q8_0"])
@pytest.mark.parametrize("width", [32, 64, 224, 576])
def test_rows_that_leave_lanes_idle(call, format, width):
    check(call, format, 37, width)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("format", FORMATS)
def test_every_weight_is_decoded_exactly(device, format):
    weights, values = matrix(format, 3, 256)
    np.testing.assert_array_equal(columns_of(weights, format, device), values.T)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("format", "count"), [*((each, 13) for each in FORMATS), ("q5_0", 3), ("q4_k", 16)])
def test_a_row_of_a_batch_has_the_same_bits_alone(device, format, count):
    (weights, _), x = matrix(format, 5, 1536), random(count, 1536)
    alone = [quantized_matvec(weights, each, format, device=device) for each in x]
    np.testing.assert_array_equal(quantized_matvec(weights, x, format, device=device), alone)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("format", "dtype"), [("q4_k", np.float16), ("q8_0", BF16)])
def test_types(call, format, dtype):
    check(call, format, 9, 512, dtype=dtype)


@pytest.mark.parametrize(("rows", "shape"), [(0, (32,)), (3, (0, 32)), (3, (0,)), (3, (40, 0))])
def test_empty_arrays(call, rows, shape):
    check(call, "q8_0", rows, *shape)


def test_a_tall_matrix(call):
    check(call, "q5_0", 2113, 64)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("format", FORMATS)
def test_the_variant_for_a_gpu_is_clean(format):
    """It is the one whose lanes do most, and it reads the weights once for all eight vectors."""
    (weights, values), x, y = matrix(format, 7, 768), random(7, 768), np.empty((7, 7), np.float32)
    defines = {"DECODE": format, "BATCH": 8, "ROWS": 2, "RUN": ggml.FORMATS[format].run}
    kernel = kernels.load("gemv/quantized-matvec", **defines)
    shift = ggml.FORMATS[format].run.bit_length() - 1
    whole = {"PARTS": np.empty(0, np.float32), "SEGMENT": 0, "SPLITS": 1, "SHIFT": shift, "sanitize": True}
    batch, single = (kernel(weights, x[None, None, None, :n], y[None, None, None, :n], **whole) for n in (7, 1))
    assert not batch.findings and not kernel.shared_bytes
    assert batch.counts.bytes_read["W"] == single.counts.bytes_read["W"]
    assert_close(y, exact(x) @ values.T)


@pytest.mark.parametrize(("format", "offset"), [("q4_k", 2), ("q6_k", 2), ("q8_0", 1)])
def test_misaligned_arrays(device, format, offset):
    (weights, values), x = matrix(format, 3, 256), random(257)[1:]
    moved = np.concatenate([np.zeros(offset, np.uint8), weights.ravel()])[offset:].reshape(weights.shape)
    assert_close(quantized_matvec(moved, x, format, device=device), values @ exact(x))


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("format", "q4_1"),
        ("format", ["q8_0"]),
        ("weights", np.zeros((3, 22), np.uint8)),
        ("weights", np.zeros(34, np.uint8)),
        ("weights", np.zeros((3, 34), np.int8)),
        ("x", random(33)),
        ("x", np.float32(1)[...]),
        ("x", random(32, dtype=np.float64)),
        ("out", random(1, 3)),
    ],
)
def test_mistakes(argument, value):
    args = {"weights": np.zeros((3, 34), np.uint8), "x": random(32), "format": "q8_0"}
    with pytest.raises(wf.ArgumentError, match=f"quantized_matvec: `{argument}`"):
        quantized_matvec(**args | {argument: value})


@pytest.mark.sampled(one_in=6)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("format", FORMATS)
def test_the_largest_variant_is_lean(format, arch):
    weights = np.empty((2113, matrix(format, 1, 2048)[0].size), np.uint8)
    launched = gpu_kernels(quantized_matvec, weights, random(8, 2048), format)
    with mock.patch.object(planning, "_LEAST_STAGED_SIDE", 10_000):
        launched += gpu_kernels(quantized_matvec, weights, random(8, 2048), format)
    assert_lean(launched, arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    (weights, values), x = matrix("q5_0", 5, 576), random(576)
    result = quantized_matvec(torch.from_numpy(weights), torch.from_numpy(x), "q5_0", device="cpu")
    assert_close(result.numpy(), values @ exact(x))


@pytest.fixture
def staged(monkeypatch):
    """Small matrices get the kernel that a GPU has for large ones."""
    monkeypatch.setattr(planning, "_LEAST_STAGED_SIDE", 1)


STAGED_CASES = [
    ("q4_k", 33, 1280, 1),  # a second step, in which three warps are idle
    ("q6_k", 40, 768, 3),  # rows and chunks that start at any even byte
    ("q5_0", 8, 1312, 2),  # a short last chunk
    ("q4_0", 5, 4096, 5),
    ("q5_k", 3, 2304, 1),
    ("q6_k", 3, 2048, 1),
    ("q8_0", 16, 288, 1),
    ("q4_0", 1, 33024, 1),  # compensated sums
]


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize(("format", "rows", "width", "count"), STAGED_CASES)
def test_the_staged_kernel(device, staged, format, rows, width, count):
    (weights, values), x = matrix(format, rows, width), random(count, width)
    assert [each.kernel for each in plan_of(H100, quantized_matvec, weights, x, format).launches] == [STAGED]
    if device == "cpu":
        result, _ = sanitized_as_for_a_gpu(quantized_matvec, weights, x, format)
    else:
        result = quantized_matvec(weights, x, format, device=device)
    assert_close(result, exact(x) @ values.T)


@pytest.mark.sweep
def test_blocks_that_stay_for_further_rows(staged):
    (weights, values), x = matrix("q6_k", 104, 2304), random(2304)
    result, _ = sanitized_as_for_a_gpu(quantized_matvec, weights, x, "q6_k", multiprocessors=1)
    assert_close(result, values @ exact(x))


@pytest.mark.sweep
@pytest.mark.parametrize("format", ["q4_k", "q6_k", "q4_0"])
def test_the_staged_kernel_decodes_exactly_and_keeps_a_rows_bits(device, staged, format):
    if device == "cpu":
        pytest.skip("the CPU has no staged kernel")
    weights, values = matrix(format, 8, 256)
    np.testing.assert_array_equal(columns_of(weights, format, device), values.T)
    x = random(6, 256)
    alone = [quantized_matvec(weights, each, format, device=device) for each in x]
    np.testing.assert_array_equal(quantized_matvec(weights, x, format, device=device), alone)


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize("seed", range(6))
def test_random_shapes_and_strides(device, seed):
    rng = np.random.default_rng(seed)
    format, dtype = list(FORMATS)[seed], [np.float32, BF16, np.float16][seed % 3]
    leading = [(2, 3), (3, 20), (), (2,) * 4, (17,), (2,) * 6][seed]
    (weights, values), x = matrix(format, int(rng.integers(1, 40)), 512), random(*leading, 512, dtype=dtype)
    expected = exact(x) @ values.T
    arrays = weights, x, poisoned(expected.shape, dtype)
    weights, x, out = (strided(each, rng, has_unit_stride=rng.random() < 0.7) for each in arrays)
    assert quantized_matvec(weights, x, format, out=out, device=device) is out
    assert_close(out, expected)


@pytest.mark.parametrize(("count", "first_kernel"), [(2, STAGED), (20, "gather/quantized-embedding")])
def test_views_are_not_copied(count, first_kernel):
    weights, x = np.empty((4096, 5 * 144), np.uint8)[::2, 144:], np.empty((count, 3, 1100), BF16)[:, :2, 3:1027]
    out = np.empty((2, count, 2050), BF16).transpose(1, 0, 2)[..., 1:-1]
    plan = plan_of(H100, quantized_matvec, weights, x, "q4_k", out=out)
    assert (plan.copies, plan.launches[0].kernel) == ((), first_kernel)


@pytest.mark.sweep
def test_many_rows_in_several_slabs(call, monkeypatch):
    monkeypatch.setattr(slabs, "_SLAB_BYTES", 1)
    monkeypatch.setattr(slabs, "_SLAB_BYTES_FOR_VECTOR_WARPS", 1)
    check(call, "q4_0", 300, 33, 64)


def test_a_large_matrix_is_never_decoded_whole():
    weights, x = np.empty((128_256, 2304), np.uint8), np.empty((64, 4096), np.float32)
    plan = plan_of(H100, quantized_matvec, weights, x, "q4_k")
    assert sum(each.length * each.itemsize for each in plan.scratch) < weights.nbytes / 2


@pytest.mark.parametrize(("rows", "count"), [(3, 70), (33, 17)])
def test_many_vectors(call, rows, count):
    """Few rows of weights stay with the kernel for vectors, whose blocks then share those out."""
    check(call, "q8_0", rows, count, 64)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("format", "width", "count"), [("q8_0", 32, 1), ("q4_0", 64, 5), ("q8_0", 12_320, 5)])
def test_a_gpus_plans_for_short_and_long_rows_are_clean(format, width, count):
    (weights, values), x = matrix(format, 35, width), random(count, width)
    result, launches = sanitized_as_for_a_gpu(quantized_matvec, weights, x, format)
    assert len(launches) == (2 if width > 8192 else 1)
    assert_close(result, exact(x) @ values.T)


@pytest.mark.sampled(one_in=2)
def test_a_long_row_of_a_batch_has_the_same_bits_alone(device):
    (weights, _), x = matrix("q8_0", 2, 8448), random(9, 8448)
    alone = [quantized_matvec(weights, each, "q8_0", device=device) for each in x]
    np.testing.assert_array_equal(quantized_matvec(weights, x, "q8_0", device=device), alone)

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, random
from warpforth.ops import kernels
from warpforth.ops.common import ggml
from warpforth.ops.gemv.quantized_matvec import quantized_matvec

gguf = pytest.importorskip("gguf")

# Where each block has its halves, which must be finite.
FORMATS = dict.fromkeys(["q4_k", "q5_k"], slice(0, 4)) | {"q6_k": slice(208, 210)}
FORMATS |= dict.fromkeys(["q4_0", "q5_0", "q8_0"], slice(0, 2))


def matrix(format, rows, width):
    """Random blocks, and what they stand for."""
    kind = gguf.GGMLQuantizationType[format.upper()]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng([rows, width]).integers(0, 256, (rows * width // length, size), np.uint8)
    halves = blocks[:, FORMATS[format]]
    halves[:] = (random(len(blocks), halves.shape[1] // 2) / 256).astype(np.float16).view(np.uint8)
    values = gguf.quants.dequantize(blocks, kind) if blocks.size else []
    return blocks.reshape(rows, width // length * size), exact(values).reshape(rows, width)


def check(call, format, rows, *shape, dtype=np.float32):
    (weights, values), x = matrix(format, rows, shape[-1]), random(*shape, dtype=dtype)
    expected = exact(x) @ values.T
    assert_close(call(quantized_matvec, weights, x, format, like=expected.astype(dtype)), expected)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("rows", "width"), [(1, 256), (13, 1536), (5, 3584), (7, 4864)])
def test_vectors(call, format, rows, width):
    check(call, format, rows, width)


@pytest.mark.parametrize("format", ["q5_0", "q8_0"])
@pytest.mark.parametrize("width", [32, 224, 576])
def test_rows_that_leave_lanes_idle(call, format, width):
    check(call, format, 37, width)


@pytest.mark.parametrize("format", FORMATS)
def test_every_weight_is_decoded_exactly(device, format):
    weights, values = matrix(format, 3, 256)
    np.testing.assert_array_equal(quantized_matvec(weights, np.eye(256, dtype="f"), format, device=device), values.T)


@pytest.mark.parametrize(("format", "count"), [*((each, 19) for each in FORMATS), ("q5_0", 3)])
def test_a_row_of_a_batch_has_the_same_bits_alone(device, format, count):
    (weights, _), x = matrix(format, 5, 1536), random(count, 1536)
    alone = [quantized_matvec(weights, each, format, device=device) for each in x]
    np.testing.assert_array_equal(quantized_matvec(weights, x, format, device=device), alone)


@pytest.mark.parametrize(("format", "dtype"), [("q4_k", np.float16), ("q8_0", BF16)])
def test_types(call, format, dtype):
    check(call, format, 9, 512, dtype=dtype)


@pytest.mark.parametrize(("rows", "shape"), [(0, (32,)), (3, (0, 32)), (3, (0,))])
def test_empty_arrays(call, rows, shape):
    check(call, "q8_0", rows, *shape)


def test_a_tall_matrix(call):
    check(call, "q5_0", 2113, 64)


def test_a_batch_past_the_limit_of_the_grid():
    (weights, values), x = matrix("q8_0", 1, 32), random(8 * 65535 + 3, 32)
    assert_close(quantized_matvec(weights, x, "q8_0", device="cpu"), exact(x) @ values.T)


@pytest.mark.parametrize("format", FORMATS)
def test_the_variant_for_a_gpu_is_clean(format):
    """It is the one whose lanes do most, and it reads the weights once for all eight vectors."""
    (weights, values), x, y = matrix(format, 7, 768), random(7, 768), np.empty((7, 7), np.float32)
    defines = {"DECODE": format, "BATCH": 8, "ROWS": 2, "RUN": ggml.FORMATS[format].run}
    kernel = kernels.load("gemv/quantized-matvec", **defines)
    batch, single = kernel(weights, x, y, sanitize=True), kernel(weights, x[:1], y[:1], sanitize=True)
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
        ("x", random(1, 1, 32)),
        ("x", random(32, dtype=np.float64)),
        ("out", random(1, 3)),
    ],
)
def test_mistakes(argument, value):
    args = {"weights": np.zeros((3, 34), np.uint8), "x": random(32), "format": "q8_0"}
    with pytest.raises(wf.ArgumentError, match=f"quantized_matvec: `{argument}`"):
        quantized_matvec(**args | {argument: value})


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("format", FORMATS)
def test_the_largest_variant_is_lean(format, arch):
    assert_lean(gpu_kernels(quantized_matvec, matrix(format, 2113, 256)[0], random(8, 256), format), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    (weights, values), x = matrix("q5_0", 5, 576), random(576)
    result = quantized_matvec(torch.from_numpy(weights), torch.from_numpy(x), "q5_0", device="cpu")
    assert_close(result.numpy(), values @ exact(x))

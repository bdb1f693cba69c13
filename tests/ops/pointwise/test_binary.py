import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided, some_shape
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, sanitized_as_for_a_gpu
from tests.ops.test_plans import CPU
from warpforth.ops.pointwise.binary import residual_add, swiglu, swiglu_backward

each_operation = pytest.mark.parametrize("operation", [residual_add, swiglu])


def reference(operation, a, b):
    a, b = exact(a), exact(b)
    return a + b if operation is residual_add else b * a / (1 + np.exp(-a))


def swiglu_gradients(gradient, gate, up):
    """The gate's is by the complex step, which needs no formula for the derivative."""
    gradient, gate, up = exact(gradient), exact(gate) + 1e-30j, exact(up)
    silu = gate / (1 + np.exp(-gate))
    return np.asarray(gradient * up * silu.imag * 1e30), np.asarray(gradient * silu.real)


def operands(*shape, dtype=np.float32):
    return random(*shape, dtype=dtype), random(*shape, dtype=dtype, seed=1)


@pytest.mark.sampled(one_in=2)
@each_operation
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        *((shape, np.float32) for shape in [(), (0, 3), (3, 0), (2, 19, 101), (1031,), (3, 1536)]),
        ((2, 3584), np.float16),
        ((2, 4864), BF16),
    ],
)
def test_values(call, operation, shape, dtype):
    a, b = operands(*shape, dtype=dtype)
    assert_close(call(operation, a, b, like=a), np.asarray(reference(operation, a, b)))


@each_operation
@pytest.mark.parametrize("which", [0, 1])
def test_the_gpus_variant_has_no_race_in_place(operation, which):
    pair = operands(5, 1536)
    expected = reference(operation, *pair)
    result, _ = sanitized_as_for_a_gpu(operation, *pair, out=pair[which])
    assert_close(result, expected)


@each_operation
def test_a_row_has_the_same_bits_alone_and_misaligned(device, operation):
    a, b = operands(3, 1536)
    batch = operation(a, b, device=device)
    assert_same_bits(np.stack([operation(*rows, device=device) for rows in zip(a, b, strict=True)]), batch)
    assert_same_bits(operation(a, misaligned(b), device=device), batch)


@each_operation
def test_more_rows_than_the_grid_has(operation):
    a, b = (each[:, :9] for each in operands(65_540, 10))
    assert_close(operation(a, b), reference(operation, a, b))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6))
def test_any_strides(device, seed):
    rng, operation = np.random.default_rng(seed), [residual_add, swiglu][seed % 2]
    a, b = operands(*some_shape(rng, 1 + seed % 4), dtype=float_type(rng))
    assert_close(run_strided(device, rng, operation, a, b, like=a), reference(operation, a, b))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6))
def test_swiglus_gradients(device, seed):
    rng = np.random.default_rng(seed)
    gate, up = operands(*some_shape(rng, (seed + 2) % 5), dtype=float_type(rng))
    gradient = random(*gate.shape, dtype=float_type(rng), seed=2)
    actual = run_strided(device, rng, swiglu_backward, gradient, gate, up)
    for result, expected in zip(actual, swiglu_gradients(gradient, gate, up), strict=True):
        assert result.dtype == gate.dtype
        assert_close(result, expected)


def test_swiglus_gradients_at_extremes_from_a_sum(device):
    gate = np.float32([[-1e30, -200, 0, 200, 1e30, np.nan]] * 2)
    dgate, dup = swiglu_backward(np.broadcast_to(np.float32(2), gate.shape), gate, np.ones_like(gate), device=device)
    np.testing.assert_array_equal(dgate, [[0, 0, 1, 2, 2, np.nan]] * 2)
    np.testing.assert_array_equal(dup, 2 * np.maximum(gate, 0))


def test_swiglus_gradients_of_nothing():
    assert [each.shape for each in swiglu_backward(*[random(0, 3)] * 3)] == [(0, 3)] * 2


def test_the_halves_of_a_fused_projection_in_place(device):
    fused = random(2, 3, 48)
    gate, up = fused[..., :24], fused[..., 24:]
    expected, before = reference(swiglu, gate, up), up.copy()
    assert_close(swiglu(gate, up, out=gate, device=device), expected)
    assert_same_bits(up, before)


def test_axes_that_merge_are_merged():
    a, b = operands(7, 5, 2)
    for left, right, out in (a, b, None), (a.T, b.T, a.T):
        [launch] = plan_of(H100, residual_add, left, right, out=out).launches
        assert launch.arguments["Y"].shape == (1, 1, 1, 1, 70)


def test_swiglu_of_extremes(call):
    gate = np.array([-1e30, -200, 200, 1e30, np.nan, 0, 0, 0], np.float32)
    np.testing.assert_array_equal(call(swiglu, gate, np.ones_like(gate), like=gate), np.maximum(gate, 0))


def test_mistakes():
    a, b = operands(2, 3)
    with pytest.raises(wf.ArgumentError, match="`b` has the shape"):
        residual_add(a, b[0])
    with pytest.raises(wf.ArgumentError, match="`up` holds float16"):
        swiglu(a, b.astype(np.float16))
    with pytest.raises(wf.ArgumentError, match="`gradient` has the shape"):
        swiglu_backward(a[0], a, b)


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@each_operation
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(operation, arch):
    sass = lean_sass(gpu_kernels(operation, *operands(2, 4864, dtype=BF16)), arch)
    assert "LDG.E.128" in sass and "STG.E.128" in sass


@pytest.mark.standin
def test_fused_halves_are_lean_and_wide():
    fused = random(2, 9728, dtype=BF16)
    gate, up = fused[:, :4864], fused[:, 4864:]
    sass = lean_sass(gpu_kernels(swiglu_backward, gate.copy(), gate, up), "sm_90")
    assert (sass.count("LDG.E.128"), sass.count("STG.E.128")) == (3, 2)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    a, b = (torch.from_numpy(each).bfloat16() for each in operands(2, 4864))
    torch.testing.assert_close(residual_add(a, b), a + b)
    torch.testing.assert_close(swiglu(a, b), torch.nn.functional.silu(a) * b)


@pytest.mark.parametrize("shape", [(64, 2), (2, 4099, 5)])
def test_thin_rows_beside_a_transposed_input_fill_their_vectors(call, shape):
    a, b = random(*shape), random(*shape, seed=1).swapaxes(-1, -2).copy().swapaxes(-1, -2)
    np.testing.assert_array_equal(call(residual_add, a, b, like=a), a + b)
    (launch,) = plan_of(CPU, residual_add, a, b).launches
    assert launch.arguments["Y"].shape[-1] == shape[-2]

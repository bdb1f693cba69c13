import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.support import assert_same_bits, misaligned, sanitized_as_for_a_gpu
from warpforth.ops.pointwise.binary import residual_add, swiglu

each_operation = pytest.mark.parametrize("operation", [residual_add, swiglu])


def reference(operation, a, b):
    a, b = exact(a), exact(b)
    return a + b if operation is residual_add else b * a / (1 + np.exp(-a))


def operands(*shape, dtype=np.float32):
    return random(*shape, dtype=dtype), random(*shape, dtype=dtype, seed=1)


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
    result, [launch] = sanitized_as_for_a_gpu(operation, *pair, out=pair[which])
    assert_close(result, expected)
    assert launch.grid[1] == 5


@each_operation
def test_a_row_has_the_same_bits_alone_and_misaligned(device, operation):
    a, b = operands(3, 1536)
    batch = operation(a, b, device=device)
    assert_same_bits(np.stack([operation(*rows, device=device) for rows in zip(a, b, strict=True)]), batch)
    assert_same_bits(operation(a, misaligned(b), device=device), batch)


@each_operation
def test_more_rows_than_the_grid_has(operation):
    a, b = operands(65_540, 3)
    assert_close(operation(a, b), reference(operation, a, b))


def test_swiglu_of_extremes(call):
    gate = np.array([-1e30, -200, 200, 1e30, np.nan, 0, 0, 0], np.float32)
    np.testing.assert_array_equal(call(swiglu, gate, np.ones_like(gate), like=gate), np.maximum(gate, 0))


def test_mistakes():
    a, b = operands(2, 3)
    with pytest.raises(wf.ArgumentError, match="`b` has the shape"):
        residual_add(a, b[0])
    with pytest.raises(wf.ArgumentError, match="`up` holds float16"):
        swiglu(a, b.astype(np.float16))


@pytest.mark.standin
@each_operation
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(operation, arch):
    sass = lean_sass(gpu_kernels(operation, *operands(2, 4864, dtype=BF16)), arch)
    assert "LDG.E.128" in sass and "STG.E.128" in sass


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    a, b = (torch.from_numpy(each).bfloat16() for each in operands(2, 4864))
    torch.testing.assert_close(residual_add(a, b), a + b)
    torch.testing.assert_close(swiglu(a, b), torch.nn.functional.silu(a) * b)

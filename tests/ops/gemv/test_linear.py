import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from warpforth.ops import linear


@pytest.mark.parametrize(
    ("rows", "shape", "weights", "vectors"),
    [
        (13, (576,), BF16, np.float32),
        (5, (3, 1000), np.float16, np.float16),
        (7, (11, 33), np.float32, BF16),
        (1, (1,), np.float32, np.float32),
        (2113, (8,), BF16, np.float32),
        (0, (4,), np.float32, np.float32),
        (3, (0, 4), np.float32, np.float32),
        (3, (0,), np.float32, np.float32),
    ],
)
def test_values(call, rows, shape, weights, vectors):
    weight, x = random(rows, shape[-1], dtype=weights, seed=1), random(*shape, dtype=vectors)
    expected = exact(x) @ exact(weight).T
    assert_close(call(linear, x, weight, like=expected.astype(vectors)), expected)


def test_weights_that_are_not_aligned_for_wide_loads(call):
    weight, x = random(641, dtype=BF16)[1:].reshape(10, 64), random(64)
    assert_close(call(linear, x, weight, like=x[:10]), exact(x) @ exact(weight).T)


def test_a_row_of_a_batch_has_the_same_bits_alone(device):
    weight, x = random(5, 1000, dtype=BF16), random(11, 1000)
    alone = [linear(each, weight, device=device) for each in x]
    np.testing.assert_array_equal(linear(x, weight, device=device), alone)


def test_widths_must_agree():
    with pytest.raises(wf.ArgumentError, match=r"`weight` has the shape \(3, 4\), but needs \(3, 5\)"):
        linear(random(5), random(3, 4))


@pytest.mark.standin
def test_the_largest_variant_keeps_to_registers():
    assert "LDG.E.128" in lean_sass(gpu_kernels(linear, random(8, 64), random(2200, 64, dtype=BF16)), "sm_90")

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.support import assert_same_bits, misaligned, sanitized_as_for_a_gpu
from warpforth.ops.rotary.rope import rope

each_layout = pytest.mark.parametrize("layout", ["adjacent", "half"])


def reference(x, positions, layout, theta=10000.0):
    x, size = exact(x), x.shape[-1]
    first, second = np.s_[..., 0::2], np.s_[..., 1::2]
    if layout == "half":
        first, second = np.s_[..., : size // 2], np.s_[..., size // 2 :]
    angles = exact(positions)[:, None, None] * theta ** (-np.arange(0, size, 2) / size)
    turned = (x[first] + 1j * x[second]) * np.exp(1j * angles)
    x[first], x[second] = turned.real, turned.imag
    return x


def scattered(count, dtype=np.int64):
    return np.random.default_rng(count).integers(0, 5000, count).astype(dtype)


@each_layout
@pytest.mark.parametrize(
    ("shape", "dtype", "index"),
    [
        *((shape, np.float32, np.int64) for shape in [(3, 12, 128), (1, 1, 2), (5, 7, 202), (0, 2, 4), (2, 0, 4)]),
        ((2, 9, 64), np.float16, np.int32),
        ((2, 3, 1040), BF16, np.int64),
    ],
)
def test_values(call, layout, shape, dtype, index):
    x, positions = random(*shape, dtype=dtype), scattered(shape[0], index)
    assert_close(call(rope, x, positions, layout=layout, like=x), reference(x, positions, layout))


@pytest.mark.parametrize("theta", [1, 1e4, 1e6])
def test_far_positions(call, theta):
    x, positions = random(5, 12, 128), np.array([0, 100_000, -100_000, 99_999, 10_000_019])
    actual = call(rope, x, positions, layout="half", theta=theta, like=x)
    np.testing.assert_allclose(actual, reference(x, positions, "half", theta), rtol=0, atol=4e-6)
    assert_same_bits(actual[0], x[0])


@each_layout
@pytest.mark.parametrize("shape", [(3, 12, 128), (5, 7, 202)])
def test_the_gpus_variants_have_no_race_in_place(layout, shape):
    x, positions = random(*shape), scattered(shape[0])
    expected = reference(x, positions, layout)
    _, [launch] = sanitized_as_for_a_gpu(rope, x, positions, layout=layout, out=x)
    assert_close(x, expected)
    assert launch.grid[1] == shape[0]


@each_layout
def test_a_row_has_the_same_bits_alone_and_misaligned(device, layout):
    x, positions = random(3, 12, 128), scattered(3)
    batch = rope(x, positions, layout=layout, device=device)
    rows = [rope(x[m : m + 1], positions[m : m + 1], layout=layout, device=device) for m in range(3)]
    assert_same_bits(np.concatenate(rows), batch)
    assert_same_bits(rope(misaligned(x), positions, layout=layout, device=device), batch)


def test_more_rows_than_the_grid_has(device):
    x, positions = random(65_540, 1, 2), scattered(65_540)
    assert_close(rope(x, positions, layout="half", device=device), reference(x, positions, "half"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", random(2, 4)),
        ("x", random(2, 1, 3)),
        ("positions", scattered(3)),
        ("positions", random(2)),
        ("layout", "neox"),
        ("theta", 0),
    ],
)
def test_mistakes(name, value):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        rope(**{"x": random(2, 1, 4), "positions": scattered(2), "layout": "half", name: value})


@pytest.mark.standin
@each_layout
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(layout, arch):
    sass = lean_sass(gpu_kernels(rope, random(2, 12, 128, dtype=BF16), scattered(2), layout=layout), arch)
    assert "LDG.E.128" in sass and "STG.E.128" in sass


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x = random(3, 12, 128)
    actual = rope(torch.from_numpy(x), torch.arange(3), layout="half")
    assert_close(actual.numpy(), reference(x, np.arange(3), "half"))

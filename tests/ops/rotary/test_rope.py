import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided
from tests.ops.support import assert_same_bits, misaligned, sanitized_as_for_a_gpu
from warpforth.ops.rotary.rope import rope, rope_backward

each_layout = pytest.mark.parametrize("layout", ["adjacent", "half"])


def reference(x, positions, layout, theta=10000.0):
    x, size = exact(x), x.shape[-1]
    first, second = np.s_[..., 0::2], np.s_[..., 1::2]
    if layout == "half":
        first, second = np.s_[..., : size // 2], np.s_[..., size // 2 :]
    angles = exact(positions)[..., None, None] * theta ** (-np.arange(0, size, 2) / size)
    turned = (x[first] + 1j * x[second]) * np.exp(1j * angles)
    x[first], x[second] = turned.real, turned.imag
    return x


def scattered(count, dtype=np.int64):
    return np.random.default_rng(count).integers(0, 5000, count).astype(dtype)


@pytest.mark.sampled(one_in=2)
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


def random_problem(rng):
    tokens = rng.choice([1, 2, 3], rng.choice([1, 2, 2])).tolist()
    x = random(*tokens, int(rng.choice([1, 3, 20])), int(rng.choice([2, 6, 64, 80])), dtype=float_type(rng))
    shape = tokens if len(tokens) == 1 else np.where(rng.random(2) < 0.3, 1, tokens)[rng.choice([0, 0, 1, 2]) :]
    options = {"layout": str(rng.choice(["adjacent", "half"])), "theta": float(rng.choice([100, 5e5]))}
    return x, np.asarray(rng.integers(-5000, 5000, shape)), options


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6))
def test_any_strides(device, seed):
    x, positions, options = random_problem(rng := np.random.default_rng(seed))
    assert_close(run_strided(device, rng, rope, x, positions, like=x, **options), reference(x, positions, **options))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6, 12))
def test_the_gradient_is_by_the_transposed_jacobian(device, seed):
    gradient, positions, options = random_problem(rng := np.random.default_rng(seed))
    units = np.eye(gradient.shape[-1])
    columns = [reference(np.broadcast_to(unit, gradient.shape).copy(), positions, **options) for unit in units]
    expected = np.stack([(column * exact(gradient)).sum(-1) for column in columns], -1)
    assert_close(run_strided(device, rng, rope_backward, gradient, positions, **options), expected)


def test_slices_of_a_fused_projection_in_place(device):
    fused, positions = random(2, 5, 8, 16), scattered(5)
    expected = np.concatenate([reference(fused[:, :, :6], positions, "half"), fused[:, :, 6:]], 2)
    for heads in fused[:, :, :4], fused[:, :, 4:6]:
        rope(heads, positions, layout="half", out=heads, device=device)
    assert_close(fused, expected)


@pytest.mark.parametrize("shape", [(2,), (3, 3), (1, 2, 3)])
def test_positions_must_broadcast_to_the_tokens(shape):
    with pytest.raises(wf.ArgumentError, match=r"`positions` has the shape .*, but must broadcast to \(2, 3\)"):
        rope(random(2, 3, 1, 4), np.zeros(shape, np.int32), layout="half")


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


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@each_layout
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(layout, arch):
    x = random(3, 12, 2, 128, dtype=BF16).transpose(0, 2, 1, 3)
    sass = lean_sass(gpu_kernels(rope, x, scattered(2), layout=layout), arch)
    assert "LDG.E.128" in sass and "STG.E.128" in sass


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x = random(3, 12, 128)
    actual = rope(torch.from_numpy(x), torch.arange(3), layout="half")
    assert_close(actual.numpy(), reference(x, np.arange(3), "half"))

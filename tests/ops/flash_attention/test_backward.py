"""Attention's backward pass, on the CPU and as both sm_80 and sm_90. Its `result` and `lse` come from the oracle."""

import numpy as np
import pytest

from tests.ops.conftest import BF16, assert_close, random
from tests.ops.flash_attention import gradients
from tests.ops.support import assert_same_bits
from warpforth import ops
from warpforth.ops.flash_attention.backward import attention_backward, attention_packed_backward

F16, F32 = np.float16, np.float32


@pytest.fixture
def device(tile_device):
    return tile_device


def inputs(queries, keys, dtype=F16, *, batch=1, heads=1, group=1, widths=(24, 24)):
    """The gradient, q, k and v."""
    sizes = [(group, queries, widths[1]), (group, queries, widths[0]), (1, keys, widths[0]), (1, keys, widths[1])]
    return [random(batch, heads * n, *rest, dtype=dtype, seed=seed) for seed, (n, *rest) in enumerate(sizes)]


def check(device, arrays, lse_gradient=None, *, lay_out=lambda array: array, **options):
    """Four arrays are a batch, and six are packed. On the CPU it also sanitizes."""
    is_packed = len(arrays) == 6
    expected = (gradients.of_packed if is_packed else gradients.of_a_batch)(*arrays, lse_gradient, **options)
    arrays = [*arrays, expected.result.astype(arrays[0].dtype), expected.lse.astype(F32)]
    arrays = [lay_out(each) for each in (*arrays, lse_gradient) if each is not None]
    backward = attention_packed_backward if is_packed else attention_backward
    found = backward(*arrays, **options, device=device)
    for actual, wanted in zip(found, expected.gradients, strict=True):
        assert actual.dtype == arrays[0].dtype
        assert_gradient(actual, wanted)
    if device == "cpu":
        with ops.sanitized() as launches:
            again = backward(*arrays, **options)
        assert [str(finding) for launch in launches for finding in launch.findings] == []
        for pair in zip(again, found, strict=True):
            assert_same_bits(*pair)
    return found


def assert_gradient(actual, expected):
    """A query with one key has no gradient, by a difference of terms near 1 that rounding does not quite cancel."""
    padded = np.append(actual, actual.dtype.type(1)), np.append(expected, 1)
    assert actual.shape == expected.shape
    assert_close(*padded, slack=4)


def test_the_oracle_agrees_with_finite_differences():
    gradient, *arrays = inputs(5, 7, np.float64, group=2, widths=(3, 2))
    lse_gradient, options = random(1, 2, 5), {"causal": True, "window": 4, "softcap": 1.5, "mask": random(5, 7)}

    def loss(arrays):
        result, lse, _ = gradients.of_a_batch(gradient, *arrays, **options)
        return (result * gradient).sum() + (lse * lse_gradient).sum()

    for n, found in enumerate(gradients.of_a_batch(gradient, *arrays, lse_gradient, **options).gradients):
        step = 1e-6 * random(*found.shape, dtype=np.float64, seed=9)
        above, below = (loss([*arrays[:n], arrays[n] + sign * step, *arrays[n + 1 :]]) for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx((found * step).sum(), rel=1e-6)


def drawn_options(rng):
    causal = bool(rng.integers(3))
    window = int(rng.choice([1, 7, 64, 100])) if causal and rng.integers(2) else None
    return {"causal": causal, "window": window, "scale": rng.choice([None, 0.1, -0.2])}


def drawn_mask(rng, dtype, shape):
    """It is broadcast along some axes, and hides whole rows and whole columns."""
    shape = [extent if rng.integers(3) else 1 for extent in shape[:3]] + [shape[3]]
    is_seen = (rng.random(shape) < 0.7) & (rng.random((*shape[:3], 1)) < 0.9) & (rng.random(shape[3]) < 0.9)
    return is_seen if dtype is bool else np.where(is_seen, rng.standard_normal(shape), -np.inf).astype(dtype)


# What decides the compiled kernel: the type, the widths of keys and values, and the options that are not numbers.
VARIANTS = {
    "plain": (F16, (24, 24), {}),
    "f32": (F32, (20, 36), {"kv_len": "array"}),
    "capped": (BF16, (64, 16), {"softcap": 2.0, "kv_len": "number"}),
    "capped-f32": (F32, (8, 8), {"softcap": 1.5, "mask": F32}),
    "bool-mask": (F16, (32, 32), {"mask": bool, "kv_len": "array"}),
    "unaligned": (BF16, (37, 5), {"mask": BF16}),
    "wide": (F16, (256, 256), {}),
    "wide-f32": (F32, (192, 128), {}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_seeded_shapes_and_options(device, variant):
    dtype, widths, fixed = VARIANTS[variant]
    for seed in range(4):
        rng = np.random.default_rng([seed, *widths])
        (queries, keys), (batch, heads, group) = rng.integers(65, 200, 2), rng.integers(1, 3, 3)
        gradient, q, k, v = inputs(queries, keys, dtype, batch=batch, heads=heads, group=group, widths=widths)
        options = drawn_options(rng) | fixed
        if "mask" in fixed:
            options["mask"] = drawn_mask(rng, fixed["mask"], (*q.shape[:3], keys))
        if "kv_len" in fixed:
            options["kv_len"] = rng.integers(keys + 1, size=batch) if fixed["kv_len"] == "array" else keys - 9 * seed
            for entry, length in enumerate(np.broadcast_to(options["kv_len"], batch)):
                k[entry, :, length:] = v[entry, :, length:] = np.nan
        check(device, [gradient, q, k, v], random(*q.shape[:3]) if seed % 2 else None, **options)


def packed_inputs(q_starts, k_starts, dtype=F16, *, spare=0, **sizes):
    """The `spare` tokens after the last sequence hold NaNs."""
    arrays = [
        each[0].swapaxes(0, 1).copy() for each in inputs(q_starts[-1] + spare, k_starts[-1] + spare, dtype, **sizes)
    ]
    for each in arrays:
        each[len(each) - spare :] = np.nan
    return [*arrays, np.int32(q_starts), np.int32(k_starts)]


@pytest.mark.parametrize(("dtype", "softcap"), [(F16, None), (F32, 3.0)])
def test_seeded_packed_sequences(device, dtype, softcap):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        starts = [np.cumsum([seed % 2 * 3, 66, *rng.choice([0, 1, 5, 40, 150], seed)]) for _ in "qk"]
        arrays = packed_inputs(*starts, dtype, spare=seed * 21, heads=2, group=1 + seed % 2)
        lse_gradient = random(*arrays[1].shape[1::-1]) if seed % 2 else None
        check(device, arrays, lse_gradient, softcap=softcap, **drawn_options(rng))

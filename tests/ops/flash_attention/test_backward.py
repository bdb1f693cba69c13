"""Attention's backward pass, on the CPU and as both sm_80 and sm_90. Its `result` and `lse` come from the oracle."""

import functools

import numpy as np
import pytest

from tests.conftest import TILE_DEVICES
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, launched_assembly, lean_sass, random
from tests.ops.flash_attention import gradients
from tests.ops.flash_attention.oracle import random_mask
from tests.ops.support import H100, assert_same_bits, plan_of, planning_for, strided
from warpforth import ArgumentError, ops
from warpforth.backends.nvptx import architectures
from warpforth.ops import kernels
from warpforth.ops.flash_attention import backward_shapes, backward_tiles
from warpforth.ops.flash_attention.backward import attention_backward, attention_packed_backward
from warpforth.runtime import devices

F16, F32 = np.float16, np.float32


@pytest.fixture
def device(tile_device):
    return tile_device


def on(*names):
    """Runs a sweep on a real GPU and on only these other devices, since each of its cases compiles several kernels."""
    chosen = [each for each in TILE_DEVICES if (each if each == "cpu" else each.values[0]) in (*names, "gpu")]
    return lambda test: pytest.mark.sweep(pytest.mark.parametrize("tile_device", chosen, indirect=True)(test))


def inputs(queries, keys, dtype=F16, *, batch=1, heads=1, group=1, widths=(24, 24)):
    """The gradient, q, k and v."""
    sizes = [(group, queries, widths[1]), (group, queries, widths[0]), (1, keys, widths[0]), (1, keys, widths[1])]
    return [random(batch, heads * n, *rest, dtype=dtype, seed=seed) for seed, (n, *rest) in enumerate(sizes)]


def check(device, arrays, lse_gradient=None, *, lay_out=np.asarray, **options):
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
    mask = random_mask([*(extent if rng.integers(3) else 1 for extent in shape[:3]), shape[3]], dtype, rng)
    mask[..., rng.random(shape[3]) < 0.1] = False if dtype is bool else -np.inf
    return mask


# What decides the compiled kernel: the type, the widths of keys and values, and the options that are not numbers.
VARIANTS = {
    "plain": (F16, (24, 24), {"kv_len": "number"}),
    "f32": (F32, (20, 36), {"kv_len": "array", "softcap": 1.5, "mask": F32}),
    "unaligned": (BF16, (37, 5), {"mask": bool}),
    "wide": (BF16, (256, 256), {"softcap": 2.0}),
}


def check_seeded(device, variant, seed, lengths=(65, 200)):
    dtype, widths, fixed = VARIANTS[variant]
    rng = np.random.default_rng([seed, *widths])
    (queries, keys), (batch, heads, group) = rng.integers(*lengths, 2), rng.integers(1, 3, 3)
    gradient, q, k, v = inputs(queries, keys, dtype, batch=batch, heads=heads, group=group, widths=widths)
    options = drawn_options(rng) | fixed
    if "mask" in fixed:
        options["mask"] = drawn_mask(rng, fixed["mask"], (*q.shape[:3], keys))
    if "kv_len" in fixed:
        options["kv_len"] = rng.integers(keys + 1, size=batch if fixed["kv_len"] == "array" else None)
        for entry, length in enumerate(np.broadcast_to(options["kv_len"], batch)):
            k[entry, :, length:] = v[entry, :, length:] = np.nan
        if "mask" in fixed and seed % 2:  # it need not cover the rest of the cache
            options["mask"] = options["mask"][..., : max(*options["kv_len"], 2)]
    lay_out = functools.partial(strided, rng=rng) if variant == "unaligned" else np.asarray
    check(device, [gradient, q, k, v], random(*q.shape[:3]), lay_out=lay_out, **options)


@pytest.mark.sampled(one_in=3)
def test_seeded_shapes_and_options(device):
    for seed in range(4):
        check_seeded(device, "plain", seed)


@on("cpu", "sm_80")
def test_seeded_float_masks_soft_caps_and_lengths(device):
    for seed in range(4):
        check_seeded(device, "f32", seed)


@on("cpu", "sm_90")
def test_seeded_strides_and_bool_masks(device):
    for seed in range(4):
        check_seeded(device, "unaligned", seed)


@on("sm_90")
def test_the_widest_heads(device):
    check_seeded(device, "wide", seed=0)


def check_packed(device, seed, dtype=F16, **options):
    """Some sequences lack queries or keys. The tokens before the first are unused, and those after the last NaNs."""
    rng, spare = np.random.default_rng(seed), 21 * seed
    starts = [np.cumsum([seed % 2 * 3, 66, *rng.choice([0, 1, 5, 40, 100], seed)], dtype=np.int32) for _ in "qk"]
    arrays = inputs(*(each[-1] + spare for each in starts), dtype, heads=2, group=1 + seed % 2)
    arrays = [each[0].swapaxes(0, 1).copy() for each in arrays]
    for each in arrays:
        each[len(each) - spare :] = np.nan
    check(device, [*arrays, *starts], random(*arrays[1].shape[1::-1]), **drawn_options(rng), **options)


@on("cpu", "sm_80")
def test_seeded_packed_sequences(device):
    for seed in range(1, 5):
        check_packed(device, seed)


def test_what_nothing_sees_gets_exact_zeros(device):
    """The first queries come before every key, and the first keys are outside every window."""
    dq, _, _ = check(device, inputs(150, 70), random(1, 1, 150), causal=True)
    _, dk, dv = check(device, inputs(70, 150), random(1, 1, 70), causal=True, window=3)
    assert not dq[:, :, :80].any() and not dk[:, :, :78].any() and not dv[:, :, :78].any()


@on("sm_90")
def test_the_smallest_sizes(device):
    for queries, keys, sizes in [(1, 1, {}), (0, 3, {}), (3, 0, {}), (3, 3, {"batch": 0}), (3, 3, {"group": 0})]:
        arrays = inputs(queries, keys, **sizes)
        check(device, arrays, random(*arrays[1].shape[:3]), causal=True)


@pytest.mark.sweep
def test_values_with_no_features_leave_the_gradient_of_lse():
    check("cpu", inputs(3, 4, widths=(8, 0)), random(1, 1, 3))


@pytest.mark.sweep
def test_it_follows_the_forward_pass_of_a_sum():
    _, q, k, v = inputs(70, 90, group=2)
    gradient, lse_gradient = np.broadcast_to(F16(1), q.shape), np.zeros(q.shape[:3], F32)
    result, lse = ops.attention(q, k, v, causal=True, return_lse=True)
    found = attention_backward(gradient, q, k, v, result, lse, lse_gradient, causal=True)
    for pair in zip(found, gradients.of_a_batch(gradient, q, k, v, causal=True).gradients, strict=True):
        assert_gradient(*pair)


@pytest.mark.sweep
def test_a_row_whose_whole_mask_is_the_least_float_spoils_no_other():
    (gradient, q, k, v), mask = inputs(70, 90, F32, widths=(20, 36)), np.zeros((70, 90), F32)
    mask[:9], gradient[:, :, :9] = np.finfo(F32).min, 0
    check("cpu", [gradient, q, k, v], np.zeros((1, 1, 70), F32), mask=mask, softcap=1.5, kv_len=np.array([90]))


@on("sm_90")
def test_the_largest_tiles(device):
    with planning_for(devices.choose(device).target._replace(multiprocessors=1)):
        check(device, inputs(270, 300, BF16, group=2, widths=(128, 128)), causal=True)


@on("cpu", "sm_90")
def test_split_and_carried_sums(device, monkeypatch):
    monkeypatch.setattr(backward_shapes, "_FEWEST_TERMS_IN_A_SPLIT", 100)
    monkeypatch.setattr(backward_tiles, "_MOST_UNCOMPENSATED", {2: 0})
    monkeypatch.setattr(backward_tiles, "_SPANS", {2: 128})
    with planning_for(devices.choose(device).target._replace(multiprocessors=132)) as plans:
        check_packed(device, 5)
    assert [each.kernel for each in plans[0].launches].count("gemm/sum-parts") == 3


@pytest.mark.sweep
def test_a_long_sum_keeps_its_digits():
    """Each query adds the same to dV, so the errors of a running sum would not cancel."""
    queries, k = 3_000_000, np.zeros((1, 1, 1, 1), F32)
    gradient, zeros = np.full((1, 1, queries, 1), 0.1, F32), np.zeros((1, 1, queries, 1), F32)
    _, _, dv = attention_backward(gradient, zeros, k, k, zeros, zeros[..., 0])
    assert dv.item() == pytest.approx(exact(gradient).sum(), rel=1e-5)


def gpu(architecture):
    return architectures.target(architecture)._replace(multiprocessors=132)


@on("cpu")
@pytest.mark.parametrize("variant", ["f32", "packed"])
def test_without_block_tiles(device, variant):
    with planning_for(gpu("sm_75")) as plans:
        for seed in range(3):
            check_packed(device, seed) if variant == "packed" else check_seeded(device, variant, seed, (20, 45))
    assert plans[-1].launches[-1].kernel == "flash_attention/attention-backward-scalar"


def arrays_for(dtype, features, length=4096, heads=8):
    q = np.zeros((1, heads, length, features), dtype)
    return *[q] * 5, np.zeros(q.shape[:3], F32)


def test_views_are_not_copied():
    rng, (*arrays, lse) = np.random.default_rng(0), arrays_for(F16, 8, 5, 2)
    views = [*(strided(each, rng) for each in arrays), strided(lse, rng, has_unit_stride=False)]
    mask = strided(np.ones((5, 5), bool), rng, has_unit_stride=False)
    assert plan_of(H100, attention_backward, *views, views[-1], mask=mask).copies == ()


@pytest.mark.parametrize("target", [H100, devices.choose("cpu").target], ids=["gpu", "cpu"])
def test_scratch_is_two_floats_for_each_query(target):
    for length in 4096, 40_960:
        (scratch,) = plan_of(target, attention_backward, *arrays_for(F32, 8, length), causal=True).scratch
        assert scratch.length <= 8 * 2 * (length + 4)


@pytest.mark.parametrize(
    ("queries", "options", "is_rough"),
    [(64, {}, True), (64, {"tensor_cores": False}, False), (2, {}, False), (2, {"tile_q": 64}, True)],
)
def test_both_passes_cap_the_scores_by_the_same_tanh(queries, options, is_rough):
    gradient, *qkv = inputs(queries, 64, widths=(64, 64))
    saved = gradient, np.zeros(gradient.shape[:3], F32)
    for operation, arrays in (ops.attention, qkv), (attention_backward, [gradient, *qkv, *saved]):
        launches = plan_of(H100, operation, *arrays, softcap=30, **options).launches
        assert any(each.defines.get("ROUGH-TANH") for each in launches) == is_rough


@on("cpu")
def test_without_tensor_cores_the_weights_are_not_rounded(device):
    gradient, q, k, v = inputs(9, 40, BF16)
    expected = gradients.of_a_batch(gradient, q, k, v)
    saved = expected.result.astype(BF16), expected.lse.astype(F32)
    *_, dv = attention_backward(gradient, q, k, v, *saved, tensor_cores=False, device=device)
    np.testing.assert_allclose(exact(dv), expected.gradients[2], rtol=2**-8, atol=1e-5)


@pytest.mark.parametrize(
    ("position", "wrong", "message"),
    [
        (0, np.zeros((1, 2, 5, 8), F32), "`gradient` holds float32, but needs float16"),
        (4, np.zeros((1, 2, 4, 8), F16), r"`result` has the shape \(1, 2, 4, 8\), but needs \(1, 2, 5, 8\)"),
        (5, np.zeros((2, 5), F32), r"`lse` has the shape \(2, 5\)"),
        (6, np.zeros((1, 2, 5), F16), "`lse_gradient` holds float16"),
    ],
)
def test_a_wrong_argument_is_named(position, wrong, message):
    arrays = [*arrays_for(F16, 8, 5, 2), None]
    arrays[position] = wrong
    with pytest.raises(ArgumentError, match=message):
        attention_backward(*arrays)


@pytest.mark.sweep
@pytest.mark.parametrize("architecture", ["sm_86", "sm_90"])
def test_every_shape_fits_its_card(architecture):
    target = gpu(architecture)
    for dtype, features in (F16, 256), (F32, 136):
        for launch in plan_of(target, attention_backward, *arrays_for(dtype, features), softcap=1).launches:
            assert kernels.for_launch(launch).shared_bytes <= target.limits.shared_bytes


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(("features", "options"), [(64, {"softcap": 50}), (128, {})])
def test_on_sm_90a_nothing_spills_or_is_serialised(features, options):
    launched = gpu_kernels(attention_backward, *arrays_for(BF16, features), target=gpu("sm_90a"), **options)
    sass = lean_sass(launched, "sm_90a")
    assert "HGMMA" in sass and "UTMALDG" in sass and "LDGSTS" not in sass


@pytest.mark.sweep
@pytest.mark.standin
def test_on_sm_80_the_sums_stay_in_registers():
    """Around `mma.sync`, ptxas schedules up to the last register, and may then spill a few addresses and counts."""
    for kernel in gpu_kernels(attention_backward, *arrays_for(F16, 128), target=gpu("sm_80")):
        assert launched_assembly(kernel, "sm_80").local_bytes <= 48


@pytest.mark.sweep
@pytest.mark.standin
def test_on_sm_75_nothing_spills():
    assert_lean(gpu_kernels(attention_backward, *arrays_for(F16, 256), target=gpu("sm_75")), "sm_75")

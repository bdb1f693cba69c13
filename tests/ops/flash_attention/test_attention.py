import random as seeded
import re

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, random
from warpforth import ops
from warpforth.backends.nvptx import architectures, toolkit

# What sends a call to each kernel.
PATHS = {
    "scalar": (np.float32, {"tile_q": 32, "tensor_cores": False}),
    "tiles": (np.float16, {"tensor_cores": True}),
    "decode": (np.float32, {}),
}


def reference(q, k, v, causal=False, scale=None, kv_len=None, **tuning):
    q, k, v = exact(q), *(np.repeat(exact(each[:, :, :kv_len]), q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = q @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    is_seen = np.tri(*scores.shape[2:], k.shape[2] - q.shape[2] if causal else k.shape[2], dtype=bool)
    weights = np.exp(
        scores - scores.max(3, keepdims=True, where=is_seen, initial=-np.inf), np.zeros_like(scores), where=is_seen
    )
    return weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-300)


def inputs(heads, kv_heads, queries, keys, features, dtype, batch=1):
    shapes = [(heads, queries), (kv_heads, keys), (kv_heads, keys)]
    return [random(batch, *shape, features, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def check(call, q, k, v, slack=2, **options):
    assert_close(call(ops.attention, q, k, v, like=q, **options), reference(q, k, v, **options), slack)


@pytest.mark.sweep
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_awkward_lengths(call, path, causal):
    dtype, options = PATHS[path]
    for queries, keys in [(1, 1), (2, 150), (4, 3), (3, 0), *[(67, 67), (37, 90), (50, 20)] * (path != "decode")]:
        check(call, *inputs(4, 2, queries, keys, 24, dtype, batch=2), causal=causal, **options)


@pytest.mark.sweep
@pytest.mark.parametrize(("path", "features"), [(path, features) for path in PATHS for features in (1, 37, 256)])
def test_any_head_size(call, path, features):
    dtype, options = PATHS[path]
    check(call, *inputs(1, 1, 3 if path == "decode" else 19, 45, features, dtype), causal=True, scale=-0.2, **options)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("path", PATHS)
def test_splits_of_a_partly_filled_cache(call, path):
    q, k, v = inputs(6, 2, 2, 300, 64, BF16)
    k[:, :, 201:] = v[:, :, 201:] = np.nan
    for splits in (3, 50):
        check(
            call,
            q,
            k,
            v,
            causal=True,
            kv_len=201,
            kv_splits=splits,
            **PATHS[path][1] | {"tensor_cores": path == "tiles"},
        )


@pytest.mark.sweep
@pytest.mark.parametrize("path", PATHS)
def test_a_length_for_each_entry_of_the_batch(call, path):
    dtype, options = PATHS[path]
    q, k, v = inputs(4, 2, 3, 90, 24, dtype, batch=6)
    filled = [70, 0, 2, 90, 90, 0]
    for entry, length in enumerate(filled):
        k[entry, :, length:] = v[entry, :, length:] = np.nan
    for lengths, causal, splits in [
        (np.array(filled, np.int32), False, 1),
        (np.array(filled, np.int64), True, 3),
    ]:
        expected = [reference(q[[n]], k[[n]], v[[n]], causal, kv_len=length) for n, length in enumerate(filled)]
        out = call(ops.attention, q, k, v, like=q, causal=causal, kv_len=lengths, kv_splits=splits, **options)
        assert_close(out, np.concatenate(expected), 2)


@pytest.mark.standin
def test_the_lengths_are_read_when_the_kernel_runs():
    arrays = inputs(4, 2, 1, 600, 24, np.float32)
    q, k, v, lengths = (wf.to_device(each, "cuda") for each in (*arrays, np.array([1], np.int32)))
    ops.attention(q, k, v, kv_len=lengths).numpy()
    longer = wf.to_device(np.array([555], np.int32), "cuda")
    with standin.held(1), standin.activity() as counts:
        lengths.copy_from(longer)
        out = ops.attention(q, k, v, kv_len=lengths)
    assert (counts["launches"], counts["synchronisations"]) == (2, 0)
    assert_close(out.numpy(), reference(*arrays, kv_len=555), 2)


def test_a_length_in_a_device_array_with_no_dimensions(device):
    arrays, length = inputs(2, 1, 1, 40, 4, np.float32), wf.to_device(np.array(7, np.int32), device)
    out = np.empty_like(arrays[0])
    assert_close(ops.attention(*arrays, kv_len=length, out=out), reference(*arrays, kv_len=7))


def test_a_long_cache_is_split_by_itself(call):
    check(call, *inputs(12, 2, 1, 1100, 128, np.float16))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("causal", [True, False])
def test_the_cpu_runs_a_tuned_call_of_f32_in_block_tiles(causal):
    arrays = inputs(4, 2, 150, 270, 37, np.float32)
    with ops.sanitized() as launches:
        ops.attention(*arrays, causal=causal, kv_splits=1)
    assert [(launch.block, launch.findings) for launch in launches] == [((256, 1, 1), [])]
    assert_close(ops.attention(*arrays, causal=causal, kv_splits=1), reference(*arrays, causal=causal), 2)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("path", PATHS)
def test_a_masked_key_does_not_reach_the_output(device, path, bad):
    dtype, options = PATHS[path]
    q, k, v = inputs(1, 1, 6 if path == "decode" else 40, 40, 24, dtype)
    expected = reference(q, k, v, causal=True)
    k[:, :, -1], v[:, :, -3, 5] = np.nan, bad
    out = ops.attention(q, k, v, causal=True, device=device, **options)
    is_spoilt = np.zeros(out.shape, bool)
    is_spoilt[:, :, -1] = is_spoilt[:, :, -3:, 5] = True
    assert (np.isfinite(out) != is_spoilt).all()
    assert_close(out[~is_spoilt], expected[~is_spoilt], 2)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("queries", [1, 2, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_each_output_is_written_once(dtype, queries):
    with ops.sanitized() as results:
        ops.attention(*inputs(4, 2, queries, 70, 24, dtype), causal=True, kv_splits=1)
    (result,) = results
    assert (result.counts.arrays["OUT"].writes == 1).all()
    assert (result.counts.atomics, result.counts.global_stores) == (0, result.counts.arrays["OUT"].stores)


def test_no_queries_give_an_empty_result():
    assert ops.attention(*inputs(2, 1, 0, 0, 32, np.float32)).shape == (1, 2, 0, 32)


def configuration(seed):
    rng = seeded.Random(seed)
    length = rng.choice([rng.randint(1, 100), rng.randint(1, 100), rng.randint(101, 8191)])
    options = {"tile_q": rng.randint(16, 128), "tile_kv": rng.randint(16, 128), "scale": 10 ** rng.uniform(-1, 1)}
    options |= {"causal": rng.random() < 0.5, "tensor_cores": seed % 2 == 0}
    dtype = rng.choice([np.float16, BF16, *[np.float32] * 2 * (seed % 2)])
    return inputs(2, 1, length, length, rng.randint(32, 256), dtype), options


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("seed", range(12))
def test_random_configurations(seed):
    arrays, options = configuration(seed)
    for kernel in gpu_kernels(ops.attention, *arrays, **options):
        assert toolkit.assemble(kernel.ptx("sm_90a"), "sm_90a").cubin
    for device in ("cpu", "cuda") if arrays[0].shape[2] <= 100 else ():
        # A score's rounding grows with the scale, and its exponential makes that a relative error.
        slack = 2 + 3 * options["scale"] * (arrays[0].dtype == np.float32)
        assert_close(ops.attention(*arrays, **options, device=device), reference(*arrays, **options), slack)


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_shared_memory_does_not_depend_on_the_length(dtype):
    (short,), (long,) = (gpu_kernels(ops.attention, *np.zeros((3, 1, 1, n, 32), dtype)) for n in (20_000, 1_000_000))
    assert short.shared_bytes == long.shared_bytes
    assert toolkit.assemble(long.ptx("sm_90a"), "sm_90a").cubin


@pytest.mark.sampled(one_in=8)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("dtype", "features"), [(np.float16, 64), (BF16, 128), (np.float16, 256), (np.float32, 128)])
def test_machine_code(dtype, features, arch):
    q, k = np.zeros((2, 1, 8, 4096, features), dtype)
    target = architectures.target(arch)._replace(multiprocessors=132)
    for tensor_cores in (None, False) if dtype == np.float32 else ():  # block tiles, and the scalar kernel
        kernels = gpu_kernels(ops.attention, q, k, k, causal=True, tensor_cores=tensor_cores, target=target)
        assert not re.search("HG?MMA", lean_sass(kernels, arch))
    decoding = gpu_kernels(ops.attention, q[:, :, :1], k[:, :2], k[:, :2], kv_len=np.array([9]), target=target)
    assert_lean(decoding, arch)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"q": random(4, 3, 8)}, "q"),
        (dict.fromkeys("qkv", random(1, 1, 1, 257)), "q"),
        ({"k": random(1, 2, 5, 9)}, "k"),
        (dict.fromkeys("kv", random(1, 3, 5, 8)), "k"),
        ({"v": random(1, 2, 6, 8)}, "v"),
        ({"v": random(1, 2, 5, 8, dtype=np.float16)}, "v"),
        ({"kv_len": 6}, "kv_len"),
        ({"kv_len": np.array([3, 4])}, "kv_len"),
        ({"kv_len": np.array([[3]])}, "kv_len"),
        ({"kv_len": np.array([3.0])}, "kv_len"),
        ({"v": random(1, 2, 5, 257)}, "v"),
        ({"window": 2}, "window"),
        ({"window": 0, "causal": True}, "window"),
        ({"softcap": 0}, "softcap"),
        ({"mask": np.ones((3, 4), bool)}, "mask"),
        ({"mask": np.ones((2, 1, 3, 5), bool)}, "mask"),
        ({"mask": np.ones((3, 5), np.int32)}, "mask"),
        ({"mask": np.ones((3, 4), bool), "kv_len": 5}, "kv_len"),
        ({"block_table": np.int32([[0]])}, "block_table"),
        ({"block_table": np.int32([[0], [0]]), "kv_len": 2}, "block_table"),
        ({"block_table": np.int32([[0]]), "kv_len": 6}, "kv_len"),
        ({"kv_splits": 0}, "kv_splits"),
        ({"tile_q": 8}, "tile_q"),
        ({"tile_kv": 32.0}, "tile_kv"),
        ({"scale": np.nan}, "scale"),
        ({"tensor_cores": True}, "tensor_cores"),
    ],
)
def test_a_wrong_argument_is_named(arguments, name):
    with pytest.raises(wf.ArgumentError, match=f"^attention: `{name}`"):
        ops.attention(**dict(zip("qkv", inputs(4, 2, 3, 5, 8, np.float32), strict=True)) | arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kv_len", [3]),
        ("kv_len", np.array(2.5)),
        ("causal", "False"),
        ("causal", np.ones((3, 5), bool)),
        ("tensor_cores", "no"),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(name, value):
    with pytest.raises(wf.ArgumentError, match=f"^attention: `{name}` must be "):
        ops.attention(*inputs(4, 2, 3, 5, 8, np.float16), **{name: value})

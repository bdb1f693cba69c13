"""Attention's options in the kernels for many rows, mostly by seeded calls that mix them with types and strides."""

import zlib

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_lean, gpu_kernels, poisoned, random
from tests.ops.flash_attention import oracle
from tests.ops.support import H100, plan_of, strided
from warpforth import ops


@pytest.fixture
def rng(request):
    """Compiling takes most of a case's time, so each device draws calls of its own."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def _draw(rng, *choices):
    return choices[rng.integers(len(choices))]


def _kernel_and_scores(rng, seed):
    """The type, the widths, the options that choose a kernel, and those that the oracle takes too."""
    in_tiles = seed % 3 > 0
    dtype = _draw(rng, np.float16, BF16) if in_tiles else _draw(rng, np.float32, np.float32, np.float16)
    tuning = {"tensor_cores": in_tiles, "tile_q": _draw(rng, 32, 128) if in_tiles else 32, "tile_kv": 32}
    options = {"causal": rng.random() < 0.7, "softcap": _draw(rng, None, None, 0.7, 30.0)}
    options |= {"window": _draw(rng, None, 1, 20, 110) if options["causal"] else None}
    options |= {"scale": _draw(rng, None, None, 0.4, -0.3)}
    widths = _draw(rng, (16, 16), (24, 40), (32, 8), (5, 3))
    return dtype, widths, tuning | {"kv_splits": _draw(rng, 1, 1, 3)}, options


def _spoil(values, rng):
    """Only the rows that see one of these may show it."""
    for bad in (np.nan, np.inf, -np.inf)[: rng.integers(4) * bool(values.size)]:
        values[*rng.integers(values.shape)] = bad


def _check(operation, reference, arrays, options, tuning, rng, device):
    expected = reference(*arrays, **options)
    out = poisoned(expected[0].shape, arrays[0].dtype)
    if rng.random() < 0.5:
        arrays, out = [strided(each, rng) for each in arrays], strided(out, rng)
    if device == "cpu":
        with ops.sanitized() as launches:
            actual = operation(*arrays, **options, **tuning, return_lse=True, out=out)
        assert [str(finding) for launch in launches for finding in launch.findings] == []
    else:
        actual = operation(*arrays, **options, **tuning, return_lse=True, out=out, device=device)
    assert actual[0] is out
    oracle.assert_matches(actual, expected)


@pytest.mark.sampled(one_in=14)
@pytest.mark.parametrize("seed", range(6))
def test_a_batch(tile_device, seed, rng):
    dtype, (features, value_features), tuning, options = _kernel_and_scores(rng, seed)
    batch, kv_heads, group = rng.integers(1, 3, 3)
    queries, keys = _draw(rng, 3, 40, 70, 150), _draw(rng, 1, 48, 97, 200)
    q = random(batch, kv_heads * group, queries, features, dtype=dtype)
    k, v = (
        random(batch, kv_heads, keys, each, dtype=dtype, seed=n) for n, each in enumerate((features, value_features), 1)
    )
    _spoil(v, rng)
    if seed % 2:
        shape = [_draw(rng, 1, extent, extent) for extent in q.shape[:3]]
        mask = oracle.random_mask((*shape, keys), _draw(rng, bool, bool, dtype, np.float32, np.float64), rng)
        mask[..., keys // 2] = False if mask.dtype == bool else -np.inf
        k[:, :, keys // 2] = v[:, :, keys // 2] = np.nan
        options["mask"] = strided(mask, rng, has_unit_stride=rng.random() < 0.5) if rng.random() < 0.3 else mask
    if rng.random() < 0.7:
        options["kv_len"] = lengths = rng.integers(keys // 2, keys + 1, batch) * (rng.random(batch) < 0.9)
        for entry, length in enumerate(lengths):
            k[entry, :, length:] = v[entry, :, length:] = np.nan
        if rng.random() < 0.7:
            k, v, options["block_table"] = oracle.paged(k, v, lengths, _draw(rng, 1, 7, 16, 64), rng)
            if "mask" in options:
                options["mask"] = options["mask"][..., : max(lengths.max(), 1)]
    _check(ops.attention, oracle.attention, [q, k, v], options, tuning, rng, tile_device)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("seed", range(3))
def test_packed_sequences(tile_device, seed, rng):
    dtype, (features, value_features), tuning, options = _kernel_and_scores(rng, seed)
    kv_heads, group = rng.integers(1, 3, 2)
    # The first length and the last are those of tokens outside every sequence.
    q_lengths = [_draw(rng, 0, 5), *rng.choice([0, 1, 9, 30, 140], rng.integers(6)), _draw(rng, 0, 70)]
    k_lengths = q_lengths if rng.random() < 0.5 else rng.choice([0, 2, 33, 100], len(q_lengths))
    q_starts, k_starts = (np.cumsum(each, dtype=np.int32)[:-1] for each in (q_lengths, k_lengths))
    q = random(sum(q_lengths), kv_heads * group, features, dtype=dtype)
    k, v = (
        random(sum(k_lengths), kv_heads, each, dtype=dtype, seed=n)
        for n, each in enumerate((features, value_features), 1)
    )
    _spoil(v, rng)
    for each, starts in ((q, q_starts), (k, k_starts), (v, k_starts)):
        each[: starts[0]] = each[starts[-1] :] = np.nan
    arrays = [q, k, v, q_starts, k_starts]
    _check(ops.attention_packed, oracle.attention_packed, arrays, options, tuning, rng, tile_device)


@pytest.mark.sweep
@pytest.mark.parametrize(("page_size", "mask_type"), [(16, bool), (128, np.float16)])
def test_the_largest_tiles_with_every_option(tile_device, page_size, mask_type, rng):
    """The window is long enough to leave whole tiles between the two that it cuts."""
    q, (k, v) = random(1, 1, 200, 128, dtype=np.float16), random(2, 1, 1, 640, 128, dtype=np.float16)
    v[0, 0, 30, 100] = np.inf
    k, v, table = oracle.paged(k, v, [630], page_size, rng)
    options = {"causal": True, "window": 420, "softcap": 2.0, "kv_len": 630, "block_table": table}
    options["mask"] = oracle.random_mask((200, 640), mask_type, rng)
    tuning = {"tile_q": 128, "tile_kv": 128, "kv_splits": 1}
    actual = ops.attention(q, k, v, **options, **tuning, return_lse=True, device=tile_device)
    oracle.assert_matches(actual, oracle.attention(q, k, v, **options))


@pytest.mark.sweep
def test_many_rows_over_small_pages(device, rng):
    q, (k, v) = random(2, 4, 37, 16, dtype=np.float16), random(2, 2, 2, 60, 16, dtype=np.float16)
    k, v, table = oracle.paged(k, v, lengths := np.int32([60, 20]), 8, rng)
    options = {"causal": True, "kv_len": lengths, "block_table": table}
    actual = ops.attention(q, k, v, **options, return_lse=True, device=device)
    oracle.assert_matches(actual, oracle.attention(q, k, v, **options))


def test_a_models_views_are_not_copied():
    q, k, v = np.zeros((2, 300, 3, 4, 64), np.float16).transpose(2, 0, 3, 1, 4)
    out = np.zeros((2, 200, 4, 64), np.float16).swapaxes(1, 2)
    mask = np.broadcast_to(np.ones((2, 1, 1, 250), bool), (2, 4, 200, 250))
    batch = plan_of(H100, ops.attention, q[:, :, :200], k[:, :2, :250], v[:, :2, :250], mask=mask, out=out)
    starts = np.int32([0, 300])
    packed = plan_of(H100, ops.attention_packed, *(each[0].swapaxes(0, 1) for each in (q, k, v)), starts, starts)
    assert (batch.copies, batch.scratch, packed.copies, packed.scratch) == ((), (), (), ())


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("tensor_cores", [False, None])
def test_a_window_skips_the_keys_that_it_hides(tensor_cores):
    q, k = random(1, 2, 512, 4), random(1, 1, 512, 4)
    with ops.sanitized() as launches:
        ops.attention(q, k, k.copy(), causal=True, window=32, tile_q=64, tile_kv=32, tensor_cores=tensor_cores)
    # A block's 64 rows see 95 keys between them, which are three tiles.
    assert 0 < launches[0].counts.arrays["KEYS"].loads <= q.size // 64 * 96


@pytest.mark.sweep
@pytest.mark.parametrize("tensor_cores", [False, True])
def test_only_minus_infinity_in_a_mask_hides_a_key(device, tensor_cores):
    q, k, v = random(3, 1, 1, 40, 16, dtype=np.float16)
    mask = np.zeros((40, 40), np.float32)
    mask[0], mask[1], mask[2, 5:] = -np.inf, np.finfo(np.float32).min, np.finfo(np.float32).min
    actual = ops.attention(q, k, v, mask=mask, return_lse=True, tensor_cores=tensor_cores, device=device)
    oracle.assert_matches(actual, oracle.attention(q, k, v, mask=np.where(mask == -np.inf, mask, mask.clip(-2e38))))


@pytest.mark.sweep
def test_the_log_sum_exp_of_huge_scores(device):
    q, k, v = random(3, 1, 1, 40, 16, dtype=np.float16)
    actual = ops.attention(q, k, v, scale=3e8, return_lse=True, device=device)
    oracle.assert_matches(actual, oracle.attention(q, k, v, scale=3e8))


@pytest.mark.sweep
@pytest.mark.parametrize("tensor_cores", [False, True])
@pytest.mark.parametrize(("keys", "features", "value_features"), [(0, 8, 8), (5, 0, 8), (5, 8, 0)])
def test_sizes_of_zero(device, keys, features, value_features, tensor_cores):
    shapes = (20, features), (keys, features), (keys, value_features)
    arrays = [random(1, 1, *shape, dtype=np.float16) for shape in shapes]
    actual = ops.attention(*arrays, return_lse=True, tensor_cores=tensor_cores, device=device)
    oracle.assert_matches(actual, oracle.attention(*arrays))


@pytest.mark.sweep
@pytest.mark.parametrize("tensor_cores", [False, True])
def test_an_empty_pool_of_pages(device, tensor_cores):
    q, pool = random(1, 1, 20, 8, dtype=np.float16), np.zeros((0, 1, 16, 8), np.float16)
    options = {"kv_len": 0, "block_table": np.int32([[0]]), "tensor_cores": tensor_cores}
    out, lse = ops.attention(q, pool, pool, **options, return_lse=True, device=device)
    assert not out.any() and (lse == -np.inf).all()


@pytest.mark.sweep
@pytest.mark.parametrize("page_size", [16, 128])
def test_the_sanitizer_sees_no_load_of_an_unused_slot(page_size):
    q, k = random(1, 1, 20, 8), random(1, 1, 11, 8)
    pool = wf.empty((2, 1, page_size, 8), "f32", "cpu")
    pool[1:, :, :11].copy_from(k)
    with ops.sanitized() as launches:
        out, lse = ops.attention(q, pool, pool, kv_len=11, block_table=np.int32([[1]]), return_lse=True)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    oracle.assert_matches((out, lse), oracle.attention(q, k, k))


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("option", ["window", "softcap", "padding", "bools", "floats", "pages", "packed"])
def test_no_option_spills_on_sm_90(option):
    q = np.zeros((1, 8, 4096, 128), BF16)
    pool, starts = q.reshape(256, 8, 16, 128), np.int32([0, 4096])
    operation, arrays, options = {
        "window": (ops.attention, (q, q, q), {"causal": True, "window": 512, "return_lse": True}),
        "softcap": (ops.attention, (q, q, q), {"causal": True, "softcap": 30}),
        "padding": (ops.attention, (q, q, q), {"mask": np.ones(4096, bool)}),
        "bools": (ops.attention, (q, q, q), {"mask": np.empty((4096, 4096), bool)}),
        "floats": (ops.attention, (q, q, q), {"mask": np.empty((4096, 4096), BF16)}),
        "pages": (ops.attention, (q, pool, pool), {"kv_len": 4096, "block_table": np.zeros((1, 256), np.int32)}),
        "packed": (ops.attention_packed, (*[q.reshape(4096, 8, 128)] * 3, starts, starts), {"causal": True}),
    }[option]
    assert_lean(gpu_kernels(operation, *arrays, **options), "sm_90a")

"""Seeded calls that mix attention's options, types, shapes and strides, in the kernels for many rows."""

import numpy as np
import pytest

from tests.ops.conftest import BF16, poisoned, random
from tests.ops.flash_attention import oracle
from tests.ops.support import strided
from warpforth import ops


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


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("seed", range(16))
def test_a_batch(tile_device, seed):
    rng = np.random.default_rng([seed, 1])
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
@pytest.mark.parametrize("seed", range(6))
def test_packed_sequences(tile_device, seed):
    rng = np.random.default_rng([seed, 2])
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

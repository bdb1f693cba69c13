"""Attention with all its options in NumPy's f64, and seeded calls of it."""

import itertools

import numpy as np

from tests.ops.conftest import assert_close, exact, random


def seen(queries, keys, causal=False, window=None):
    """Which keys each query sees by its place."""
    distances = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
    return (distances >= 0) & (distances < (window or np.inf)) if causal else np.ones((queries, keys), bool)


def attend(q, k, v, *, causal=False, window=None, mask=None, softcap=None, scale=None):
    """The result and the log-sum-exp of one sequence, whose arrays are `[heads, tokens, features]`."""
    q, k, v = exact(q), *(np.repeat(exact(each), len(q) // len(k), 0) for each in (k, v))
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = q @ k.swapaxes(1, 2) * (max(q.shape[2], 1) ** -0.5 if scale is None else scale)
        scores = softcap * np.tanh(scores / softcap) if softcap else scores
        is_seen = np.broadcast_to(seen(*scores.shape[1:], causal, window), scores.shape)
        if mask is not None and mask.dtype == bool:
            is_seen = is_seen & mask
        elif mask is not None:
            is_seen, scores = is_seen & (exact(mask) != -np.inf), scores + exact(mask)
        tops = scores.max(2, keepdims=True, where=is_seen, initial=-np.inf)
        weights = np.where(is_seen, np.exp(scores - tops), 0)
        totals = weights.sum(2, keepdims=True)
        result = weights @ np.where(np.isfinite(v), v, 0) / np.maximum(totals, 1e-300)
        return np.where(is_seen @ ~np.isfinite(v), np.nan, result), (tops + np.log(totals))[..., 0]


def attention(q, k, v, *, kv_len=None, block_table=None, mask=None, **options):
    results = []
    for entry, length in enumerate(np.broadcast_to(k.shape[2] if kv_len is None else kv_len, len(q))):
        if block_table is None:
            keys, values = k[entry, :, :length], v[entry, :, :length]
        else:
            indices, slots = np.divmod(np.arange(length), k.shape[2])
            pages = block_table[entry, indices].clip(0, len(k) - 1)  # one that no query sees may be anything
            keys, values = (each[pages, :, slots].swapaxes(0, 1) for each in (k, v))
        own = mask
        if mask is not None:
            own = np.broadcast_to(mask, np.broadcast_shapes(mask.shape, (*q.shape[:3], 1)))[entry, ..., :length]
        results.append(attend(q[entry], keys, values, mask=own, **options))
    return tuple(map(np.stack, zip(*results, strict=True)))


def attention_packed(q, k, v, q_starts, k_starts, **options):
    result, lse = np.zeros((*q.shape[:2], v.shape[2])), np.full(q.shape[1::-1], -np.inf)
    for queries, keys in zip(
        *(itertools.starmap(slice, itertools.pairwise(each)) for each in (q_starts, k_starts)), strict=True
    ):
        own, lse[:, queries] = attend(*(each.swapaxes(0, 1) for each in (q[queries], k[keys], v[keys])), **options)
        result[queries] = own.swapaxes(0, 1)
    return result, lse


def assert_matches(actual, expected, slack=2):
    """Compares a result and its log-sum-exp. An infinity that a row sees may have become a NaN."""
    (result, lse), (expected_result, expected_lse) = actual, expected
    assert_close(np.where(np.isinf(exact(result)), np.nan, result).astype(result.dtype), expected_result, slack)
    assert lse.dtype == np.float32
    tolerance = slack * (2e-5 if result.dtype == np.float32 else 1e-3)
    np.testing.assert_allclose(lse, expected_lse, rtol=tolerance, atol=tolerance)


def paged(k, v, lengths, page_size, rng):
    """Pools and a table for a contiguous cache. Unused slots hold NaNs, and unused entries of the table no page."""
    counts = [-(-length // page_size) for length in lengths]
    table = np.full((len(k), max(counts) + 1), 2**30, np.int32)
    free = iter(rng.permutation(sum(counts) + 2))
    pools = [np.full((sum(counts) + 2, k.shape[1], page_size, each.shape[3]), np.nan, k.dtype) for each in (k, v)]
    for entry, length in enumerate(lengths):
        for index, first in enumerate(range(0, length, page_size)):
            table[entry, index] = page = next(free)
            for pool, cache in zip(pools, (k, v), strict=True):
                filled = cache[entry, :, first : min(first + page_size, length)]
                pool[page, :, : filled.shape[1]] = filled
    return *pools, table


def random_mask(shape, dtype, rng):
    """It hides a third of the keys, and all those of some rows."""
    is_seen = (rng.random(shape) < 2 / 3) & (rng.random((*shape[:-1], 1)) < 0.9)
    return is_seen if dtype is bool else np.where(is_seen, random(*shape), -np.inf).astype(dtype)

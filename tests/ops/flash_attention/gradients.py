"""Attention and its gradients in f64, with the whole matrix of weights."""

import itertools
from typing import NamedTuple

import numpy as np

from tests.ops.conftest import exact


class Expected(NamedTuple):
    result: np.ndarray
    lse: np.ndarray
    gradients: tuple  # of q, k and v


def of_a_sequence(gradient, q, k, v, lse_gradient, *, causal=False, window=None, mask=None, softcap=None, scale=None):
    """The arrays are `[heads, tokens, features]`."""
    (heads, queries, features), (kv_heads, keys, _) = q.shape, k.shape
    group, scale = heads // max(kv_heads, 1), max(features, 1) ** -0.5 if scale is None else scale
    gradient, q, k, v = exact(gradient), exact(q), exact(k).repeat(group, 0), exact(v).repeat(group, 0)
    scores, slopes = scale * q @ k.mT, scale
    if softcap:
        scores, slopes = softcap * np.tanh(scores / softcap), scale / np.cosh(scores / softcap) ** 2
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + exact(mask)
    if causal:
        age = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
        scores = np.where((age >= 0) & (age < (window or keys)), scores, -np.inf)
    lse = np.logaddexp.reduce(scores, -1, initial=-np.inf)
    sees = np.isfinite(lse)
    weights = np.exp(scores - np.where(sees, lse, 0)[..., None])
    of_weights = gradient @ v.mT
    centre = (weights * of_weights).sum(-1) - np.where(sees, exact(lse_gradient), 0)
    of_products = weights * (of_weights - centre[..., None]) * slopes
    dk, dv = (
        each.reshape(kv_heads, group, *each.shape[1:]).sum(1) for each in (of_products.mT @ q, weights.mT @ gradient)
    )
    return Expected(weights @ v, lse, (of_products @ k, dk, dv))


def _zeros(gradient, q, k, v, lse_shape):
    return Expected(np.zeros(gradient.shape), np.full(lse_shape, -np.inf), tuple(np.zeros(x.shape) for x in (q, k, v)))


def of_a_batch(gradient, q, k, v, lse_gradient=None, *, mask=None, kv_len=None, **options):
    whole = _zeros(gradient, q, k, v, q.shape[:3])
    lse_gradient = np.zeros(q.shape[:3]) if lse_gradient is None else lse_gradient
    for entry, keys in enumerate(np.broadcast_to(k.shape[2] if kv_len is None else kv_len, len(q))):
        own = None if mask is None else np.broadcast_to(mask, (*q.shape[:3], mask.shape[-1]))[entry, ..., :keys]
        arrays = gradient[entry], q[entry], k[entry, :, :keys], v[entry, :, :keys], lse_gradient[entry]
        part = of_a_sequence(*arrays, mask=own, **options)
        dq, dk, dv = whole.gradients
        whole.result[entry], whole.lse[entry] = part[:2]
        dq[entry], dk[entry, :, :keys], dv[entry, :, :keys] = part.gradients
    return whole


def of_packed(gradient, q, k, v, q_starts, k_starts, lse_gradient=None, **options):
    whole = _zeros(gradient, q, k, v, q.shape[1::-1])
    lse_gradient = np.zeros(q.shape[1::-1]) if lse_gradient is None else lse_gradient
    for rows, keys in zip(
        *([slice(*ends) for ends in itertools.pairwise(x)] for x in (q_starts, k_starts)), strict=True
    ):
        arrays = (each.swapaxes(0, 1) for each in (gradient[rows], q[rows], k[keys], v[keys]))
        part = of_a_sequence(*arrays, lse_gradient[:, rows], **options)
        dq, dk, dv = whole.gradients
        whole.lse[:, rows] = part.lse
        whole.result[rows], dq[rows], dk[keys], dv[keys] = (x.swapaxes(0, 1) for x in (part.result, *part.gradients))
    return whole

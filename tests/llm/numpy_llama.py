"""A Llama's forward pass in NumPy, which in f64 is the reference for examples/llm."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Layer(NamedTuple):
    """The projections that share an input are one matrix, so that BLAS gets the largest products it can."""

    attention_norm: Floats
    query_key_value: Floats
    output: Floats
    feed_forward_norm: Floats
    gate_up: Floats
    down: Floats

    @classmethod
    def of(cls, weights: Mapping[str, Floats]) -> "Layer":
        return cls(
            weights["attention_norm"],
            np.concatenate([weights["query"], weights["key"], weights["value"]]),
            weights["output"],
            weights["feed_forward_norm"],
            np.concatenate([weights["gate"], weights["up"]]),
            weights["down"],
        )


class NumpyLlama:
    """It computes in the type of its weights. `frequencies` are the radians that each of RoPE's pairs turns by."""

    def __init__(
        self,
        embedding: Floats,
        layers: Sequence[Layer],
        norm: Floats,
        head: Floats,
        *,
        kv_heads: int,
        eps: float,
        frequencies: Floats,
        adjacent_pairs: bool,
        capacity: int,
    ) -> None:
        self._embedding, self._layers, self._norm, self._head, self._eps = embedding, layers, norm, head, eps
        pairs, angles = len(frequencies), np.outer(np.arange(capacity), frequencies)[:, None]
        self._cos, self._sin = np.cos(angles).astype(norm.dtype), np.sin(angles).astype(norm.dtype)
        self._pairs = np.s_[::2, 1::2] if adjacent_pairs else np.s_[:pairs, pairs:]
        self._cache = np.zeros((len(layers), 2, kv_heads, capacity, 2 * pairs), norm.dtype)

    def logits(self, tokens: Sequence[int], start: int = 0) -> Floats:
        """For the token after these, which follow the first `start` of those that it has seen."""
        x = self._embedding[list(tokens)]
        for layer, cache in zip(self._layers, self._cache, strict=True):
            projected = self._normalised(x, layer.attention_norm) @ layer.query_key_value.T
            x += self._attended(projected, cache, start) @ layer.output.T
            both = self._normalised(x, layer.feed_forward_norm) @ layer.gate_up.T
            gate, up = both[:, : both.shape[1] // 2], both[:, both.shape[1] // 2 :]
            with np.errstate(over="ignore"):
                x += (up * gate / (1 + np.exp(-gate))) @ layer.down.T
        return self._head @ self._normalised(x[-1], self._norm)

    def greedy(self, prompt: Sequence[int]) -> Iterator[int]:
        tokens, start = prompt, 0
        while True:
            tokens, start = [int(self.logits(tokens, start).argmax())], start + len(tokens)
            yield tokens[0]

    def _normalised(self, x: Floats, weight: Floats) -> Floats:
        normalised: Floats = x * weight / np.sqrt(np.vecdot(x, x)[..., None] / len(weight) + self._eps)
        return normalised

    def _attended(self, projected: Floats, cache: Floats, start: int) -> Floats:
        (keys, values), tokens = cache, len(projected)
        (kv_heads, _, size), end = keys.shape, start + tokens
        heads = projected.reshape(tokens, -1, size)
        turned, cos, sin = heads[:, :-kv_heads], self._cos[start:end], self._sin[start:end]
        first, second = turned[..., self._pairs[0]], turned[..., self._pairs[1]]
        first[...], second[...] = first * cos - second * sin, second * cos + first * sin
        keys[:, start:end] = turned[:, -kv_heads:].swapaxes(0, 1)
        values[:, start:end] = heads[:, -kv_heads:].swapaxes(0, 1)

        queries = turned[:, :-kv_heads].swapaxes(0, 1).reshape(kv_heads, -1, size)
        scores = queries @ keys[:, :end].swapaxes(1, 2) * size**-0.5
        if tokens > 1:
            is_later = np.arange(end) > np.arange(start, end)[:, None]
            scores[:, np.tile(is_later, (scores.shape[1] // tokens, 1))] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Floats = shares @ values[:, :end] / shares.sum(-1, keepdims=True)
        return mixed.reshape(-1, tokens, size).swapaxes(0, 1).reshape(tokens, -1)

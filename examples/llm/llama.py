"""The forward pass. Each step of it is a kernel, and the weights, the activations and the cache stay on the device."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import warpforth as wf
from checkpoint import Checkpoint, Config, Tensor
from errors import UserError
from positions import Positions
from warpforth import ops
from warpforth.garbage_collection import return_freed_memory

CHUNK = 256  # the most tokens in one pass, which bounds the activations' memory


@functools.cache
def _kernel(name: str) -> wf.Kernel:
    return wf.load(Path(__file__).with_name(f"{name}.forth"))


class _Weight(NamedTuple):
    array: wf.DeviceArray
    format: str | None
    bias: wf.DeviceArray | None


class _Layer(NamedTuple):
    weights: dict[str, _Weight]
    keys: wf.DeviceArray  # [pages, KV heads, page size, head size], as are the values
    values: wf.DeviceArray


class _Activations:
    """The arrays that a pass over `tokens` tokens writes, apart from the cache. Every layer reuses them."""

    def __init__(self, config: Config, tokens: int, device: str | None) -> None:
        def rows(memory: wf.DeviceArray, width: int) -> wf.DeviceArray:
            return memory[: tokens * width].reshape((tokens, width))

        queries, keys = config.heads * config.head_size, config.kv_heads * config.head_size
        widest = max(queries, config.feed_forward)
        first, second = (wf.empty(tokens * widest, np.float32, device) for _ in range(2))
        self.tokens = wf.empty((tokens,), np.int64, device)
        self.positions = wf.empty((tokens,), np.int32, device)
        self.residual, self.normed = (wf.empty((tokens, config.hidden), np.float32, device) for _ in range(2))
        # Each line's arrays are dead before the next line's are written, so they share memory, and stay in the caches.
        self.keys, self.values = rows(first, keys), rows(second, keys)
        self.queries, self.attended = rows(first, queries), rows(second, queries)
        self.gate, self.up = rows(first, config.feed_forward), rows(second, config.feed_forward)
        self.update = self.normed


class Llama:
    """A model on a device, with the key-value cache of one text of up to `capacity` tokens, in pages or not."""

    def __init__(
        self, checkpoint: Checkpoint, capacity: int, device: str | None = None, page_size: int | None = None
    ) -> None:
        def place(tensor: Tensor) -> _Weight:
            bias = None if tensor.bias is None else wf.to_device(tensor.bias, device, copy=None)
            return _Weight(wf.to_device(tensor.data, device, copy=None), tensor.format, bias)

        def cache() -> wf.DeviceArray:
            shape = self._positions.pages, config.kv_heads, self._positions.page_size, config.head_size
            return wf.empty(shape, np.float32, device)

        self._config = config = checkpoint.config
        self.device = wf.empty(0, device=device).device
        self._positions = Positions(capacity, page_size, device)
        self._embedding, self._norm = place(checkpoint.embedding), place(checkpoint.norm)
        self._head = self._embedding if checkpoint.head is checkpoint.embedding else place(checkpoint.head)
        self._layers = [
            _Layer({role: place(tensor) for role, tensor in layer.items()}, cache(), cache())
            for layer in checkpoint.layers
        ]
        self._rope_turns = None
        if checkpoint.rope_divisors is not None:
            turns = config.frequencies / checkpoint.rope_divisors / math.tau % 1
            self._rope_turns = wf.to_device((turns * 2.0**64).astype(np.uint64).view(np.int64), device)
        # A replay repeats its launches exactly, so whatever changes from token to token is in an array.
        self._length = wf.to_device(np.zeros(1, np.int32), device)
        self._latest = _Activations(config, 1, device)
        self._logits = wf.empty((1, config.vocabulary), np.float32, device)
        self._replay: Callable[[], object] | None = None

    def restart(self) -> None:
        """Empties the cache, for another text."""
        self._positions.release_all()
        self._length.fill(0)

    def prefill(self, tokens: Sequence[int], progress: Callable[[int], object] = lambda count: None) -> None:
        """Appends tokens to the text, and predicts the next. `progress` is told of each chunk's length."""
        *earlier, last = tokens
        for start in range(0, len(earlier), CHUNK):
            self._append(chunk := earlier[start : start + CHUNK])
            progress(len(chunk))
        self.decode(last)
        progress(1)

    def decode(self, token: int | None = None) -> None:
        """Appends a token, by default the likeliest, and predicts the next."""
        self._positions.reserve(1)
        if token is not None:
            self._latest.tokens.copy_from(np.array([token], np.int64))
        if self._replay:
            self._replay()
            return
        return_freed_memory()  # the prompt's activations, before the head's weights make the peak
        with wf.record() as step:
            self._fill_cache(self._latest)
            self._finish_layer(self._layers[-1], self._latest)
            self._predict(self._latest)
        self._replay = step.replay

    def likeliest(self) -> int:
        """The likeliest next token."""
        return int(self._latest.tokens.numpy()[0])

    def logits(self) -> NDArray[np.float32]:
        """The next token's logits, on the host. Raises `UserError` if any is not finite."""
        logits: NDArray[np.float32] = self._logits.numpy()[0]
        if not np.isfinite(logits).all():
            raise UserError("the model's logits are not finite: its weights are damaged")
        return logits

    def continuation(self, sample: Callable[[NDArray[np.float32]], int] | None = None) -> Iterator[int]:
        """Yields tokens until the cache is full. With no `sample` they are greedy, and logits stay on the device."""
        while True:
            drawn = sample(self.logits()) if sample else None
            yield self.likeliest() if drawn is None else drawn
            if not self._positions.free:
                return
            self.decode(drawn)

    def _append(self, tokens: Sequence[int]) -> None:
        self._positions.reserve(len(tokens))
        activations = _Activations(self._config, len(tokens), self.device)
        activations.tokens.copy_from(np.array(tokens, np.int64))
        self._fill_cache(activations)

    def _fill_cache(self, a: _Activations) -> None:
        """Runs the pass as far as the last layer's keys and values. Only a prediction needs the rest."""
        self._run(_kernel("advance"), self._length, a.positions)
        self._run(ops.embedding, self._embedding.array, a.tokens, self._embedding.format, out=a.residual)
        for layer in self._layers:
            self._store_keys_and_values(layer, a)
            if layer is not self._layers[-1]:
                self._finish_layer(layer, a)

    def _store_keys_and_values(self, layer: _Layer, a: _Activations) -> None:
        self._normalise(a.residual, layer.weights["attention_norm"], out=a.normed)
        self._project(a.normed, layer.weights["key"], out=a.keys)
        self._project(a.normed, layer.weights["value"], out=a.values)
        keys, values, table = self._in_heads(a.keys), self._in_heads(a.values), self._positions.table
        self._rotate(keys, a.positions)
        self._run(_kernel("cache-store"), keys, values, a.positions, layer.keys, layer.values, table=table)

    def _finish_layer(self, layer: _Layer, a: _Activations) -> None:
        self._attend(layer, a)
        self._feed_forward(layer.weights, a)

    def _attend(self, layer: _Layer, a: _Activations) -> None:
        self._project(a.normed, layer.weights["query"], out=a.queries)
        queries, table = self._in_heads(a.queries), self._positions.table
        self._rotate(queries, a.positions)
        q, out = (each.reshape((1, *queries.shape)).transpose(0, 2, 1, 3) for each in (a.queries, a.attended))
        self._run(
            ops.attention, q, layer.keys, layer.values, causal=True, kv_len=self._length, block_table=table, out=out
        )
        self._project(a.attended, layer.weights["output"], out=a.update)
        self._run(ops.residual_add, a.residual, a.update, out=a.residual)

    def _in_heads(self, rows: wf.DeviceArray) -> wf.DeviceArray:
        return rows.reshape((rows.shape[0], -1, self._config.head_size))

    def _rotate(self, heads: wf.DeviceArray, positions: wf.DeviceArray) -> None:
        if self._rope_turns is None:
            self._run(ops.rope, heads, positions, layout=self._config.layout, theta=self._config.theta, out=heads)
        else:
            self._run(
                _kernel("scaled-rope"), heads, positions, self._rope_turns, halves=int(self._config.layout == "half")
            )

    def _feed_forward(self, weights: dict[str, _Weight], a: _Activations) -> None:
        self._normalise(a.residual, weights["feed_forward_norm"], out=a.normed)
        self._project(a.normed, weights["gate"], out=a.gate)
        self._project(a.normed, weights["up"], out=a.up)
        self._run(ops.swiglu, a.gate, a.up, out=a.gate)
        self._project(a.gate, weights["down"], out=a.update)
        self._run(ops.residual_add, a.residual, a.update, out=a.residual)

    def _predict(self, a: _Activations) -> None:
        """Computes the logits, and overwrites the input token with the likeliest, ready for the next step."""
        self._normalise(a.residual, self._norm, out=a.normed)
        self._project(a.normed, self._head, out=self._logits)
        self._run(ops.reduce, self._logits, "argmax", axis=1, out=a.tokens)

    def _normalise(self, x: wf.DeviceArray, weight: _Weight, out: wf.DeviceArray) -> None:
        self._run(ops.rmsnorm, x, weight.array, self._config.eps, out=out)

    def _project(self, x: wf.DeviceArray, weight: _Weight, out: wf.DeviceArray) -> None:
        if weight.format:
            self._run(ops.quantized_matvec, weight.array, x, weight.format, out=out)
            if weight.bias is not None:
                self._run(ops.elementwise, "F+", out, weight.bias, out=out)
        else:
            self._run(ops.linear, x, weight.array, weight.bias, out=out)

    def _run(self, operation: Callable[..., object], *args: object, **options: object) -> None:
        """Runs an operation on the model's device, which must be named because CPU arrays alone do not choose it."""
        operation(*args, device=self.device, **options)

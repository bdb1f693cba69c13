"""Attention's backward pass: its speed beside PyTorch's kernels, and how its memory grows with the length."""

import functools
import itertools
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

from benchmarks.harness import Settings, interleaved
from benchmarks.library.case import Bench, Case, name_of
from benchmarks.ops import seconds
from benchmarks.results import Cell, Figure, Table
from benchmarks.tensor_cores import ATTENTION_PEERS
from warpforth import ops
from warpforth.ops.flash_attention.backward import attention_backward

_LEAST_SHARES = {"flash attention": 0.90}  # of each peer's speed
# As in the FlashAttention papers, a batch has this many tokens at any length, and a token this many features.
_TOKENS, _MODEL_FEATURES = 16_384, 2048
_GROWTH = 10


def _arrays(bench: Bench, shape: Sequence[int], dtype: torch.dtype, group: int = 1) -> list[torch.Tensor]:
    """The gradient, q, k and v."""
    batch, heads, *rest = shape
    return [bench.random(batch, heads // each, *rest, dtype=dtype) for each in (1, 1, group, group)]


def _ours(bench: Bench, arrays: Sequence[torch.Tensor], **options: Any) -> Callable[[], Any]:
    gradient, q, k, v = arrays
    result, lse = ops.attention(q, k, v, **options, return_lse=True, device=bench.device)
    return functools.partial(attention_backward, gradient, q, k, v, result, lse, **options, device=bench.device)


def _peer(arrays: Sequence[torch.Tensor], **options: Any) -> Callable[[], Any]:
    gradient, inputs = arrays[0], [each.detach().requires_grad_() for each in arrays[1:]]
    q, k, v = inputs
    result = functional.scaled_dot_product_attention(q, k, v, **options, enable_gqa=q.shape != k.shape)
    return functools.partial(torch.autograd.grad, result, inputs, gradient, retain_graph=True)


def cases(bench: Bench) -> Iterator[Case]:
    half = torch.bfloat16 if bench.device == "cuda" else torch.float32
    for features, causal, dtype in (64, False, torch.float32), (128, True, torch.float32), (256, True, half):
        arrays = _arrays(bench, (2, bench.scale, bench.length, features), dtype)
        name = f"attention's backward {name_of(dtype)}, D {features}{', causal' if causal else ''}"
        yield Case(name, _ours(bench, arrays, causal=causal), _peer(arrays, is_causal=causal))
    arrays, window = _arrays(bench, (2, bench.scale, bench.length, 128), half), bench.length // 16
    seen = torch.ones(bench.length, bench.length, dtype=torch.bool, device=bench.device).tril().triu(1 - window)
    name, peer = f"attention's backward {name_of(half)}, D 128", _peer(arrays, attn_mask=seen)
    yield Case(f"{name}, window", _ours(bench, arrays, causal=True, window=window), peer)
    yield Case(f"{name}, mask", _ours(bench, arrays, mask=seen), peer)


def tables(bench: Bench, settings: Settings) -> Iterator[Table]:
    yield Table(f"The memory of attention's two passes, at {_GROWTH} times the length", [_growth(bench)])
    if bench.device == "cuda":
        lengths = (256,) if settings.is_small else (1024, 4096, 16_384)
        sizes = [*itertools.product((64, 128), lengths, (False, True), [1])]
        sizes += itertools.product([128], lengths, [True], [4])
        yield Table("Attention's backward pass in bfloat16", [_contest(bench, settings, *each) for each in sizes])


def _contest(bench: Bench, settings: Settings, features: int, length: int, causal: bool, group: int) -> dict[str, Cell]:
    """The rates count five products, which is what the peers make."""
    shape = (1 if settings.is_small else _TOKENS // length, _MODEL_FEATURES // features, length, features)
    arrays = _arrays(bench, shape, torch.bfloat16, group)
    sides = {"WarpForth": _ours(bench, arrays, causal=causal)}
    for peer, backend in ATTENTION_PEERS.items():
        with sdpa_kernel(backend):
            sides[peer] = _peer(arrays, is_causal=causal)
        for found, expected in zip(sides["WarpForth"](), sides[peer](), strict=True):
            torch.testing.assert_close(found, expected, rtol=0.03, atol=0.03 * float(expected.abs().max()))
    times = interleaved({name: functools.partial(seconds, run, "cuda") for name, run in sides.items()}, settings.rounds)
    ours, operations = times.pop("WarpForth"), (5 if causal else 10) * arrays[0].numel() * length
    row: dict[str, Cell] = {
        "sizes": f"D {features}, length {length}{', causal' if causal else ''}{', grouped' if group > 1 else ''}",
        "TFLOP/s": Figure(operations / ours / 1e12, "{:.0f}"),
    }
    for peer, time in times.items():
        row[f"of {peer}"] = Figure(time / ours, "{:.0%}", None if settings.is_small else _LEAST_SHARES.get(peer))
    return row


def _growth(bench: Bench) -> dict[str, Cell]:
    short, long = (_peak_bytes(bench, length) for length in (bench.length, _GROWTH * bench.length))
    return {
        "length": bench.length,
        "MB": Figure(short / 1e6, "{:.1f}"),
        "MB, when longer": Figure(long / 1e6, "{:.1f}"),
        "growth": Figure(long / short, at_most=_GROWTH),
    }


def _peak_bytes(bench: Bench, length: int) -> int:
    """The most that a forward and a backward pass have allocated at once, with their results."""
    tensors = _arrays(bench, (1, 4 * bench.scale, length, 32), torch.float16, group=2)
    # On the host the arrays are NumPy's, which reports its memory to `tracemalloc`.
    arrays: list[Any] = [each if each.is_cuda else each.numpy() for each in tensors]
    _ours(bench, arrays, causal=True)()  # compiles
    if bench.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        _ours(bench, arrays, causal=True)()
        statistics = torch.cuda.memory_stats()
        return int(statistics["requested_bytes.all.peak"] - statistics["requested_bytes.all.current"])
    tracemalloc.start()
    try:
        _ours(bench, arrays, causal=True)()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

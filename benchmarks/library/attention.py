"""Attention's forward pass, for many queries."""

import functools
import itertools
from collections.abc import Iterator

import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right

from benchmarks.harness import Settings, interleaved
from benchmarks.library.case import Bench, Case, name_of
from benchmarks.ops import seconds
from benchmarks.results import Cell, Figure, Table, milliseconds
from warpforth import ops

_WINDOW_SHARE, _MOST_OF_CAUSAL = 16, 0.25  # a window of one in so many keys may take that much of the causal time
_PAGE_SIZE, _CAP = 16, 30.0
_attend = functools.partial(functional.scaled_dot_product_attention, enable_gqa=True)


def cases(bench: Bench) -> Iterator[Case]:
    for features, causal, dtype in ((64, False, torch.float16), (128, True, torch.float16), (64, True, torch.float32)):
        q, k, v = (bench.random(2, bench.scale, bench.length, features, dtype=dtype) for _ in range(3))
        ours = functools.partial(ops.attention, causal=causal)
        peer = functools.partial(functional.scaled_dot_product_attention, is_causal=causal)
        name = f"attention {name_of(dtype)}, D {features}{', causal' if causal else ''}"
        yield bench.case(name, ours, peer, q, k, v, is_memory_bound=False)
    yield from _awkward(bench)
    yield from _options(bench)
    yield _packed(bench)
    yield _paged(bench)


def _awkward(bench: Bench) -> Iterator[Case]:
    """On a GPU these must keep half of PyTorch's speed, and on the CPU a third."""
    shapes = {  # the batch, the queries, the keys and the features
        "3 keys": (2, 4096, 3, 64),
        "16 queries": (2, 16, 2048, 64),
        "sequences of 5": (512, 5, 5, 32),
        "heads of 7": (2, 512, 512, 7),
        "heads of 72": (2, 256, 256, 72),
    }
    for name, (batch, queries, keys, features) in shapes.items():
        q, k, v = (bench.random(batch, 2 * bench.scale, each, features) for each in (queries, keys, keys))
        case = bench.case(f"attention f32, {name}", ops.attention, _attend, q, k, v, is_memory_bound=False)
        yield case._replace(least_share=0.5 if bench.device == "cuda" else 1 / 3)


def _heads(bench: Bench, batch: int, length: int) -> list[torch.Tensor]:
    """q, k and v as a model has them: slices of one projection, with the tokens outside the heads."""
    dtype = torch.float32 if bench.device == "cpu" else torch.bfloat16
    return list(bench.random(batch, length, 3, bench.scale, 128, dtype=dtype).permute(2, 0, 3, 1, 4))


def _options(bench: Bench) -> Iterator[Case]:
    q, k, v = _heads(bench, 2, bench.length)
    places = torch.arange(bench.length, device=bench.device)
    distances, window = places[:, None] - places, bench.length // _WINDOW_SHARE
    lengths = torch.tensor([bench.length, bench.length * 3 // 4], device=bench.device)
    masks = {
        "a mask of padding": places < lengths.view(2, 1, 1, 1),
        "a mask of bools": bench.random(2, 1, bench.length, bench.length) > -1,
        "a mask of floats": bench.random(2, 1, bench.length, bench.length, dtype=q.dtype),
    }

    def capped() -> torch.Tensor:
        scores = (q @ k.mT).float().mul_(q.shape[3] ** -0.5 / _CAP).tanh_().mul_(_CAP)
        return scores.masked_fill_(distances < 0, -torch.inf).softmax(-1).to(v.dtype) @ v

    ours, peer = functools.partial(ops.attention, q, k, v), functools.partial(_attend, q, k, v)
    yield Case("attention, fused and transposed", functools.partial(ours, causal=True), lambda: peer(is_causal=True))
    is_near = (distances >= 0) & (distances < window)
    yield Case("attention, a window", functools.partial(ours, causal=True, window=window), lambda: peer(is_near))
    for name, mask in masks.items():
        yield Case(f"attention, {name}", functools.partial(ours, mask=mask), functools.partial(peer, mask))
    yield Case("attention, a soft cap", functools.partial(ours, causal=True, softcap=_CAP), capped)


def _packed(bench: Bench) -> Case:
    """The peer makes a call for each sequence."""
    starts = [0, *itertools.accumulate(bench.length * each // 13 for each in (13, 1, 7, 2, 11, 3, 5, 10))]
    heads = _heads(bench, 1, starts[-1])
    on_device = torch.tensor(starts, dtype=torch.int32, device=bench.device)
    q, k, v = (each[0].transpose(0, 1) for each in heads)

    def peer() -> torch.Tensor:
        sequences = ([each[:, :, first:end] for each in heads] for first, end in itertools.pairwise(starts))
        return torch.cat([_attend(*each, is_causal=True)[0].transpose(0, 1) for each in sequences])

    return Case("attention, packed", lambda: ops.attention_packed(q, k, v, on_device, on_device, causal=True), peer)


def _paged(bench: Bench) -> Case:
    """The last quarter of a prompt. The peer first gathers the pages."""
    batch, pages = 8, bench.length // _PAGE_SIZE
    q, (_, k, v) = _heads(bench, batch, bench.length // 4)[0], _heads(bench, batch * pages, _PAGE_SIZE)
    table = torch.randperm(batch * pages, dtype=torch.int32, device=bench.device).view(batch, pages)
    lengths = torch.full((batch,), bench.length, dtype=torch.int32, device=bench.device)

    def peer() -> torch.Tensor:
        keys, values = (each.transpose(1, 2)[table].flatten(1, 2).transpose(1, 2) for each in (k, v))
        return _attend(q, keys, values, causal_lower_right(q.shape[2], bench.length))

    ours = functools.partial(ops.attention, q, k, v, causal=True, kv_len=lengths, block_table=table)
    return Case(f"attention, pages of {_PAGE_SIZE}", ours, peer)


def tables(bench: Bench, settings: Settings) -> Iterator[Table]:
    length = 1024 if settings.is_small else 4096 if bench.device == "cpu" else 16_384
    q, k, v = _heads(bench, 1, length)
    windows = {"causal": None, "window": length // _WINDOW_SHARE}
    calls = {
        name: functools.partial(ops.attention, q, k, v, causal=True, window=each) for name, each in windows.items()
    }
    sides = {name: functools.partial(seconds, call, bench.device) for name, call in calls.items()}
    times = interleaved(sides, settings.rounds)
    most = None if settings.is_small else _MOST_OF_CAUSAL
    row: dict[str, Cell] = {
        "window": f"{windows['window']:,} of {length:,} keys",
        "causal, ms": milliseconds(times["causal"]),
        "in the window, ms": milliseconds(times["window"]),
        "of the causal time": Figure(times["window"] / times["causal"], "{:.0%}", at_most=most),
    }
    yield Table("Attention in a sliding window", [row])

"""What a call on small tensors costs the host, alone and with autograd, beside PyTorch's own operation."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn import functional

from benchmarks.harness import Settings, interleaved, seconds_of
from benchmarks.library.case import Bench
from benchmarks.results import Cell, Figure, Table
from warpforth import ops

_CALLS = 100  # too few to fill the driver's queue, which would make the host wait

# Ours, PyTorch's, and the shapes of their tensors.
_PAIRS: dict[str, tuple[Callable[..., Any], Callable[..., Any], list[tuple[int, ...]]]] = {
    "residual_add": (ops.residual_add, torch.add, [(8, 64)] * 2),
    "rmsnorm": (ops.rmsnorm, lambda x, weight: functional.rms_norm(x, (64,), weight), [(8, 64), (64,)]),
    "linear": (ops.linear, functional.linear, [(16, 64), (64, 64)]),
    "attention": (ops.attention, functional.scaled_dot_product_attention, [(1, 2, 16, 64)] * 3),
}


def tables(bench: Bench, settings: Settings) -> Iterator[Table]:
    rows = []
    for name, (ours, peer, shapes) in _PAIRS.items():
        tensors = [bench.random(*shape, dtype=torch.bfloat16) for shape in shapes]
        sides: dict[str, Callable[..., Any]] = {"ours": functools.partial(ours, device=bench.device), "PyTorch": peer}
        row: dict[str, Cell] = {"op": name}
        for title, prepare in (("forward", _forward), ("with its backward", _with_backward)):
            calls = {side: prepare(function, *tensors) for side, function in sides.items()}
            timers = {side: functools.partial(_host_seconds, call, bench.device) for side, call in calls.items()}
            times = interleaved(timers, settings.rounds)
            row |= {f"{title}, {side}, µs": Figure(seconds * 1e6, "{:.1f}") for side, seconds in times.items()}
        rows.append(row)
    yield Table("The host's time for a call on small tensors", rows)


def _forward(function: Callable[..., Any], *tensors: Any) -> Callable[[], object]:
    return functools.partial(function, *tensors)


def _with_backward(function: Callable[..., Any], *tensors: Any) -> Callable[[], object]:
    leaves: Sequence[Any] = [each.detach().requires_grad_() for each in tensors]
    gradient = torch.ones_like(function(*leaves))
    return lambda: torch.autograd.grad(function(*leaves), leaves, gradient)


def _host_seconds(call: Callable[[], object], device: str) -> float:
    call()
    if device == "cuda":
        torch.cuda.synchronize()
    return seconds_of(call, _CALLS)

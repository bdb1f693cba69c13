"""Attention's forward pass, for many queries."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    for features, causal, dtype in ((64, False, torch.float16), (128, True, torch.float16), (64, True, torch.float32)):
        q, k, v = (bench.random(2, bench.scale, bench.length, features, dtype=dtype) for _ in range(3))
        ours = functools.partial(ops.attention, causal=causal)
        peer = functools.partial(functional.scaled_dot_product_attention, is_causal=causal)
        name = f"attention {name_of(dtype)}, D {features}{', causal' if causal else ''}"
        yield bench.case(name, ours, peer, q, k, v, is_memory_bound=False)

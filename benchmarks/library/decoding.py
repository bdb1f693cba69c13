"""Attention for one query."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    q, k, v = (
        bench.random(4, *shape, 128, dtype=torch.float16) for shape in ((32, 1), (8, bench.rows), (8, bench.rows))
    )
    grouped = functools.partial(functional.scaled_dot_product_attention, enable_gqa=True)
    yield bench.case("attention, one query", ops.attention, grouped, q, k, v)

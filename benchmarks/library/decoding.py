"""Attention for one query, from a contiguous cache and from pages."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops

_KV_FEATURES = 1024  # of all a token's KV heads
# The type, the features of a head, the heads that share a KV head, and the page size.
_PAGED = (
    (torch.bfloat16, 128, 4, 16),
    (torch.float16, 128, 8, 64),
    (torch.float16, 128, 1, 16),
    (torch.bfloat16, 64, 4, 256),
    (torch.float16, 64, 8, 16),
)


def cases(bench: Bench) -> Iterator[Case]:
    q, k, v = (
        bench.random(4, *shape, 128, dtype=torch.float16) for shape in ((32, 1), (8, bench.rows), (8, bench.rows))
    )
    grouped = functools.partial(functional.scaled_dot_product_attention, enable_gqa=True)
    yield bench.case("attention, one query", ops.attention, grouped, q, k, v)
    for name, keys in (("short", bench.rows // 8), ("long", 2 * bench.rows)):
        cache = (bench.random(1, 8, keys, 128, dtype=torch.float16) for _ in range(2))
        name = f"attention, one query of one {name} sequence"
        yield bench.case(name, ops.attention, grouped, q[:1], *cache, is_memory_bound=False)
    for shape in _PAGED[: 1 if bench.scale == 1 else None]:
        yield _paged(bench, *shape)


def _paged(bench: Bench, dtype: torch.dtype, features: int, group: int, page_size: int) -> Case:
    """Sequences of random lengths, in shuffled pages. PyTorch has no pages, so it reads a padded cache with a mask."""
    batch, kv_heads, capacity = 2 * bench.scale, _KV_FEATURES // features, 2 * bench.length
    q = bench.random(batch, kv_heads * group, 1, features, dtype=dtype)
    lengths = torch.randint(1, capacity + 1, (batch,), dtype=torch.int32, device=bench.device)
    table = torch.randperm(batch * capacity // page_size, dtype=torch.int32, device=bench.device).view(batch, -1)
    pools = [bench.random(table.numel(), kv_heads, page_size, features, dtype=dtype) for _ in range(2)]
    k, v = (pool[table].transpose(1, 2).flatten(2, 3) for pool in pools)
    mask = torch.arange(capacity, device=bench.device) < lengths.view(-1, 1, 1, 1)

    def padded() -> torch.Tensor:
        rows = q.view(batch, kv_heads, group, features)
        return functional.scaled_dot_product_attention(rows, k, v, mask).reshape(q.shape)

    ours = functools.partial(ops.attention, q, *pools, kv_len=lengths, block_table=table, device=bench.device)
    filled = (pool.flatten()[: int(lengths.sum()) * _KV_FEATURES] for pool in pools)  # as many bytes as it must read
    name = f"paged decoding {name_of(dtype)}, D {features}, groups of {group}, pages of {page_size}"
    return Case(name, ours, padded, (q, *filled))

"""Shards grouped-query prefill by head across the ranks of `torchrun`, and compares it with a single process's.

    torchrun --standalone --nproc-per-node 2 examples/pytorch/sharded_prefill.py

Each rank holds only its own query heads, and the keys and values that they read. Heads do not depend on each
other, so the only communication is the gathering of the results: by NCCL between GPUs, and otherwise by gloo.
"""

import itertools
from pathlib import Path

import click
import torch
import torch.distributed as dist

from ranks import Problem, command, compare, gather
from warpforth import ops


def inputs(problem: Problem, heads: range, device: torch.device) -> list[torch.Tensor]:
    """`q`, `k` and `v` for these query heads. Each head has its own seed, so a rank makes only what it needs."""
    kv_heads = range(heads[0] // problem.group, heads[-1] // problem.group + 1) if heads else range(0)
    tensors = []
    for which, own in enumerate([heads, kv_heads, kv_heads]):
        tensor = torch.empty(problem.batch, len(own), problem.tokens, problem.features)
        for index, head in enumerate(own):
            generator = torch.Generator().manual_seed(3 * head + which)
            tensor[:, index] = torch.randn(problem.batch, problem.tokens, problem.features, generator=generator)
        tensors.append(tensor.to(device, getattr(torch, problem.dtype)))
    return tensors


def heads_of_rank(heads: int, rank: int, ranks: int) -> range:
    """A rank's query heads. Counts differ by one at most, so two ranks may share a KV head, and one may have none."""
    return range(heads * rank // ranks, heads * (rank + 1) // ranks)


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, heads: range, group: int) -> torch.Tensor:
    """Computes attention for a rank's heads.

    One call serves KV heads with equally many query heads, so a shard that cuts through a group takes up to three.
    """
    attended = torch.empty_like(q)
    readers = [len(list(each)) for _, each in itertools.groupby(heads, lambda head: head // group)]
    own = shared = slice(0, 0)
    for size, alike in itertools.groupby(readers):
        count = len(list(alike))
        own, shared = slice(own.stop, own.stop + count * size), slice(shared.stop, shared.stop + count)
        ops.attention(q[:, own], k[:, shared], v[:, shared], causal=True, out=attended[:, own], device=q.device)
    return attended


def run(problem: Problem, device: torch.device, save: Path | None) -> None:
    shares = [heads_of_rank(problem.heads, rank, dist.get_world_size()) for rank in range(dist.get_world_size())]
    own = shares[dist.get_rank()]
    click.echo(f"Rank {dist.get_rank()}, on {device}, has the heads {list(own)}.")
    q, k, v = inputs(problem, own, device)
    sharded = gather(attend(q, k, v, own, problem.group), list(map(len, shares)), axis=1)
    if dist.get_rank() == 0:
        compare(problem, inputs(problem, range(problem.heads), device), sharded, save)


main = command(run, "Shards causal grouped-query attention by head.")

if __name__ == "__main__":
    main()

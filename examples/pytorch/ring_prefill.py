"""Shards causal prefill by token across the ranks of `torchrun`, and compares it with a single process's.

    torchrun --standalone --nproc-per-node 3 examples/pytorch/ring_prefill.py

Each rank keeps its queries, and passes keys and values round the ring while it computes with them. So it holds only its
own share of those, the share that it is sending, and the one that it is receiving.

A late query sees more keys than an early one. To balance that, the sequence is cut into two chunks for each rank, and a
rank takes one from each end. Then at each step every rank scores half of the pairs that it has.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import torch
import torch.distributed as dist

from ranks import Problem, command, compare, gather
from warpforth import ops


class Share(NamedTuple):
    """A rank's tokens. Its arrays hold the early ones, and then the late ones."""

    early: range
    late: range

    @property
    def tokens(self) -> list[int]:
        return [*self.early, *self.late]

    @property
    def length(self) -> int:
        return len(self.early) + len(self.late)


def shares_of(tokens: int, ranks: int) -> list[Share]:
    """Each rank's share. Their lengths differ by one at most."""
    lengths = [tokens // ranks + (rank < tokens % ranks) for rank in range(ranks)]
    sizes = [length // 2 for length in lengths] + [length - length // 2 for length in reversed(lengths)]
    chunks = list(itertools.starmap(range, itertools.pairwise(itertools.accumulate(sizes, initial=0))))
    return [Share(chunks[rank], chunks[-1 - rank]) for rank in range(ranks)]


def circulate(k: torch.Tensor, v: torch.Tensor, lengths: Sequence[int]) -> Iterator[tuple[int, Sequence[torch.Tensor]]]:
    """Gives each rank's number with its keys and values, this rank's first. The next ones travel meanwhile."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    batch, heads, _, features = k.shape
    buffers = k.new_empty(min(ranks - 1, 2), 2 * batch * heads * max(lengths) * features)
    held: Sequence[torch.Tensor] = k.contiguous(), v.contiguous()
    for step in range(ranks - 1):
        length = lengths[(rank - step - 1) % ranks]
        arriving = buffers[step % 2, : 2 * batch * heads * length * features].view(2, batch, heads, length, features)
        transfers = [dist.P2POp(dist.isend, each, (rank + 1) % ranks) for each in held if each.numel()]
        transfers += [dist.P2POp(dist.irecv, each, (rank - 1) % ranks) for each in arriving if each.numel()]
        requests = dist.batch_isend_irecv(transfers) if transfers else []
        yield (rank - step) % ranks, held
        for request in requests:
            request.wait()
        held = arriving.unbind()
    yield (rank + 1) % ranks, held


def merge(mean: torch.Tensor, lse: torch.Tensor, part: torch.Tensor, part_lse: torch.Tensor) -> None:
    """Adds the attention over more keys to `mean` and `lse`. Each side counts as the exponential of its log-sum-exp."""
    weighted = "{ mean part lse part-lse }  part mean F-  part-lse lse F- SIGMOID  mean FMA"
    ops.elementwise(weighted, mean, part, lse[..., None], part_lse[..., None], out=mean, device=mean.device)
    ops.elementwise("FOVER F- SOFTPLUS F+", lse, part_lse, out=lse, device=mean.device)


def ring_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, shares: Sequence[Share]) -> torch.Tensor:
    """Causal attention for this rank's queries, over the keys of all the ranks. Every rank must call it."""
    rank = dist.get_rank()
    for owner, (keys, values) in circulate(k, v, [share.length for share in shares]):
        if owner == rank:
            attended, lse = ops.attention(q, keys, values, causal=True, return_lse=True, device=q.device)
            mean = attended.float()
            continue
        # An earlier rank's early chunk lies before all of this rank's tokens, and its late chunk after them.
        # Both chunks of a later rank lie between this rank's two.
        rows = slice(0 if owner < rank else len(shares[rank].early), None)
        seen = slice(len(shares[owner].early) if owner < rank else None)
        part = ops.attention(q[:, :, rows], keys[:, :, seen], values[:, :, seen], return_lse=True, device=q.device)
        merge(mean[:, :, rows], lse[:, :, rows], *part)
    return mean.to(q.dtype)


def inputs(problem: Problem, tokens: Sequence[int], device: torch.device) -> list[torch.Tensor]:
    """`q`, `k` and `v` for these tokens. Each token has its own seed, so a rank makes only what it needs."""
    heads = [problem.heads, problem.kv_heads, problem.kv_heads]
    fused, generator = torch.empty(problem.batch, sum(heads), len(tokens), problem.features), torch.Generator()
    for index, token in enumerate(tokens):
        fused[:, :, index] = torch.randn(
            problem.batch, sum(heads), problem.features, generator=generator.manual_seed(token)
        )
    return [each.to(device, getattr(torch, problem.dtype), copy=True) for each in fused.split(heads, 1)]


def run(problem: Problem, device: torch.device, save: Path | None) -> None:
    shares = shares_of(problem.tokens, dist.get_world_size())
    own = shares[dist.get_rank()]
    spans = " and ".join(f"{chunk.start} to {chunk.stop - 1}" for chunk in own if chunk)
    click.echo(f"Rank {dist.get_rank()}, on {device}, has {f'the tokens {spans}' if spans else 'no tokens'}.")
    q, k, v = inputs(problem, own.tokens, device)
    sharded = gather(ring_attention(q, k, v, shares), [share.length for share in shares], axis=2)
    if dist.get_rank() == 0:
        in_order = torch.tensor([token for share in shares for token in share.tokens]).argsort()
        compare(problem, inputs(problem, range(problem.tokens), device), sharded[:, :, in_order], save)


main = command(run, "Shards causal grouped-query attention by token, and passes keys and values round a ring.")

if __name__ == "__main__":
    main()

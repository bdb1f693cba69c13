"""Shards grouped-query prefill by head across the ranks of `torchrun`, and compares it with a single process's.

    torchrun --standalone --nproc-per-node 2 examples/pytorch/sharded_prefill.py

Each rank holds only its own query heads, and the keys and values that they read. Heads do not depend on each
other, so the only communication is the gathering of the results: by NCCL between GPUs, and otherwise by gloo.
"""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import torch
import torch.distributed as dist

from warpforth import WarpForthError, ops

# Each is both relative and absolute. A shard may be tiled differently from the whole, and so round differently.
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}


class Problem(NamedTuple):
    """The sizes and element type of the attention to compute."""

    batch: int
    heads: int
    kv_heads: int
    tokens: int
    features: int
    dtype: str

    @property
    def group(self) -> int:
        """How many query heads read each KV head."""
        return self.heads // self.kv_heads

    def kv_heads_of(self, heads: range) -> range:
        """The KV heads that these query heads read."""
        return range(heads[0] // self.group, heads[-1] // self.group + 1) if heads else range(0)

    def inputs(self, heads: range, device: torch.device) -> list[torch.Tensor]:
        """`q`, `k` and `v` for these query heads. Each head has its own seed, so a rank makes only what it needs."""
        tensors = []
        for which, own in enumerate([heads, self.kv_heads_of(heads), self.kv_heads_of(heads)]):
            tensor = torch.empty(self.batch, len(own), self.tokens, self.features)
            for index, head in enumerate(own):
                generator = torch.Generator().manual_seed(3 * head + which)
                tensor[:, index] = torch.randn(self.batch, self.tokens, self.features, generator=generator)
            tensors.append(tensor.to(device, getattr(torch, self.dtype)))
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
        attended[:, own] = ops.attention(q[:, own], k[:, shared], v[:, shared], causal=True, device=q.device)
    return attended


def gather(attended: torch.Tensor, heads: int) -> torch.Tensor:
    """Gives every rank all the heads. The collective needs equal sizes, so the smaller shards are padded."""
    sizes = [len(heads_of_rank(heads, rank, dist.get_world_size())) for rank in range(dist.get_world_size())]
    padded = torch.nn.functional.pad(attended, (0, 0, 0, 0, 0, max(sizes) - attended.shape[1]))
    parts = [torch.empty_like(padded) for _ in sizes]
    dist.all_gather(parts, padded)
    return torch.cat([part[:, :size] for part, size in zip(parts, sizes, strict=True)], dim=1)


def start_rank(cpu: bool) -> torch.device:
    """Joins the process group, and returns this rank's device."""
    if "LOCAL_RANK" not in os.environ:
        raise click.UsageError("start this with `torchrun --standalone --nproc-per-node N`")
    if cpu or not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    if (ranks := int(os.environ["LOCAL_WORLD_SIZE"])) > (gpus := torch.cuda.device_count()):
        raise click.UsageError(f"each of the {ranks} ranks needs a GPU of its own, and this host has {gpus}")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    return device


def compare(problem: Problem, sharded: torch.Tensor, save: Path | None) -> None:
    """Fails unless the sharded result matches that of a single process."""
    q, k, v = problem.inputs(range(problem.heads), sharded.device)
    whole = ops.attention(q, k, v, causal=True, device=sharded.device)
    if save:
        with save.open("wb") as file:
            torch.save({"q": q, "k": k, "v": v, "attended": sharded}, file)
    difference = f"the largest difference is {(sharded.float() - whole.float()).abs().max():.3g}"
    if not torch.allclose(sharded, whole, TOLERANCES[problem.dtype], TOLERANCES[problem.dtype]):
        raise click.ClickException(f"the ranks do not match a single process: {difference}")
    click.echo(f"The ranks match a single process: {difference}.")


def size_option(name: str, default: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, type=click.IntRange(1), default=default, show_default=True)


@click.command(help="Shards causal grouped-query attention by head. Start it with torchrun.")
@size_option("--batch", 1)
@size_option("--heads", 9)
@size_option("--kv-heads", 3)
@size_option("--tokens", 512)
@size_option("--features", 64)
@click.option("--dtype", type=click.Choice(list(TOLERANCES)), default="float32", show_default=True)
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="A file for the inputs and the result.")
@click.option("--cpu", is_flag=True, help="Stay on the CPU even if PyTorch sees GPUs.")
def main(
    batch: int, heads: int, kv_heads: int, tokens: int, features: int, dtype: str, save: Path | None, cpu: bool
) -> None:
    if heads % kv_heads:
        raise click.BadParameter(f"{kv_heads} does not divide the {heads} query heads", param_hint="--kv-heads")
    problem = Problem(batch, heads, kv_heads, tokens, features, dtype)
    device = start_rank(cpu)
    try:
        own = heads_of_rank(heads, dist.get_rank(), dist.get_world_size())
        click.echo(f"Rank {dist.get_rank()}, on {device}, has the heads {list(own)}.")
        q, k, v = problem.inputs(own, device)
        sharded = gather(attend(q, k, v, own, problem.group), heads)
        if dist.get_rank() == 0:
            compare(problem, sharded, save)
    except (WarpForthError, OSError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()

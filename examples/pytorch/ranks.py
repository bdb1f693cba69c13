"""What the examples that shard attention share: their command line, their process group, and their final check."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import torch
import torch.distributed as dist

from warpforth import WarpForthError, ops

# Each is both relative and absolute. A shard may be tiled differently from the whole, and so round differently.
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
_SIZES = {"batch": 1, "heads": 9, "kv-heads": 3, "tokens": 512, "features": 64}
_FILE = click.Path(dir_okay=False, path_type=Path)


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


def gather(share: torch.Tensor, sizes: Sequence[int], axis: int) -> torch.Tensor:
    """Gives every rank all the shares, joined along `axis`. The collective needs equal sizes, so they are padded."""
    padded = share.new_zeros(*share.shape[:axis], max(sizes), *share.shape[axis + 1 :])
    padded.narrow(axis, 0, share.shape[axis]).copy_(share)
    parts = [torch.empty_like(padded) for _ in sizes]
    dist.all_gather(parts, padded)
    return torch.cat([part.narrow(axis, 0, size) for part, size in zip(parts, sizes, strict=True)], axis)


def compare(problem: Problem, inputs: Sequence[torch.Tensor], sharded: torch.Tensor, save: Path | None) -> None:
    """Fails unless the sharded result matches that of a single process, for the whole of `q`, `k` and `v`."""
    q, k, v = inputs
    whole = ops.attention(q, k, v, causal=True, device=sharded.device)
    if save:
        with save.open("wb") as file:
            torch.save({"q": q, "k": k, "v": v, "attended": sharded}, file)
    difference = f"the largest difference is {(sharded.float() - whole.float()).abs().max():.3g}"
    if not torch.allclose(sharded, whole, TOLERANCES[problem.dtype], TOLERANCES[problem.dtype]):
        raise click.ClickException(f"the ranks do not match a single process: {difference}")
    click.echo(f"The ranks match a single process: {difference}.")


def command(run: Callable[[Problem, torch.device, Path | None], None], description: str) -> click.Command:
    """The command that joins the process group, and calls `run` in each rank."""

    def main(save: Path | None, cpu: bool, **sizes: Any) -> None:
        problem = Problem(**sizes)
        if problem.heads % problem.kv_heads:
            complaint = f"{problem.kv_heads} does not divide the {problem.heads} query heads"
            raise click.BadParameter(complaint, param_hint="--kv-heads")
        device = start_rank(cpu)
        try:
            run(problem, device, save)
        except (WarpForthError, OSError) as error:
            raise click.ClickException(str(error)) from None
        finally:
            dist.destroy_process_group()

    params = [
        *(
            click.option(f"--{name}", type=click.IntRange(1), default=n, show_default=True)
            for name, n in _SIZES.items()
        ),
        click.option("--dtype", type=click.Choice(list(TOLERANCES)), default="float32", show_default=True),
        click.option("--save", type=_FILE, help="A file for the inputs and the result."),
        click.option("--cpu", is_flag=True, help="Stay on the CPU even if PyTorch sees GPUs."),
    ]
    for param in reversed(params):
        param(main)
    return click.command(help=f"{description} Start it with torchrun.")(main)

"""The ops that work element by element."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    for dtype in (torch.float32, torch.bfloat16):
        name = name_of(dtype)
        x, y = bench.random(bench.rows, bench.length, dtype=dtype), bench.random(bench.rows, bench.length, dtype=dtype)
        yield bench.case(f"residual_add {name}", ops.residual_add, torch.add, x, y)
        yield bench.case(f"swiglu {name}", ops.swiglu, lambda gate, up: functional.silu(gate) * up, x, y)
        yield bench.case(
            f"elementwise {name}", ops.elementwise, lambda _, a, b: functional.gelu(a + b), "F+ GELU", x, y
        )
    heads, positions = bench.random(bench.rows, 2 * bench.scale, 128), torch.arange(bench.rows, device=bench.device)
    yield bench.case("rope", functools.partial(ops.rope, layout="half"), _rope, heads, positions)


def _rope(x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    angles = positions[:, None, None] * 10_000 ** -(torch.arange(64, device=x.device).double() / 64)
    cos, sin = angles.cos().float(), angles.sin().float()
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

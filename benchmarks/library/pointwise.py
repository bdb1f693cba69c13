"""The ops that work element by element."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops
from warpforth.ops.pointwise.binary import swiglu_backward
from warpforth.ops.rotary.rope import rope_backward

_THETA = 10_000.0


def cases(bench: Bench) -> Iterator[Case]:
    for dtype in (torch.float32, torch.bfloat16):
        for case in (*_maps(bench, dtype), *_awkward_maps(bench, dtype), *_turns(bench, dtype)):
            yield case._replace(name=case.name.format(name_of(dtype)))


def _maps(bench: Bench, dtype: torch.dtype) -> Iterator[Case]:
    x, y, gradient = (bench.random(bench.rows, bench.length, dtype=dtype) for _ in range(3))
    halves = torch.cat([x, y], 1).chunk(2, 1)
    yield bench.case("residual_add {}", ops.residual_add, torch.add, x, y)
    yield bench.case("swiglu {}", ops.swiglu, _swiglu, x, y)
    yield bench.case("swiglu {}, fused halves", ops.swiglu, _swiglu, *halves)
    yield bench.case("swiglu {}, backward", swiglu_backward, _swiglu_backward, gradient, *halves)
    yield bench.case("elementwise {}", ops.elementwise, lambda _, a, b: functional.gelu(a + b), "F+ GELU", x, y)
    broadcast = "F* F+", x, y[:, :1].clone(), y[0]
    yield bench.case(
        "elementwise {}, a column and a row", ops.elementwise, lambda _, *of: torch.addcmul(*of), *broadcast
    )


def _awkward_maps(bench: Bench, dtype: torch.dtype) -> Iterator[Case]:
    def adding(name: str, a: torch.Tensor, b: torch.Tensor) -> Case:
        return bench.case(f"elementwise {{}}, {name}", ops.elementwise, lambda _, a, b: a + b, "F+", a, b)

    count = bench.rows * bench.length // 3
    x, y = (bench.random(count, 3, dtype=dtype) for _ in range(2))
    yield bench.case("residual_add {}, rows of 3", ops.residual_add, torch.add, x, y)
    yield adding("rows of 3 and a row", x, y[0])
    yield adding("rows of 3 and a column", x, y.view(-1, 1)[:count])
    yield adding("3 long rows and a row", x.view(3, count), y.view(-1)[:count])


def _turns(bench: Bench, dtype: torch.dtype) -> Iterator[Case]:
    heads, batch = 2 * bench.scale, 4
    x, positions = bench.random(bench.rows, heads, 128, dtype=dtype), torch.arange(bench.rows, device=bench.device)
    forward, backward = (functools.partial(each, layout="half", theta=_THETA) for each in (ops.rope, rope_backward))
    yield bench.case("rope {}", forward, _rope, x, positions)
    # As attention gives it: [B, H, T, D], transposed.
    gradient, positions = x.reshape(batch, heads, -1, 128).transpose(1, 2), positions[: bench.rows // batch]
    yield bench.case("rope {}, backward", backward, lambda x, at: _rope(x, -at), gradient, positions)


def _swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return functional.silu(gate) * up


def _swiglu_backward(gradient: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return torch.ops.aten.silu_backward(gradient * up, gate), gradient * functional.silu(gate)


def _rope(x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    angles = positions[:, None, None] * _THETA ** -(torch.arange(64, device=x.device).double() / 64)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

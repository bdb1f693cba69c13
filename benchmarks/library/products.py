"""`linear` and `matmul`."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops

_OF_BLAS = 0.7  # the share of PyTorch's speed that a product of f32 must reach on the CPU


def cases(bench: Bench) -> Iterator[Case]:
    dense, vector = (
        bench.random(2 * bench.rows, bench.length, dtype=torch.bfloat16),
        bench.random(bench.length, dtype=torch.bfloat16),
    )
    yield bench.case("linear bfloat16", ops.linear, functional.linear, vector, dense)
    for dtype in (torch.float32, torch.float16):
        a, b = (
            bench.random(bench.length, bench.length, dtype=dtype),
            bench.random(bench.length, bench.length, dtype=dtype),
        )
        name = f"matmul {name_of(dtype)}"
        yield bench.case(name, ops.matmul, torch.matmul, a, b, is_memory_bound=False)
    if bench.device == "cpu" and bench.scale > 1:
        product = bench.case(
            "matmul float32, 1024 cubed", ops.matmul, torch.matmul, bench.random(1024, 1024), bench.random(1024, 1024)
        )
        yield product._replace(inputs=(), least_share=_OF_BLAS)

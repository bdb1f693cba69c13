"""`linear` and `matmul`."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops

_OF_BLAS = 0.7  # the share of PyTorch's speed that a product of f32 must reach on the CPU
_OF_CUBLAS = 0.85  # and one on a GPU's tensor cores
_THIN_OF_BLAS, _THIN_OF_A_COPY = 0.33, 0.6  # for a product with a short side: on the CPU, and of a GPU's bandwidth


def cases(bench: Bench) -> Iterator[Case]:
    dense, vector = (
        bench.random(2 * bench.rows, bench.length, dtype=torch.bfloat16),
        bench.random(bench.length, dtype=torch.bfloat16),
    )
    yield bench.case("linear bfloat16", ops.linear, functional.linear, vector, dense)
    for dtype in (torch.float32, torch.float16):
        a, b = (bench.random(bench.length, bench.length, dtype=dtype) for _ in range(2))
        yield bench.case(f"matmul {name_of(dtype)}", ops.matmul, torch.matmul, a, b, is_memory_bound=False)
    if bench.device == "cpu" and bench.scale > 1:
        a, b = bench.random(1024, 1024), bench.random(1024, 1024)
        yield _product(bench, "matmul float32, 1024 cubed", ops.matmul, torch.matmul, a, b)
    yield from _layers(bench)
    yield from _thin(bench)
    if bench.device == "cuda" and torch.cuda.get_device_capability() >= (8, 9):
        yield from _bytes(bench)


def _product(bench: Bench, name: str, ours: Callable[..., Any], peer: Callable[..., Any], *args: Any) -> Case:
    least = None if bench.scale == 1 else _OF_BLAS if bench.device == "cpu" else _OF_CUBLAS
    return bench.case(name, ours, peer, *args, is_memory_bound=False)._replace(least_share=least)


def _layers(bench: Bench) -> Iterator[Case]:
    """The products of a layer's forward and backward passes, in the type that each device trains in."""
    dtype = torch.float32 if bench.device == "cpu" else torch.bfloat16
    random, side, name = functools.partial(bench.random, dtype=dtype), bench.length, name_of(dtype)
    weight, bias = random(4 * side, side), random(4 * side)
    for rows in 8, 64, side // 2:
        case = _product(
            bench, f"linear {name}, {rows} rows", ops.linear, functional.linear, random(rows, side), weight, bias
        )
        yield case._replace(least_share=None) if rows == 8 and bench.device == "cpu" else case
    a, b = random(side, side), random(side, side)
    products = {
        "a.T": (a.T, b),
        "b.T": (a, b.T),
        "a.T and b.T": (a.T, b.T),
        "a broadcast": (a[:1, :1].expand(side, side), b),
        "a batch": (random(side // 64, side // 4, 128), random(side // 64, side // 4, 128).mT),
    }
    for layout, operands in products.items():
        yield _product(bench, f"matmul {name}, {layout}", ops.matmul, torch.matmul, *operands)
    left, right = random(16 * side, 128).T, random(16 * side, 128)
    yield bench.case(f"matmul {name}, long sums", ops.matmul, torch.matmul, left, right, is_memory_bound=False)


def _thin(bench: Bench) -> Iterator[Case]:
    """Products with a side too short for a tile. Each is bound by its largest array."""
    side = 2 * bench.length + 3
    length = side * side // 4
    shapes = {
        "one dot product": ((4 * length,), (4 * length,)),
        "a matrix by a vector": ((side, side), (side,)),
        "a vector by a matrix": ((side,), (side, side)),
        "3 rows": ((3, side), (side, side)),
        "3 columns": ((side, side), (side, 3)),
        "an outer product": ((side, 1), (1, side)),
        "5 terms": ((side, 5), (5, side)),
        "many rows of 3 by 3": ((length, 3), (3, 3)),
        "2 by 3 of long sums": ((2, length), (length, 3)),
        "a batch of 3 by 3": ((length // 4, 3, 3), (length // 4, 3, 3)),
    }
    cases = [
        bench.case(f"matmul float32, {name}", ops.matmul, torch.matmul, bench.random(*left), bench.random(*right))
        for name, (left, right) in shapes.items()
    ]
    for width, features in (3, 17), (65, 2):
        operands = bench.random(length // 8, width), bench.random(features, width), bench.random(features)
        cases.append(bench.case(f"linear float32, {width} to {features}", ops.linear, functional.linear, *operands))
    least = None if bench.scale == 1 else _THIN_OF_BLAS if bench.device == "cpu" else _OF_CUBLAS
    return (case._replace(least_share=least, least_bandwidth=_THIN_OF_A_COPY) for case in cases)


def _bytes(bench: Bench) -> Iterator[Case]:
    """PyTorch's products of 8-bit types take only a right operand that is transposed."""
    a, b = bench.random(bench.length, bench.length), bench.random(bench.length, bench.length).T
    yield _product(bench, "matmul int8", ops.matmul, torch._int_mm, (30 * a).to(torch.int8), (30 * b).to(torch.int8))
    one = torch.ones((), device=bench.device)
    ours = functools.partial(ops.matmul, out_dtype=torch.bfloat16)
    peer = functools.partial(torch._scaled_mm, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
    yield _product(bench, "matmul float8_e4m3fn", ours, peer, a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn))

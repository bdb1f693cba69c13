"""The stable sorts: beside NumPy's on the CPU, and beside PyTorch's on a GPU."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.library.case import Bench, Case
from warpforth import ops

_ROW_LENGTHS = (3, 17, 100, 3000)
_OF_PYTORCH_ON_A_GPU = 0.6


def cases(bench: Bench) -> Iterator[Case]:
    is_full_size = bench.scale > 1
    length = 2**24 if is_full_size else 2**16
    integers = torch.randint(-(2**31), 2**31, (length,), dtype=torch.int32, device=bench.device)
    ordering, sorting = _argsort(bench, "int32", integers), _sort(bench, "int32", integers)
    if is_full_size and bench.device == "cpu":
        ordering = ordering._replace(least_share=1)
    elif is_full_size:
        sorting = sorting._replace(least_share=_OF_PYTORCH_ON_A_GPU)
    yield from (ordering, sorting)
    if bench.device == "cpu":
        yield bench.beside_numpy("sort int32, beside NumPy's default, which is not stable", ops.sort, np.sort, integers)
    yield _argsort(bench, "int32, already sorted", integers.sort().values)
    yield _argsort(bench, "int32, constant", torch.ones_like(integers))
    yield _argsort(bench, "int32, of 10 values", integers % 10)
    yield _argsort(bench, "float32", bench.random(length // 4))
    yield _argsort(bench, "float64", torch.randn(length // 4, dtype=torch.float64, device=bench.device))
    for each in _ROW_LENGTHS:
        yield _argsort(bench, f"float32, rows of {each:,}", bench.random(length // 4 // each, each))


def _sort(bench: Bench, keys: str, x: torch.Tensor) -> Case:
    if bench.device == "cpu":
        return bench.beside_numpy(f"sort {keys}", ops.sort, functools.partial(np.sort, kind="stable"), x)
    return bench.case(f"sort {keys}", ops.sort, lambda x: torch.sort(x).values, x, is_memory_bound=False)


def _argsort(bench: Bench, keys: str, x: torch.Tensor) -> Case:
    if bench.device == "cpu":
        return bench.beside_numpy(f"argsort {keys}", ops.argsort, functools.partial(np.argsort, kind="stable"), x)
    peer = functools.partial(torch.argsort, stable=True)
    return bench.case(f"argsort {keys}", ops.argsort, peer, x, is_memory_bound=False)

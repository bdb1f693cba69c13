"""Running sums: of one long row, of many short ones, and of a transpose."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops

_OF_BANDWIDTH = 0.8


def cases(bench: Bench) -> Iterator[Case]:
    size = 2**18 if bench.scale == 1 else 2**23 * bench.scale  # 2^24 on the CPU
    for dtype in torch.int32, torch.float32, torch.float64:
        # Small integers have exact sums in any order, so the peers' own rounding does not count against ours.
        x = torch.randint(-3, 4, (size,), device=bench.device).to(dtype)
        yield _case(bench, f"cumsum {name_of(dtype)} of {size:,}", x)
    x = x.float()
    for length in 3, 17, 100, 1000, size // 4:
        yield _case(bench, f"cumsum float32, rows of {length:,}", x[: size - size % length].view(-1, length))
    yield _case(bench, "cumsum float32, transposed rows of 16", x.view(16, -1).T)
    transposed = x.view(4096, -1).T
    case = _case(bench, "cumsum float32, transposed rows of 4,096", transposed)
    yield case._replace(inputs=case.inputs * 3)  # a copy reads and writes them first


def _case(bench: Bench, name: str, x: torch.Tensor) -> Case:
    if bench.device == "cpu":
        case = bench.beside_numpy(name, ops.cumsum, functools.partial(np.cumsum, axis=-1), x)
        return case._replace(least_share=1 if bench.scale > 1 else None)
    return bench.case(name, ops.cumsum, lambda x: x.cumsum(-1), x)._replace(least_bandwidth=_OF_BANDWIDTH)

"""The ops along the last axis."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    for dtype in (torch.float32, torch.bfloat16):
        name = name_of(dtype)
        x, weight = bench.random(bench.rows, bench.length, dtype=dtype), bench.random(bench.length, dtype=dtype)
        yield bench.case(
            f"rmsnorm {name}", ops.rmsnorm, lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), x, weight
        )
        layer_norm = lambda x, w, b: functional.layer_norm(x, w.shape, w, b)  # noqa: E731
        yield bench.case(f"layer_norm {name}", ops.layer_norm, layer_norm, x, weight, weight)
        yield bench.case(f"softmax {name}", ops.softmax, lambda x: x.softmax(-1), x)

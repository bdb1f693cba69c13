"""Reductions, convolution, the Fourier transform and the sparse product."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    for axis in (None, 0, 1):
        yield bench.case(
            f"reduce, axis {axis}",
            ops.reduce,
            lambda x, _, axis: x.sum(axis),
            bench.random(bench.rows, bench.length),
            "sum",
            axis,
        )
    images, channel = bench.random(4 * bench.scale, 64, 56, 56), bench.random(64)
    batch_norm = lambda x, w, b: functional.batch_norm(x, None, None, w, b, training=True)  # noqa: E731
    yield bench.case("batch_norm", ops.batch_norm, batch_norm, images, channel, channel)
    yield bench.case(
        "conv2d 3x3",
        ops.conv2d,
        functional.conv2d,
        images,
        bench.random(64, 64, 3, 3),
        channel,
        1,
        1,
        is_memory_bound=False,
    )
    for size in (1024, 4096 * bench.scale):
        signal = torch.view_as_complex(bench.random(2**21 * bench.scale // size, size, 2))
        yield bench.case(f"fft {size}", ops.fft, torch.fft.fft, signal)
    matrix = (
        bench.random(bench.rows, bench.length) * (torch.rand(bench.rows, bench.length, device=bench.device) < 0.1)
    ).to_sparse_csr()
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values(), bench.random(bench.length))
    yield bench.case("spmv", ops.spmv, lambda *parts: matrix @ parts[-1], *parts)

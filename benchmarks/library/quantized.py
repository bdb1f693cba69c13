"""The ops on quantised weights, and `embedding`."""

from collections.abc import Iterator

import torch

from benchmarks.library.case import Bench, Case
from warpforth import ops

_BLOCKS = {"q4_k": (256, 144), "q6_k": (256, 210), "q5_0": (32, 22), "q8_0": (32, 34)}


def cases(bench: Bench) -> Iterator[Case]:
    dense, vector = (
        bench.random(2 * bench.rows, bench.length, dtype=torch.bfloat16),
        bench.random(bench.length, dtype=torch.bfloat16),
    )
    for format, (weights, size) in _BLOCKS.items():
        blocks = torch.randint(
            60, (2 * bench.rows, bench.length // weights * size), dtype=torch.uint8, device=bench.device
        )
        quantized = bench.case(
            f"quantized_matvec {format}", ops.quantized_matvec, lambda *_: dense @ vector, blocks, vector, format
        )
        yield quantized._replace(name=f"{quantized.name}, beside a bf16 matrix", is_comparable=False)

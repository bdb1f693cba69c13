"""The problems on quantised weights. PyTorch has no such formats, and gets the decoded matrix."""

import functools
from collections.abc import Iterator
from typing import Any

import gguf
import torch

from benchmarks.problems.problem import Problem
from warpforth import ops
from warpforth.ops.common import ggml


def _matrix(format: str, rows: int, blocks: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random blocks, and their weights. Bytes in this range make scales that are neither subnormal nor large."""
    raw = torch.randint(8, 40, (rows, blocks * ggml.FORMATS[format].size), dtype=torch.uint8)
    return raw, torch.from_numpy(gguf.quants.dequantize(raw.numpy(), gguf.GGMLQuantizationType[format.upper()]))


def _problems(format: str) -> Iterator[Problem]:
    length = ggml.FORMATS[format].weights
    most_blocks = 2**20 // length

    def ours(op: Any, raw: Any, decoded: Any, other: Any, device: str) -> Any:
        return op(raw, other, format, device=device)

    yield Problem(
        f"quantized_matvec, {format}",
        {"M": 2**10, "N": 2**17, "blocks": most_blocks},
        lambda m, n, blocks: (*_matrix(format, n, blocks), torch.randn(m, blocks * length)),
        functools.partial(ours, ops.quantized_matvec),
        lambda raw, decoded, x: torch.nn.functional.linear(x, decoded),
        lambda m, n, blocks: max(m * n, max(m, n) * blocks * length),
        lambda m, n, blocks: m * n * blocks * length,
    )
    yield Problem(
        f"embedding, {format}",
        {"indices": 2**17, "entries": 2**17, "blocks": most_blocks},
        lambda count, entries, blocks: (*_matrix(format, entries, blocks), torch.randint(entries, (count,))),
        functools.partial(ours, ops.embedding),
        lambda raw, decoded, indices: torch.nn.functional.embedding(indices, decoded),
        lambda count, entries, blocks: count * blocks * length if entries * blocks * length <= 2**22 else 0,
    )


def problems() -> Iterator[Problem]:
    for format in ("q4_k", "q5_0"):
        yield from _problems(format)

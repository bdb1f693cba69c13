"""The ops on quantised weights, and `embedding` with its backward pass."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops
from warpforth.ops.common import ggml
from warpforth.ops.gather.embedding_backward import embedding_backward


def cases(bench: Bench) -> Iterator[Case]:
    yield from _one_row(bench, 2 * bench.rows)
    if bench.device == "cuda":  # the size of a model's last layer, where starting and ending count for less
        yield from _one_row(bench, 8 * bench.rows)
    yield from _awkward(bench)
    yield from _many_rows(bench)
    yield from _embedding(bench)


def _blocks(bench: Bench, format: str, rows: int, length: int | None = None) -> torch.Tensor:
    """Random blocks. Bytes in this range make scales that are neither subnormal nor large."""
    block = ggml.FORMATS[format]
    shape = rows, (length or bench.length) // block.weights * block.size
    return torch.randint(8, 40, shape, dtype=torch.uint8, device=bench.device)


def _one_row(bench: Bench, rows: int) -> Iterator[Case]:
    dense = bench.random(rows, bench.length, dtype=torch.bfloat16)
    vector = bench.random(bench.length, dtype=torch.bfloat16)
    for format in ggml.FORMATS:
        name, blocks = f"quantized_matvec {format}, N {rows}, beside a bf16 matrix", _blocks(bench, format, rows)
        case = bench.case(name, ops.quantized_matvec, lambda *_: dense @ vector, blocks, vector, format)
        yield case._replace(is_comparable=False)


def _awkward(bench: Bench) -> Iterator[Case]:
    """A few long rows, and many short ones. Decoding and adding up take their time too, so the target is lower."""
    weights = 2 * bench.rows * bench.length
    for rows, length in ((4, weights // 4), (weights // 32, 32), (weights // 64, 64)):
        blocks, x = _blocks(bench, "q8_0", rows, length), bench.random(length)
        indices = torch.arange(rows, device=bench.device)
        dense = ops.embedding(blocks, indices, "q8_0", device=bench.device)
        shape = f"q8_0, {rows} rows of {length}"
        ours = functools.partial(ops.quantized_matvec, blocks, x, "q8_0", device=bench.device)
        peer = functools.partial(torch.mv, dense, x)
        yield Case(f"quantized_matvec {shape}, beside a decoded matrix", ours, peer, (blocks, x), least_bandwidth=0.5)
        ours = functools.partial(ops.embedding, blocks, indices, "q8_0", device=bench.device)
        peer = functools.partial(functional.embedding, indices, dense)
        yield Case(f"embedding {shape}, beside a decoded table", ours, peer, (blocks, indices), least_bandwidth=0.7)


def _many_rows(bench: Bench) -> Iterator[Case]:
    dtype = torch.float32 if bench.device == "cpu" else torch.bfloat16
    blocks = _blocks(bench, "q4_k", bench.rows)
    dense = ops.embedding(blocks, torch.arange(bench.rows, device=bench.device), "q4_k", device=bench.device).to(dtype)
    for rows in (bench.length // 4, bench.length):
        x = bench.random(rows, bench.length, dtype=dtype)
        ours = functools.partial(ops.quantized_matvec, blocks, x, "q4_k", device=bench.device)
        name = f"quantized_matvec q4_k, {rows} rows, beside a decoded matrix"
        yield Case(name, ours, functools.partial(functional.linear, x, dense))


def _embedding(bench: Bench) -> Iterator[Case]:
    entries, count = 8 * bench.rows, bench.rows
    table, distinct = bench.random(count, bench.length), torch.randperm(count, device=bench.device)
    yield bench.case("embedding", ops.embedding, lambda table, at: functional.embedding(at, table), table, distinct)

    dtype = torch.float32 if bench.device == "cpu" else torch.bfloat16
    gradient = bench.random(count, bench.length, dtype=dtype)
    frequencies = 1 / (1 + torch.randperm(entries, device=bench.device))
    words = torch.multinomial(frequencies, count, replacement=True)
    padded = torch.where(torch.arange(count, device=bench.device) % 2 == 0, words, entries - 1)
    ours = functools.partial(embedding_backward, rows=entries, dtype=name_of(dtype))
    peer = lambda gradient, at: torch.ops.aten.embedding_dense_backward(gradient, at, entries, -1, False)  # noqa: E731
    for name, indices in (("Zipf's frequencies", words), ("half of it padding", padded)):
        yield bench.case(f"embedding, backward, {name}", ours, peer, gradient, indices)

"""The ops that fold an axis: `reduce` and `batch_norm`."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    yield from _folds(bench)
    elements = bench.rows * bench.length
    yield _batch_norm(bench, "images", 4 * bench.scale, 64, 56, 56)
    yield _batch_norm(bench, "7 by 7 images", elements // (512 * 49), 512, 7, 7)
    yield _batch_norm(bench, "a matrix", bench.rows, bench.length)
    yield _batch_norm(bench, "a matrix of 3 columns", elements // 3, 3)


def _folds(bench: Bench) -> Iterator[Case]:
    def case(name: str, x: torch.Tensor, axis: int | None, op: str = "sum") -> Case:
        peer = {"sum": torch.sum, "max": torch.amax, "argmax": torch.argmax}[op]
        return bench.case(f"reduce {op}{name}, axis {axis}", ops.reduce, lambda x, *_: peer(x, axis), x, op, axis)

    x = bench.random(bench.rows, bench.length)
    for axis in (None, 0, 1):
        yield case("", x, axis)
    yield case("", x, 0, "max")
    yield case("", x, 1, "argmax")
    yield case(", one row of an odd length", x.view(-1)[:-1], 0)
    for length in (3, 17):
        short_rows = x.view(-1)[: x.numel() // length * length].view(-1, length)
        yield case(f", rows of {length}", short_rows, 0)
        yield case(f", rows of {length}", short_rows, 1)
    yield case(", of 4 by 2 matrices", x.view(-1, 4, 2), 1)
    # The gradients of a bias, and of an operand that was broadcast over a batch.
    halves = bench.random(2 * bench.rows, bench.length, dtype=torch.bfloat16)
    yield case(" bfloat16", halves, 0)
    yield case(" bfloat16, transposed", halves.T, 0)
    yield case(" bfloat16, of 8 matrices", halves.reshape(8, -1, bench.length), 0)


def _batch_norm(bench: Bench, name: str, *shape: int) -> Case:
    def peer(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return functional.batch_norm(x, None, None, weight, bias, training=True)

    x, channel = bench.random(*shape), bench.random(shape[1])
    case = bench.case(f"batch_norm of {name}, which reads twice", ops.batch_norm, peer, x, channel, channel)
    return case._replace(inputs=(x, x))

"""The problems: every op in f32, and more than once where a layout or an option changes its kernel."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import randn
from torch.nn import functional

from benchmarks.harness import Unavailable
from benchmarks.problems import quantized
from benchmarks.problems.problem import Problem
from warpforth import ops

_LONG = 2**22
_ROWS = {"rows": _LONG, "length": _LONG}
_THREE_AXES = {"A": 2**20, "B": 2**20, "C": 2**20}
_SIDES = {"M": 2**20, "N": 2**20, "K": 2**20}


def _one(*shape: int) -> tuple[torch.Tensor]:
    return (randn(shape),)


def _two(*shape: int) -> tuple[torch.Tensor, torch.Tensor]:
    return randn(shape), randn(shape)


def _pointwise() -> Iterator[Problem]:
    add = functools.partial(ops.elementwise, "F+")
    yield Problem("residual_add", _THREE_AXES, _two, ops.residual_add, torch.add)
    yield Problem("swiglu", _ROWS, _two, ops.swiglu, lambda gate, up: functional.silu(gate) * up)
    yield Problem("elementwise, with a row", _ROWS, lambda m, n: (randn(m, n), randn(n)), add, torch.add)
    yield Problem("elementwise, a column and a row", _ROWS, lambda m, n: (randn(m, 1), randn(n)), add, torch.add)
    yield Problem(
        "elementwise, with channels", _THREE_AXES, lambda a, b, c: (randn(a, b, c), randn(b, 1)), add, torch.add
    )
    yield Problem("elementwise, transposed", _ROWS, lambda m, n: (randn(m, n), randn(n, m).T), add, torch.add)


def _reductions() -> Iterator[Problem]:
    def problem(axes: dict[str, int], op: str, axis: int | None, peer: Callable[..., Any]) -> Problem:
        name = f"reduce, {op} of {'all' if axis is None else f'axis {axis} of {len(axes)}'}"
        return Problem(name, axes, _one, functools.partial(ops.reduce, op=op, axis=axis), lambda x: peer(x, dim=axis))

    for axis in (None, 0, 1):
        yield problem(_ROWS, "sum", axis, torch.sum)
    yield problem(_THREE_AXES, "sum", 1, torch.sum)
    yield problem(_ROWS, "max", 0, torch.amax)
    yield problem(_ROWS, "argmax", 1, torch.argmax)


def _normalizations() -> Iterator[Problem]:
    def weighted(*shape: int) -> tuple[torch.Tensor, ...]:
        return randn(shape), randn(shape[1]), randn(shape[1])

    def batch_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Any:
        return functional.batch_norm(x, None, None, weight, bias, training=True)

    def batch_elements(n: int, c: int, h: int = 1, w: int = 1) -> int:
        # PyTorch refuses a channel of one element, and rounds too much for a check of a few.
        return n * c * h * w if n * h * w >= 4 else 0

    yield Problem("softmax", _ROWS, _one, ops.softmax, lambda x: torch.softmax(x, -1))
    yield Problem(
        "layer_norm", _ROWS, weighted, ops.layer_norm, lambda x, w, b: functional.layer_norm(x, w.shape, w, b)
    )
    yield Problem(
        "rmsnorm",
        _ROWS,
        lambda *shape: weighted(*shape)[:2],
        ops.rmsnorm,
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5),
    )
    yield Problem(
        "batch_norm, of a matrix", {"N": _LONG, "C": 2**16}, weighted, ops.batch_norm, batch_norm, batch_elements
    )
    images = {"N": 2**12, "C": 2**12, "H": 2**9, "W": 2**9}
    yield Problem("batch_norm, of images", images, weighted, ops.batch_norm, batch_norm, batch_elements)
    yield Problem(
        "cross_entropy",
        _ROWS,
        lambda m, n: (randn(m, n), torch.randint(n, (m,))),
        ops.cross_entropy,
        functools.partial(functional.cross_entropy, reduction="none"),
    )


def _products() -> Iterator[Problem]:
    def largest(m: int, n: int, k: int) -> int:
        return max(m * k, k * n, m * n)

    def problem(
        name: str, arguments: Callable[..., Any], ours: Callable[..., Any], peer: Callable[..., Any]
    ) -> Problem:
        return Problem(name, _SIDES, arguments, ours, peer, largest, lambda m, n, k: m * n * k)

    yield problem("matmul", lambda m, n, k: (randn(m, k), randn(k, n)), ops.matmul, torch.matmul)
    yield problem("matmul, a transposed", lambda m, n, k: (randn(k, m).T, randn(k, n)), ops.matmul, torch.matmul)
    yield problem("linear", lambda m, n, k: (randn(m, k), randn(n, k), randn(n)), ops.linear, functional.linear)
    yield Problem(
        "matmul, a batch",
        {"batch": 2**18, "M": 256, "N": 256, "K": 256},
        lambda batch, m, n, k: (randn(batch, m, k), randn(batch, k, n)),
        ops.matmul,
        torch.matmul,
        elements=lambda batch, *sides: batch * largest(*sides),
    )


def _attention(name: str, *, causal: bool) -> Problem:
    def arguments(batch: int, heads: int, queries: int, *rest: int) -> tuple[torch.Tensor, ...]:
        keys, width = (queries, *rest) if causal else rest
        return randn(batch, heads, queries, width), *_two(batch, heads, keys, width)

    lengths = {"length": 2**12} if causal else {"queries": 2**14, "keys": 2**14}
    return Problem(
        name,
        {"batch": 2**10, "heads": 32, **lengths, "D": 256},
        arguments,
        functools.partial(ops.attention, causal=causal),
        functools.partial(functional.scaled_dot_product_attention, is_causal=causal),
        elements=lambda batch, heads, *rest: batch * heads * max(rest[:-1]) * rest[-1],
        products=lambda batch, heads, *rest: 2 * batch * heads * rest[0] * rest[-2] * max(rest[-1], 8),
    )


def _convolution() -> Problem:
    def arguments(n: int, c: int, k: int, h: int, w: int, side: int, stride: int) -> tuple[Any, ...]:
        return randn(n, c, h, w), randn(k, c, side, side), randn(k), stride, side // 2

    return Problem(
        "conv2d",
        {"N": 2**10, "C": 512, "K": 512, "H": 512, "W": 512, "filter": 7, "stride": 2},
        arguments,
        ops.conv2d,
        functional.conv2d,
        elements=lambda n, c, k, h, w, side, stride: max(n * c * h * w, n * k * h * w // stride**2, k * c * side**2),
        products=lambda n, c, k, h, w, side, stride: n * c * k * h * w * side**2 // stride**2,
    )


def _sparse_product() -> Problem:
    def arguments(rows: int, columns: int, mean: int) -> tuple[torch.Tensor, ...]:
        # Each row takes one column from each of its equal spans, so that they are sorted and distinct.
        counts = torch.randint(2 * mean + 1, (rows,)).clamp(max=columns)
        starts = functional.pad(counts.cumsum(0), (1, 0))
        row = torch.repeat_interleave(counts)
        span = columns // counts[row]
        indices = (torch.arange(len(row)) - starts[row]) * span + torch.randint(columns, row.shape) % span
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            matrix = torch.sparse_csr_tensor(starts.int(), indices.int(), randn(len(row)), (rows, columns))
        return matrix.crow_indices(), matrix.col_indices(), matrix.values(), randn(columns), matrix

    return Problem(
        "spmv",
        {"rows": _LONG, "columns": 2**20, "mean entries": 2**18},
        arguments,
        lambda *parts, device: ops.spmv(*parts[:4], device=device),
        lambda *parts: parts[4] @ parts[3],
        elements=lambda rows, columns, mean: rows * mean if mean <= columns else 0,
    )


def _rope(x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """As Transformers writes it, with the angles in f64."""
    half = x.shape[-1] // 2
    angles = positions[:, None, None] * 10000.0 ** (-torch.arange(half, dtype=torch.float64) / half)
    cos, sin, (first, second) = angles.cos().float(), angles.sin().float(), x.split(half, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def _others() -> Iterator[Problem]:
    yield Problem("fft", _ROWS, lambda *shape: (randn(shape, dtype=torch.complex64),), ops.fft, torch.fft.fft)
    yield Problem("cumsum", _ROWS, _one, ops.cumsum, lambda x: x.cumsum(-1))
    yield Problem("sort", _ROWS, _one, ops.sort, lambda x: x.sort(stable=True).values)
    yield Problem("argsort", _ROWS, _one, ops.argsort, lambda x: x.argsort(stable=True))
    yield Problem(
        "rope",
        {"tokens": 2**18, "heads": 256, "pairs": 256},
        lambda tokens, heads, pairs: (randn(tokens, heads, 2 * pairs), torch.arange(tokens)),
        functools.partial(ops.rope, layout="half"),
        _rope,
    )
    yield Problem(
        "embedding",
        {"entries": 2**18, "indices": _LONG, "width": 2**14},
        lambda entries, count, width: (randn(entries, width), torch.randint(entries, (count,))),
        ops.embedding,
        lambda table, indices: functional.embedding(indices, table),
        elements=lambda entries, count, width: count * width if entries * width < 2**24 else 0,
    )


PROBLEMS = {
    each.name: each
    for each in (
        *_pointwise(),
        *_reductions(),
        *_normalizations(),
        *_products(),
        *quantized.problems(),
        _attention("attention", causal=False),
        _attention("attention, causal", causal=True),
        _convolution(),
        _sparse_product(),
        *_others(),
    )
}


def of_ops(names: Sequence[str]) -> list[Problem]:
    """The problems of these ops, or all of them if none is named."""
    known = dict.fromkeys(each.op for each in PROBLEMS.values())
    if unknown := [name for name in names if name not in known]:
        raise Unavailable(f"there is no problem for the op {unknown[0]!r}: the ops are {', '.join(known)}")
    return [each for each in PROBLEMS.values() if each.op in (names or known)]

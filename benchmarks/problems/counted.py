"""More problems for the section `variants`, which counts their kernels and does not time them."""

from collections.abc import Iterator
from typing import Any

import torch

from benchmarks.problems.catalogue import PROBLEMS
from benchmarks.problems.problem import Problem
from warpforth import ops


def _in_f16(problem: Problem) -> Problem:
    def arguments(*shape: int) -> tuple[torch.Tensor, ...]:
        return tuple(torch.empty_like(each, dtype=torch.float16) for each in problem.arguments(*shape))

    return problem._replace(name=f"{problem.name}, f16", arguments=arguments)


def _with_common_heads(problem: Problem) -> Problem:
    """On tensor cores, attention compiles once for each head size."""

    def widened(function: Any) -> Any:
        return lambda *shape: function(*shape[:-1], 64 * shape[-1])

    return problem._replace(
        name=f"{problem.name}, D of 64 or 128",
        axes={**problem.axes, "D": 2},
        arguments=widened(problem.arguments),
        elements=widened(problem.elements),
        products=widened(problem.products),
    )


def _packed(problem: Problem) -> Problem:
    def arguments(batch: int, heads: int, queries: int, keys: int, width: int) -> tuple[torch.Tensor, ...]:
        q, k, v = (torch.randn(batch * length, heads, width) for length in (queries, keys, keys))
        return q, k, v, torch.arange(batch + 1) * queries, torch.arange(batch + 1) * keys

    return problem._replace(name="attention, by attention_packed", arguments=arguments, ours=ops.attention_packed)


def problems() -> Iterator[Problem]:
    yield _in_f16(PROBLEMS["matmul"])
    yield _with_common_heads(_in_f16(PROBLEMS["attention"]))
    yield _packed(PROBLEMS["attention"])

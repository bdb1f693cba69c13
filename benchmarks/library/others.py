"""Convolution and the sparse product."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

import warpforth as wf
from benchmarks.harness import Settings, interleaved
from benchmarks.library.case import Bench, Case
from benchmarks.results import Cell, Figure, Table, milliseconds
from warpforth import ops


def cases(bench: Bench) -> Iterator[Case]:
    images, channel = bench.random(4 * bench.scale, 64, 56, 56), bench.random(64)
    filters = bench.random(64, 64, 3, 3)
    yield bench.case("conv2d 3x3", ops.conv2d, functional.conv2d, images, filters, channel, 1, 1, is_memory_bound=False)
    yield _replayed(_sparse_product(bench))


def tables(bench: Bench, settings: Settings) -> Iterator[Table]:
    """A call of `spmv` waits for its kernel's checks, so it is timed by the host's clock, with a wait on each side."""
    if bench.device == "cuda":
        case = _sparse_product(bench)
        sides = {"ours": case.ours, "peer": case.peer}
        times = interleaved({name: functools.partial(_until_done, run) for name, run in sides.items()}, settings.rounds)
        row: dict[str, Cell] = {
            "operation": case.name,
            "WarpForth, ms": milliseconds(times["ours"]),
            "PyTorch, ms": milliseconds(times["peer"]),
            "of PyTorch's speed": Figure(times["peer"] / times["ours"], "{:.0%}"),
        }
        yield Table("A call that waits for the GPU, by the host's clock", [row])


def _sparse_product(bench: Bench) -> Case:
    is_kept = torch.rand(bench.rows, bench.length, device=bench.device) < 0.1
    matrix = (bench.random(bench.rows, bench.length) * is_kept).to_sparse_csr()
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values(), bench.random(bench.length))
    return bench.case("spmv", ops.spmv, lambda *parts: matrix @ parts[-1], *parts)


def _replayed(case: Case) -> Case:
    with wf.record() as recording:
        result = case.ours()

    def replay() -> Any:
        recording.replay()
        return result

    return case._replace(name=f"{case.name}, replayed", ours=replay)


def _until_done(run: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return time.perf_counter() - start

"""Convolution and the sparse product."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

import warpforth as wf
from benchmarks.harness import Settings, interleaved
from benchmarks.library.case import Bench, Case, name_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from warpforth import ops

# Images, channels, height, width, filters, window and stride, for a scale of 1.
_LAYERS = {
    "3x3": (4, 64, 56, 56, 64, 3, 1),
    "3x3, deep": (4, 256, 14, 14, 256, 3, 1),
    "3x3, stride 2": (4, 128, 56, 56, 128, 3, 2),
    "1x1": (4, 256, 56, 56, 64, 1, 1),
    "7x7 stem": (4, 3, 224, 224, 64, 7, 2),
}
_AWKWARD_LAYERS = {
    "one channel": (4, 1, 256, 256, 1, 3, 1),
    "three filters": (1, 64, 128, 128, 3, 3, 1),
    "tiny images": (256, 64, 2, 2, 64, 3, 1),
    "flat images": (2, 32, 1, 4099, 33, 5, 1),
    "narrow images": (2, 17, 2051, 3, 40, 3, 2),
}
_SHARE_OF_CUDNN, _AWKWARD_SHARE = 0.6, 1 / 3


def cases(bench: Bench) -> Iterator[Case]:
    yield _convolution(bench, "3x3", _LAYERS["3x3"], torch.float32, _SHARE_OF_CUDNN)
    halves = [torch.float16] if bench.device == "cuda" else []  # PyTorch's are very slow on most processors
    for dtype in halves:
        yield from (_convolution(bench, *layer, dtype, _SHARE_OF_CUDNN) for layer in _LAYERS.items())
        yield _convolution(bench, "3x3", _LAYERS["3x3"], torch.bfloat16, _SHARE_OF_CUDNN)
    for dtype in torch.float32, *halves:
        yield from (_convolution(bench, *layer, dtype, _AWKWARD_SHARE) for layer in _AWKWARD_LAYERS.items())
    yield _replayed(_sparse_product(bench))
    entries = 2**16 * bench.scale
    short = torch.randint(4, (entries,))
    rows = {
        "rows of 0 to 3": short,
        "three huge rows": torch.full((3,), entries),
        "one huge row among short ones": short.index_fill(0, torch.tensor([entries // 2]), entries),
    }
    for name, lengths in rows.items():
        yield _replayed(_with_rows(bench, name, lengths, columns=entries))._replace(least_share=_AWKWARD_SHARE)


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


def _convolution(bench: Bench, name: str, layer: tuple[int, ...], dtype: torch.dtype, least_share: float) -> Case:
    images, channels, height, width, filters, window, stride = layer
    x = bench.random(images * bench.scale, channels, height, width, dtype=dtype)
    weight = bench.random(filters, channels, window, window, dtype=dtype) / (channels * window**2) ** 0.5
    args = x, weight, bench.random(filters, dtype=dtype), stride, window // 2
    torch.backends.cudnn.benchmark = True  # so that cuDNN tries its algorithms, and keeps the quickest
    case = bench.case(f"conv2d {name}, {name_of(dtype)}", ops.conv2d, functional.conv2d, *args, is_memory_bound=False)
    return case._replace(least_share=least_share)


def _with_rows(bench: Bench, name: str, lengths: torch.Tensor, columns: int) -> Case:
    """Each row takes a column from each of its equal spans, so that they are sorted and distinct."""
    starts, row = functional.pad(lengths.cumsum(0), (1, 0)), torch.repeat_interleave(lengths)
    span = columns // lengths[row]
    indices = (torch.arange(len(row)) - starts[row]) * span + torch.randint(columns, row.shape) % span
    shape = len(lengths), columns
    matrix = torch.sparse_csr_tensor(starts, indices, torch.randn(len(row)), shape, check_invariants=True)
    return _product(bench, f"spmv, {name}", matrix.to(bench.device))._replace(inputs=())


def _product(bench: Bench, name: str, matrix: torch.Tensor) -> Case:
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values(), bench.random(matrix.shape[1]))
    return bench.case(name, ops.spmv, lambda *parts: matrix @ parts[-1], *parts)


def _sparse_product(bench: Bench) -> Case:
    is_kept = torch.rand(bench.rows, bench.length, device=bench.device) < 0.1
    return _product(bench, "spmv", (bench.random(bench.rows, bench.length) * is_kept).to_sparse_csr())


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

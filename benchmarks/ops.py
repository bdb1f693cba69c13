"""Each operation of the kernel library beside PyTorch's or NumPy's, and beside the device's copy bandwidth.

On a GPU, `tensor_cores` adds a table of large products and of attention.
"""

import functools
import importlib
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from benchmarks import library, tensor_cores
from benchmarks.harness import Settings, Unavailable, best_of_each, interleaved
from benchmarks.library.case import Bench, Case
from benchmarks.results import Cell, Figure, Table, milliseconds

# Long enough for Python to queue a whole operation behind it, so that only the GPU's own time is measured.
_HEAD_START_CYCLES = 20_000_000
_LEAST_SHARE_ON_THE_CPU = 0.2  # of the peer's speed, for a case with no target of its own


def families(chosen: Sequence[str] = ()) -> dict[str, Any]:
    """The modules of `library`. One may also have `tables(bench, settings)`, for figures that are not a case's."""
    names = [each.name for each in pkgutil.iter_modules(library.__path__) if each.name != "case"]
    if unknown := [name for name in chosen if name not in names]:
        raise Unavailable(f"there is no family {unknown[0]!r}: the families are {', '.join(names)}")
    return {name: importlib.import_module(f"{library.__name__}.{name}") for name in chosen or names}


def seconds(run: Callable[[], Any], device: str) -> float:
    """The time of one call, by the GPU's own clock if it runs there."""
    if device == "cpu":
        start = time.perf_counter()
        run()
        return time.perf_counter() - start
    before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(_HEAD_START_CYCLES)
    before.record()
    run()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) / 1000


def measure(case: Case, device: str, rounds: int, copied: torch.Tensor, *, has_targets: bool) -> dict[str, Cell]:
    results, target = case.checked_results(), torch.empty_like(copied)
    sides = {"ours": case.ours, "peer": case.peer, "copy": lambda: target.copy_(copied)}
    least = case.least_share
    if device == "cpu":
        times, least = best_of_each(sides, rounds), least or _LEAST_SHARE_ON_THE_CPU
    else:
        times = interleaved({name: functools.partial(seconds, run, device) for name, run in sides.items()}, rounds)
    bandwidth = sum(each.nbytes for each in (*case.inputs, *results)) / times["ours"]
    row: dict[str, Cell] = {
        "operation": case.name,
        "WarpForth, ms": milliseconds(times["ours"]),
        f"{case.peer_name}, ms": milliseconds(times["peer"]),
        f"of {case.peer_name}'s speed": Figure(times["peer"] / times["ours"], "{:.0%}", least),
    }
    if case.inputs:
        share = bandwidth / (2 * copied.nbytes / times["copy"])
        row["of copy bandwidth"] = Figure(share, "{:.0%}", case.least_bandwidth if has_targets else None)
    return row


def run(settings: Settings) -> Iterator[Table]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # so that both sides compute f32 in f32
    scale = 1 if settings.is_small else 2 if device == "cpu" else 16
    copied = torch.ones(2**22 * scale, device=device)
    has_targets = device == "cuda" and not settings.is_small
    bench, where = Bench(device, scale), torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    for name, family in families(settings.ops).items():
        cases = family.cases(bench) if hasattr(family, "cases") else ()
        if rows := [measure(case, device, settings.rounds, copied, has_targets=has_targets) for case in cases]:
            yield Table(f"The library's {name.replace('_', ' ')} on {where}, beside PyTorch {torch.__version__}", rows)
        if hasattr(family, "tables"):
            yield from family.tables(bench, settings)
    if device == "cuda" and not settings.ops:
        contests = tensor_cores.contests(device, is_small=settings.is_small)
        rows = [tensor_cores.measure(each, settings, functools.partial(seconds, device=device)) for each in contests]
        yield Table(f"The tensor cores of {where}, beside cuBLAS and cuDNN {torch.backends.cudnn.version()}", rows)

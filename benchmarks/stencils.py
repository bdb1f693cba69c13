"""Five-point stencils in f64 that fit in the cache, on one thread, beside plain loops that Numba compiles.

Each side takes several steps in one call, from one array to the other and back, as a simulation does. Ours is a replay.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from math import log
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numpy.typing import NDArray

import warpforth as wf
from benchmarks.harness import Settings, best_of_each
from benchmarks.results import Cell, Figure, Table
from benchmarks.workloads import WrongResult

_LEAST_MEAN, _LEAST_SPEED_UP = 1.25, 0.9
_SHORTEST_SIDE, _LONGEST_SIDE, _DRAWN_SIZES = 64, 512, 2
_ELEMENTS_IN_A_CALL = 2**20  # over all its steps, so that neither side's Python counts

_Grid = NDArray[np.float64]
_Step = Callable[[_Grid, _Grid], None]
_RoundTrips = Callable[[_Grid, _Grid, int], None]

_HEADER = """
\\! kernel stencil
\\! param X f64[ROWS,COLUMNS]
\\! param Y f64[ROWS,COLUMNS]
\\! param ROWS i64
\\! param COLUMNS i64
"""
_IN_TILES = """
\\! grid COLUMNS {0} CEIL/  ROWS {1} CEIL/
\\! block {0} {1}
BID-Y BDIM-Y * TID-Y +  BID-X BDIM-X * TID-X +  {{ row column }}
"""
_BLOCKS = {
    "32x8": _IN_TILES.format(32, 8),
    "16x16": _IN_TILES.format(16, 16),
    "flat": "\\! grid ROWS COLUMNS * 256 CEIL/\n\\! block 256\nGLOBAL-ID COLUMNS /MOD { column row }\n",
}
_BODY = """
: before {{ i n -- i' }}  {before} ;
: after {{ i n -- i' }}  {after} ;
{guard} IF
  row column X[]@
  row ROWS before  column X[]@ F+  row ROWS after  column X[]@ F+
  row  column COLUMNS before X[]@ F+  row  column COLUMNS after X[]@ F+
  0.2 F*  row column Y[]!
THEN
"""


def _guarded(x: _Grid, y: _Grid) -> None:
    rows, columns = x.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            y[i, j] = 0.2 * (x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def _clamped(x: _Grid, y: _Grid) -> None:
    rows, columns = x.shape
    for i in range(rows):
        up, down = max(i - 1, 0), min(i + 1, rows - 1)
        for j in range(columns):
            y[i, j] = 0.2 * (x[i, j] + x[up, j] + x[down, j] + x[i, max(j - 1, 0)] + x[i, min(j + 1, columns - 1)])


def _wrapped_by_remainders(x: _Grid, y: _Grid) -> None:
    rows, columns = x.shape
    for i in range(rows):
        up, down = (i - 1) % rows, (i + 1) % rows
        for j in range(columns):
            y[i, j] = 0.2 * (x[i, j] + x[up, j] + x[down, j] + x[i, (j - 1) % columns] + x[i, (j + 1) % columns])


def _wrapped_by_comparisons(x: _Grid, y: _Grid) -> None:
    rows, columns = x.shape
    for i in range(rows):
        up, down = i - 1 if i else rows - 1, i + 1 if i < rows - 1 else 0
        for j in range(columns):
            left, right = j - 1 if j else columns - 1, j + 1 if j < columns - 1 else 0
            y[i, j] = 0.2 * (x[i, j] + x[up, j] + x[down, j] + x[i, left] + x[i, right])


class _Edges(NamedTuple):
    loops: _Step
    before: str
    after: str
    guard: str = "row ROWS <  column COLUMNS < AND"


_EDGES = {
    "guarded": _Edges(_guarded, "i 1-", "i 1+", "row 0>  row ROWS 1- < AND  column 0> AND  column COLUMNS 1- < AND"),
    "clamped": _Edges(_clamped, "i 1- 0 MAX", "i 1+  n 1- MIN"),
    "periodic, by MOD": _Edges(_wrapped_by_remainders, "i 1- n +  n MOD", "i 1+ n MOD"),
    "periodic, by IF": _Edges(_wrapped_by_comparisons, "i IF i 1- ELSE n 1- THEN", "i n 1- < IF i 1+ ELSE 0 THEN"),
}


def run(settings: Settings) -> Iterator[Table]:
    sizes = _sizes(settings)
    rows: list[dict[str, Cell]] = []
    for name, edges in _EDGES.items():
        peer = _stepper(numba.njit(edges.loops))
        for block, indices in _BLOCKS.items():
            kernel = wf.compile(_HEADER + indices + _BODY.format(**edges._asdict()))
            label = f"{name}, {block}"
            cells = {f"{size[0]}x{size[1]}": _speed_up(label, kernel, peer, size, settings) for size in sizes}
            rows.append({"edges and block": label, **cells})
    ratios = [cell.value for row in rows for cell in row.values() if isinstance(cell, Figure)]
    yield Table(f"Stencils' speed beside Numba {numba.__version__}, on one thread with {settings.instructions}", rows)
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    summary: list[dict[str, Cell]] = [
        {"stencils": "geometric mean", "speed-up": Figure(mean, at_least=_LEAST_MEAN)},
        {"stencils": "least", "speed-up": Figure(least, at_least=_LEAST_SPEED_UP)},
    ]
    yield Table(f"Stencils beside Numba, with {settings.instructions}", summary, charted=["speed-up"])


def _sizes(settings: Settings) -> list[tuple[int, int]]:
    """The least and the greatest square, and between them sizes whose sides are drawn log-uniformly."""
    if settings.is_small:
        return [(5, 70)]
    logs = np.random.default_rng(settings.seed).uniform(log(_SHORTEST_SIDE), log(_LONGEST_SIDE), (_DRAWN_SIZES, 2))
    drawn = [(round(rows), round(columns)) for rows, columns in np.exp(logs).tolist()]
    return [(_SHORTEST_SIDE, _SHORTEST_SIDE), *drawn, (_LONGEST_SIDE, _LONGEST_SIDE)]


def _stepper(step: Any) -> _RoundTrips:
    def take_steps(x: _Grid, y: _Grid, trips: int) -> None:
        for _ in range(trips):
            step(x, y)
            step(y, x)

    return cast(_RoundTrips, numba.njit(take_steps))


def _speed_up(label: str, kernel: wf.Kernel, peer: _RoundTrips, size: tuple[int, int], settings: Settings) -> Figure:
    start = np.random.default_rng(settings.seed).random(size)
    x, y = start.copy(), start.copy()
    peer(x, y, 1)
    expected, x[...], y[...] = x.copy(), start, start
    with wf.record() as steps:
        kernel(x, y, device="cpu")
        kernel(y, x, device="cpu")
    if not np.allclose(x, expected, rtol=1e-12, atol=0):
        raise WrongResult(f"the stencil ({label}) differs from Numba's at {size}")
    trips = 1 if settings.is_small else _ELEMENTS_IN_A_CALL // (2 * x.size)
    sides = {"ours": lambda: steps.replay(times=trips), "peer": lambda: peer(x, y, trips)}
    times = best_of_each(sides, settings.rounds, time.thread_time)
    return Figure(times["peer"] / times["ours"], at_least=_LEAST_SPEED_UP)

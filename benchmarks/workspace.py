"""A workspace of many kernels on one library, beside `warpforth check` of the same kernels with no include."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.server_client import Server

_LIBRARY_WORDS = 500
_LIBRARY_WORD = "\\ Blends by a weight.\n: blend{n} {{ a b -- f }}  a {n}.5 F*  b F+  DUP 0.0 F< IF FNEGATE THEN ;\n"
# Each kernel differs, since the index is shared between equal texts.
_KERNEL = """\\! kernel k{n}
{include}
\\! param X f64[N]
\\! param N i32
\\! grid N 64 CEIL/
\\! block 64

: scaled {{ x -- f }}  x {n}.0 F* ;

GLOBAL-ID N < IF
  GLOBAL-ID X[]@ scaled  2.0 {word}  GLOBAL-ID X[]!
THEN
"""
_CALL = {"line": 10, "character": 30}
_ROUNDS = 3
_PAUSE_BETWEEN_HOVERS = 0.02


def _write_kernels(folder: Path, count: int, include: str, word: str) -> None:
    folder.mkdir()
    for n in range(count):
        (folder / f"k{n}.forth").write_text(_KERNEL.format(n=n, include=include, word=word))


def _seconds_to_check(folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "warpforth", "check", "--strict", folder], check=True, capture_output=True)
    return time.perf_counter() - start


def _search(folder: Path, method: str, results: int) -> tuple[float, float, float, float]:
    """Returns the seconds of a first search, of a second, and of the slowest hover meanwhile; and the most memory."""
    path = folder / "k0.forth"
    place = {"textDocument": {"uri": path.as_uri()}, "position": _CALL}
    params: dict[str, Any] = (
        {"query": "scaled"} if method == "workspace/symbol" else place | {"context": {"includeDeclaration": False}}
    )
    times, hovers, megabytes = [], [], []
    with Server(folder) as server:
        server.open(path.as_uri(), path.read_text())
        for _ in range(2):
            start, request = time.perf_counter(), server.request(method, params)
            while not server.has_answered(request):
                seconds, hover = server.ask("textDocument/hover", place)
                assert "Blends" in hover["contents"]
                hovers.append(seconds)
                megabytes.append(server.megabytes())
                time.sleep(_PAUSE_BETWEEN_HOVERS)
            end, found = server.answer(request)
            assert len(found) == results
            times.append(end - start)
    return times[0], times[1], max(hovers), max(megabytes)


def tables(kernels: int) -> Iterator[Table]:
    methods = {
        "references": ("textDocument/references", kernels),
        "workspace symbols": ("workspace/symbol", min(kernels, 500)),
    }
    with tempfile.TemporaryDirectory() as temporary:
        alone, including = Path(temporary, "alone"), Path(temporary, "including")
        _write_kernels(alone, kernels, "", "F+")
        _write_kernels(including, kernels, '\\! include "library.forth"', "blend7")
        (including / "library.forth").write_text("".join(_LIBRARY_WORD.format(n=n) for n in range(_LIBRARY_WORDS)))
        checks = [(_seconds_to_check(alone), _seconds_to_check(including)) for _ in range(_ROUNDS)]
        searches = {name: [_search(including, *each) for _ in range(_ROUNDS)] for name, each in methods.items()}
    base, check = map(min, zip(*checks, strict=True))
    rows: list[dict[str, Cell]] = [
        {"request": "`check` with no include", "first, ms": milliseconds(base)},
        {
            "request": "`check`",
            "first, ms": milliseconds(check),
            "first, over no include": Figure(check / base, at_most=2),
        },
    ]
    for name, rounds in searches.items():
        firsts, seconds, hovers, megabytes = zip(*rounds, strict=True)
        rows.append(
            {
                "request": name,
                "first, ms": milliseconds(min(firsts)),
                "first, over no include": Figure(min(firsts) / base, at_most=3),
                "second, over no include": Figure(min(seconds) / base, at_most=0.3),
                "slowest hover, ms": milliseconds(max(hovers))._replace(at_most=100),
                "memory, MiB": Figure(max(megabytes), "{:.0f}", at_most=300e6 / 2**20),
            }
        )
    yield Table(f"{kernels:,} kernels on one library of {_LIBRARY_WORDS} words", rows)

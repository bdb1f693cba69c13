"""Each feature of the toolchain through the command line, Python and the server: at a usual size and at ten times it.

Commands and calls are timed by their processor time, with the compile cache off.
"""

import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from click.testing import CliRunner

import warpforth as wf
from benchmarks import server
from benchmarks.harness import Settings, seconds_of
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.server_client import Server
from benchmarks.workloads import WrongResult
from warpforth.cli.main import commands
from warpforth.runtime import cache

_FACTOR, _MOST_GROWTH = 10, 12
_MOST_ROUNDS = 3
_LEAST_CALL, _LEAST_REQUEST = 0.01, 0.002  # the seconds below which a time is mostly noise
_ARRAY = "\\! param X f64[32]\n\\! block 32\n"

Writer = Callable[[Path, int], str]  # makes a source of a size, and writes any files that it includes to a folder


def _adding(body: str, total: int, header: str = "", name: str = "k") -> str:
    """A kernel whose `body` adds `total` to a float."""
    return f"\\! kernel {name}\n{header}{_ARRAY}\\! expect X {total}\nTID-X X[]@\n{body}\nTID-X X[]!\n"


def _words(_: Path, n: int) -> str:
    return _adding("".join(f": step{i} ( f -- f )\n  1.0 F+ ;\nstep{i}\n" for i in range(n)), n)


def _kernels(_: Path, n: int) -> str:
    return "".join(_adding(f"{i}.0 F+", i, name=f"k{i}") for i in range(n))


def _includes(folder: Path, n: int) -> str:
    for i in range(n):
        (folder / f"part{i}.forth").write_text(f": step{i} ( f -- f )  1.0 F+ ;\n", encoding="utf-8")
    header = "".join(f'\\! include "part{i}.forth"\n' for i in range(n))
    return _adding("\n".join(f"step{i}" for i in range(n)), n, header)


def _fields(_: Path, n: int) -> str:
    header = f"\\! record ROW {' '.join(f'c{i} f64' for i in range(n))}\n\\! param R ROW[32]\n"
    return _adding("\n".join(f"TID-X R[] ROW.c{i} []@ F+" for i in range(n)), 0, header)


def _loop(_: Path, n: int) -> str:
    return _adding(f"{n} 0 DO\n  I 3 * DROP\n  1.0 F+\nLOOP", n)


def _blocks(_: Path, n: int) -> str:
    header = f"\\! kernel k\n\\! param X f64[{32 * n}]\n\\! grid {n}\n\\! block 32\n\\! input X ones\n\\! expect X 2\n"
    return f"{header}GLOBAL-ID X[]@ 1.0 F+ GLOBAL-ID X[]!\n"


def _session(_: Path, n: int) -> str:
    return "".join(f": word{i} {i} + ;\n1 word{i} .\n" for i in range(n))


class _Feature(NamedTuple):
    name: str
    usual: int  # the size
    unit: str
    writer: Writer
    work: Callable[[Path, int], object]  # takes the source's file and the size


def _arguments(command: str, path: Path) -> list[str]:
    return [command] if command == "repl" else [*command.split(), str(path)]


def _command(command: str, usual: int, unit: str, writer: Writer) -> _Feature:
    def work(path: Path, _: int) -> None:
        result = CliRunner().invoke(commands, _arguments(command, path), path.read_bytes(), standalone_mode=False)
        if result.exception or result.return_value:
            raise WrongResult(f"`warpforth {command}` failed: {result.exception or result.output[-500:]}")

    return _Feature(f"`{command}`", usual, unit, writer, work)


def _tune(path: Path, n: int) -> None:
    wf.autotune(path, {"STEP": list(range(n))}, progress=False)(np.zeros(32), device="cpu")


_COMPILE, _TRACE = "compile --arch sm_90", "trace --thread 0"
_STARTED = ("check", "fmt --check", _COMPILE, "run", "test", _TRACE, "repl")
_COMMANDS = [
    *(_command(command, 100, "words", _words) for command in ("check", "fmt --check", _COMPILE, "run")),
    _command(_COMPILE, 5, "kernels", _kernels),
    _command("test", 2, "kernels", _kernels),
    _command("run", 20, "includes", _includes),
    _command("run", 10, "fields", _fields),
    _command("run --sanitize", 4096, "blocks", _blocks),
    _command(_TRACE, 30, "words", _words),
    _command(_TRACE, 3000, "iterations", _loop),
    _command(f"{_TRACE} --json", 3000, "iterations", _loop),
    _command("repl", 50, "definitions", _session),
]
_CALLS = [
    _Feature("`check`", 100, "words", _words, lambda path, _: wf.check(path.read_bytes())),
    _Feature("`load_all`", 20, "kernels", _kernels, lambda path, _: wf.load_all(path)),
    _Feature("`load`", 20, "includes", _includes, lambda path, _: wf.load(path)),
    _Feature("`ptx`", 10, "fields", _fields, lambda path, _: wf.load(path).ptx()),
    _Feature("`autotune`", 2, "combinations", lambda *_: _adding("STEP DROP", 0, "\\! const STEP 0\n"), _tune),
]
_REQUESTS: dict[str, dict[str, object]] = {
    "hover": {},
    "completion": {},
    "definition": {},
    "references": {"context": {"includeDeclaration": True}},
    "rename": {"newName": "renamed"},
    "documentSymbol": {},
    "semanticTokens/full": {},
    "formatting": {"options": {"tabSize": 2, "insertSpaces": True}},
}
_USUAL_LINES = 300


def run(settings: Settings) -> Iterator[Table]:
    os.environ[cache.FOLDER_VARIABLE], os.environ["WARPFORTH_DEVICE"] = "off", "cpu"
    rounds = min(settings.rounds, _MOST_ROUNDS)

    def sizes(usual: int) -> tuple[int, int]:
        return (max(usual // _FACTOR, 1), usual) if settings.is_small else (usual, usual * _FACTOR)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, features in ("Commands, once they have started", _COMMANDS), ("Calls from Python", _CALLS):
            rows = []
            for feature in features:
                _call_seconds(feature, folder, 1)  # which does the imports
                times = [min(_call_seconds(feature, folder, n) for _ in range(rounds)) for n in sizes(feature.usual)]
                rows.append(_row(f"{feature.name}, {feature.usual:,} {feature.unit}", times, _LEAST_CALL))
            yield Table(title, rows)
        small, large = (_request_seconds(folder, lines, rounds) for lines in sizes(_USUAL_LINES))
        rows = [_row(method, (small[method], large[method]), _LEAST_REQUEST) for method in _REQUESTS]
        yield Table(f"Requests to the server, after an edit to a file of {_USUAL_LINES} lines", rows)
        path = _written(_words, folder, 1)
        starts = {command: min(_start_up_seconds(command, path) for _ in range(rounds)) for command in _STARTED}
        rows = [{"command": f"`{command}`", "ms": milliseconds(seconds)} for command, seconds in starts.items()]
        yield Table("A whole process, on a kernel of one word", rows)


def _row(name: str, times: Sequence[float], least: float) -> dict[str, Cell]:
    small, large = times
    return {
        "feature": name,
        "ms": milliseconds(small),
        f"at {_FACTOR} times, ms": milliseconds(large),
        "growth": Figure(large / max(small, least), "{:.1f}x", at_most=_MOST_GROWTH),
    }


def _written(writer: Writer, folder: Path, size: int) -> Path:
    (path := folder / "main.forth").write_text(writer(folder, size), encoding="utf-8")
    return path


def _call_seconds(feature: _Feature, folder: Path, size: int) -> float:
    path = _written(feature.writer, folder, size)
    cache.forget_recent()
    gc.collect()
    return seconds_of(lambda: feature.work(path, size), clock=time.process_time)


def _start_up_seconds(command: str, path: Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    arguments, before = [sys.executable, "-m", "warpforth", *_arguments(command, path)], used()
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    subprocess.run(arguments, input=b"1 .\n", capture_output=True, env=environment, check=True)
    return used() - before


def _request_seconds(folder: Path, lines: int, rounds: int) -> dict[str, float]:
    text, uri = server.kernel(lines), (folder / "served.forth").as_uri()
    line = text.splitlines().index("  step0 ;")
    place: dict[str, Any] = {"textDocument": {"uri": uri}, "position": {"line": line, "character": 4}}
    times: dict[str, list[float]] = {method: [] for method in _REQUESTS}
    with Server() as client:
        client.open(uri, text)
        for method, params in [*_REQUESTS.items()] * (rounds + 1):
            client.edit(uri, line, len("  step0"), len("  step0"), " ")
            seconds, result = client.ask(f"textDocument/{method}", place | params)
            if not result and method != "formatting":
                raise WrongResult(f"the server has no answer to {method}")
            times[method].append(seconds)
    return {method: min(each) for method, each in times.items()}

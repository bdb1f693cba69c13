"""How soon the language server publishes diagnostics after an edit, and whether its memory grows.

It talks to a real `warpforth lsp`.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import psutil

from benchmarks.harness import Settings
from benchmarks.results import Cell, Figure, Table, milliseconds

_HEADER = "\\! kernel big\n\\! param X f64[4096]\n\\! param N i64\n\\! block 64\n"
_DEFINITION = """\\ Step {n}.
: step{n} ( f -- f' )
  {{ sum }}  sum  N 0 DO
    I 64 * TID-X + 4095 AND CELLS X + F@  {n}.5 F* F+
    DUP 100.0 F> IF  2.0 F/  THEN
  LOOP
  {previous} ;

"""
# What is typed at the start of a body's line, key by key, and then deleted. Most stages are errors.
_TYPED = "TID-X S>F DROP "
_MOST_GROWTH = 1.05
_SHORT, _MOST_MILLISECONDS_IF_SHORT, _MOST_SHARE_IF_LONG = 200, 10, 0.1


def kernel(lines: int) -> str:
    """Chains of ten definitions, with a line of top-level code for each chain."""
    count = lines * 10 // (10 * _DEFINITION.count("\n") + 1) + 1
    words = (_DEFINITION.format(n=n, previous=f"step{n - 1}" if n % 10 else "FABS") for n in range(count))
    calls = (f"0.0 step{n} TID-X CELLS X + F!\n" for n in [*range(9, count, 10)][:400])
    return "".join([_HEADER, *words, *calls])


class Server:
    def __init__(self) -> None:
        command = [sys.executable, "-m", "warpforth", "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.exchange("initialize", {"capabilities": {}}, id=1)

    def exchange(self, method: str, params: object, **fields: object) -> tuple[float, Any]:
        assert self.process.stdin and self.process.stdout
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        start = time.perf_counter()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        headers = dict(line.decode().split(": ") for line in iter(self.process.stdout.readline, b"\r\n"))
        reply = self.process.stdout.read(int(headers["Content-Length"]))
        return time.perf_counter() - start, json.loads(reply)

    def open(self, uri: str, text: str) -> float:
        item = {"uri": uri, "languageId": "warpforth", "version": 0, "text": text}
        seconds, reply = self.exchange("textDocument/didOpen", {"textDocument": item})
        assert reply["params"]["diagnostics"] == []
        return seconds

    def edits(self, uri: str, text: str) -> Iterator[float]:
        """Types and deletes, for ever, in one definition after another."""
        lines = [number for number, line in enumerate(text.split("\n")) if line.startswith("    DUP")]
        version = 0
        while True:
            line = lines[version * 7 % len(lines)]
            changes = [(n, n, character) for n, character in enumerate(_TYPED)] + [(0, len(_TYPED), "")]
            for start, end, typed in changes:
                version += 1
                range_ = {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}
                params = {
                    "textDocument": {"uri": uri, "version": version},
                    "contentChanges": [{"range": range_, "text": typed}],
                }
                seconds, reply = self.exchange("textDocument/didChange", params)
                assert reply["params"]["version"] == version
                yield seconds
            assert reply["params"]["diagnostics"] == []

    def megabytes(self) -> float:
        return float(psutil.Process(self.process.pid).memory_info().rss / 2**20)


def latency(server: Server, lines: int) -> dict[str, Cell]:
    text, uri = kernel(lines), f"untitled:{lines}"
    opening = server.open(uri, text)
    times = [seconds for seconds, _ in zip(server.edits(uri, text), range(320), strict=False)]
    median, is_short = statistics.median(times), lines == _SHORT
    return {
        "lines": text.count("\n"),
        "opening, ms": milliseconds(opening),
        "median edit, ms": milliseconds(median)._replace(at_most=_MOST_MILLISECONDS_IF_SHORT if is_short else None),
        "95th percentile, ms": milliseconds(statistics.quantiles(times, n=20)[-1]),
        "median edit over opening": Figure(
            median / opening, "{:.3f}", at_most=None if is_short else _MOST_SHARE_IF_LONG
        ),
    }


def run(settings: Settings) -> Iterator[Table]:
    server = Server()
    with server.process:
        server.open("untitled:warm-up", kernel(20))
        rows = [latency(server, lines) for lines in (_SHORT, 1000 if settings.is_small else 10_000)]
    yield Table("From a keystroke to its diagnostics", rows)
    server, text, edits = Server(), kernel(_SHORT), 100 if settings.is_small else 10_000
    with server.process:
        server.open("untitled:memory", text)
        typing = zip(range(edits + 1), server.edits("untitled:memory", text), strict=False)
        early, late = (server.megabytes() for number, _ in typing if number in (edits // 10, edits))
    row: dict[str, Cell] = {
        "edits": f"{edits:,}",
        "after a tenth, MiB": Figure(early, "{:.1f}"),
        "after all, MiB": Figure(late, "{:.1f}"),
        "growth": Figure(late / early, at_most=_MOST_GROWTH),
    }
    yield Table("The server's memory", [row])

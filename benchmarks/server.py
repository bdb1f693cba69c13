"""How soon the language server publishes diagnostics after an edit, and whether its memory grows.

It talks to a real `warpforth lsp`. Exits with 1 if a target is missed.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import click
import psutil

from benchmarks.harness import print_table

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


@click.command(help=__doc__)
@click.option("--edits", default=10_000, show_default=True, help="For the test of memory.")
def main(edits: int) -> None:
    server, rows, medians = Server(), [], {}
    with server.process:
        server.open("untitled:warm-up", kernel(20))
        for size in (200, 10_000):
            text, uri = kernel(size), f"untitled:{size}"
            opening = server.open(uri, text)
            times = [seconds for seconds, _ in zip(server.edits(uri, text), range(320), strict=False)]
            medians[size] = statistics.median(times), opening
            figures = (opening, medians[size][0], statistics.quantiles(times, n=20)[-1])
            rows.append([text.count("\n"), *(f"{each * 1000:.1f}" for each in figures), f"{figures[1] / opening:.3f}"])
    server, text = Server(), kernel(200)
    with server.process:
        server.open("untitled:memory", text)
        typing = zip(range(edits + 1), server.edits("untitled:memory", text), strict=False)
        sizes = [server.megabytes() for number, _ in typing if number and number % (edits // 10) == 0]
    print_table(["lines", "open, ms", "median edit, ms", "95th percentile, ms", "median edit / open"], rows)
    print(f"\nmemory after each tenth of {edits:,} edits, MiB: {' '.join(f'{size:.1f}' for size in sizes)}")
    is_met = (
        medians[200][0] < 0.010 and medians[10_000][0] < medians[10_000][1] / 10 and sizes[-1] < sizes[0] * _MOST_GROWTH
    )
    sys.exit(not is_met)


if __name__ == "__main__":
    main()

"""How soon the language server answers: after an edit, and in a workspace of many kernels. And its memory.

It talks to a real `warpforth lsp`.
"""

import itertools
import statistics
from collections.abc import Iterator

from benchmarks import workspace
from benchmarks.harness import Settings
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.server_client import Server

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
_SHORT, _MOST_MILLISECONDS_IF_SHORT, _MOST_MILLISECONDS = 200, 10, 16
_VISIBLE_LINES, _MOST_SHARE_FOR_HINTS = 50, 0.1


def kernel(lines: int, unknown_words: int = 0) -> str:
    """Chains of ten definitions, with a line of top-level code for each chain, and a line for each unknown word."""
    count = (lines - unknown_words) * 10 // (10 * _DEFINITION.count("\n") + 1) + 1
    words = (_DEFINITION.format(n=n, previous=f"step{n - 1}" if n % 10 else "FABS") for n in range(count))
    broken = (f": broken{n} ( n -- n )  DUP missing{n} + ;\n" for n in range(unknown_words))
    calls = (f"0.0 step{n} TID-X CELLS X + F!\n" for n in [*range(9, count, 10)][:400])
    return "".join([_HEADER, *words, *broken, *calls])


def keystrokes(server: Server, uri: str, text: str) -> Iterator[float]:
    """Types and deletes, for ever, in one definition after another. Yields the time until each edit's diagnostics."""
    lines = [number for number, line in enumerate(text.split("\n")) if line.startswith("    DUP")]
    for turn in itertools.count():
        line = lines[turn * 113 % len(lines)]
        for start, end, typed in [*((n, n, character) for n, character in enumerate(_TYPED)), (0, len(_TYPED), "")]:
            yield server.edit(uri, line, start, end, typed)


def latency(server: Server, lines: int, unknown_words: int = 0) -> dict[str, Cell]:
    text, uri = kernel(lines, unknown_words), f"untitled:{lines}"
    opening, problems = server.open(uri, text), len(server.diagnostics)
    times = list(itertools.islice(keystrokes(server, uri, text), 20 * (len(_TYPED) + 1)))
    assert len(server.diagnostics) == problems == min(unknown_words, 1001)
    server.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
    most = _MOST_MILLISECONDS_IF_SHORT if lines == _SHORT else _MOST_MILLISECONDS
    return {
        "lines": text.count("\n"),
        "unknown words": unknown_words,
        "opening, ms": milliseconds(opening),
        "median edit, ms": milliseconds(statistics.median(times))._replace(at_most=most),
        "95th percentile, ms": milliseconds(statistics.quantiles(times, n=20)[-1]),
    }


def long_top_level_code(server: Server, lines: int) -> dict[str, Cell]:
    """Top-level code is checked as one piece, so each edit is slow. Quick edits and hints must add little to that."""
    uri = "untitled:top-level"
    server.open(uri, _HEADER + "\n" + "".join(f"TID-X X[]@ {n}.0 F* 1.0 F+ TID-X X[]!\n" for n in range(lines)))
    visible = {
        "start": {"line": lines // 2, "character": 0},
        "end": {"line": lines // 2 + _VISIBLE_LINES, "character": 0},
    }
    edits, hints = [], []
    for _ in range(5):
        edits.append(server.edit(uri, 4, 0, 0, " "))
        seconds, found = server.ask("textDocument/inlayHint", {"textDocument": {"uri": uri}, "range": visible})
        assert len(found) == _VISIBLE_LINES
        hints.append(seconds)
    edit, hint, twenty = statistics.median(edits), statistics.median(hints), server.edit(uri, 4, 0, 0, " ", times=20)
    return {
        "lines": lines,
        "an edit, ms": milliseconds(edit),
        "twenty at once, over one": Figure(twenty / edit, at_most=4),
        "hints for a screen, ms": milliseconds(hint),
        "over an edit": Figure(hint / edit, at_most=_MOST_SHARE_FOR_HINTS),
    }


def run(settings: Settings) -> Iterator[Table]:
    long = 1000 if settings.is_small else 10_000
    with Server() as server:
        server.open("untitled:warm-up", kernel(20))
        rows = [latency(server, _SHORT), latency(server, long), latency(server, long, long // 4)]
        yield Table("From a keystroke to its diagnostics", rows)
        yield Table("Long top-level code", [long_top_level_code(server, long // 5)])
    yield from workspace.tables(50 if settings.is_small else 1000)
    text, edits = kernel(_SHORT), 100 if settings.is_small else 10_000
    with Server() as server:
        server.open("untitled:memory", text)
        typing = zip(range(edits + 1), keystrokes(server, "untitled:memory", text), strict=False)
        early, late = (server.megabytes() for number, _ in typing if number in (edits // 10, edits))
    row: dict[str, Cell] = {
        "edits": f"{edits:,}",
        "after a tenth, MiB": Figure(early, "{:.1f}"),
        "after all, MiB": Figure(late, "{:.1f}"),
        "growth": Figure(late / early, at_most=_MOST_GROWTH),
    }
    yield Table("The server's memory", [row])

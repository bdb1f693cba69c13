"""What a notebook shows for each of WarpForth's values, as HTML and as plain text.

A display reads only what is already in the host's memory, and a bounded part of that. It never waits for a device.
"""

import dataclasses
import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpforth.diagnostics.diagnostic import Diagnostic, worth_showing
from warpforth.errors import WarpForthError
from warpforth.frontend.program import sections
from warpforth.harness.count_tables import Table, tables_of
from warpforth.harness.timing import duration
from warpforth.harness.tuning.kernel import Trial, TunedKernel
from warpforth.interactive.notebook import markup
from warpforth.ir.types import Array
from warpforth.runtime.arrays.device_array import DeviceArray
from warpforth.runtime.describing import describe
from warpforth.runtime.findings import Counts, Finding
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.ndarrays import elements_at
from warpforth.runtime.views.view import HOST, UnusableArrayError
from warpforth.text import aligned, clipped, count, dimensions, printable

_LONGEST_SOURCE = 100_000  # characters of a file that are lexed
_MOST_LINES = 500
_MOST_LINES_UNFOLDED = 40
_MOST_TRIALS = 50
_MOST_BYTES_TALLIED = 2**25  # of the counts of writes to one array
_MOST_ELEMENTS_IN_FULL = 200
_ELEMENTS_AT_EACH_END = 3
_MOST_BYTES_SHOWN = 2**14


class Part(NamedTuple):
    """One piece of a display, in both forms."""

    html: str
    text: str


def as_html(value: object) -> str | None:
    """None for a value that has no display."""
    parts = [part.html for part in _parts(value)]
    return markup.page(parts) if parts else None


def as_text(value: object) -> str:
    return "\n\n".join(part.text for part in _parts(value) if part.text)


def _line(*pieces: tuple[str, str | None]) -> Part:
    """A line of texts, each with its style."""
    html = markup.paragraph(*(markup.span(*piece) for piece in pieces))
    return Part(html, printable("".join(text for text, _ in pieces)))


def _note(text: str) -> Part:
    return _line((text, "faint"))


def _table(table: Table) -> Iterator[Part]:
    yield Part(markup.table(table.rows, table.alignments), "\n".join(aligned(table.rows, table.alignments)))
    if table.note:
        yield _note(table.note)


def _reports(diagnostics: Sequence[Diagnostic]) -> Iterator[Part]:
    shown = worth_showing(diagnostics)
    yield from (Part(markup.report(each), str(each)) for each in shown)
    if len(diagnostics) > len(shown):
        yield _note(f"... and {len(diagnostics) - len(shown):,} more")


@functools.singledispatch
def _parts(value: object) -> Iterator[Part]:
    yield from ()


@_parts.register(list)
def _list(items: list[Any]) -> Iterator[Part]:
    if all(isinstance(each, (Diagnostic, Finding)) for each in items):
        yield from _reports([each.diagnostic if isinstance(each, Finding) else each for each in items])
    elif all(isinstance(each, Trial) for each in items):
        yield from _trials(items)


@_parts.register
def _diagnostic(value: Diagnostic | Finding) -> Iterator[Part]:
    return _list([value])


@_parts.register
def _kernel(kernel: Kernel) -> Iterator[Part]:
    source, params = kernel._declared.source, kernel._declared.interface.signature.params
    facts = [source.main.name, *(f"{name}={value}" for name, value in source.defines.items())]
    facts += [f"{kernel.shared_bytes:,} bytes of shared memory"] * bool(kernel.shared_bytes)
    facts += ["no FMA"] * (not kernel._fma)
    yield _line(("kernel ", None), (source.kernel, "message"), (f" ({clipped(', '.join(facts))})", "faint"))
    rows = [["param", "type", "use", "description"]]
    for param, declared in zip(kernel.params, params, strict=True):
        use = ", ".join(["written"] * param.is_written + ["optional"] * param.is_optional)
        written_type = declared.written_type if isinstance(declared, Array) else param.dtype
        rows.append([printable(each) for each in (param.name, written_type, use, clipped(param.documentation))])
    if params:
        used = [column for column in zip(*rows, strict=True) if any(column[1:])]
        yield from _table(Table(list(map(list, zip(*used, strict=True))), "<" * len(used)))
    if isinstance(kernel, TunedKernel):
        yield from _trials(trials) if (trials := kernel.trials) else [_note("It is tuned at its first call.")]
    if len(source.main.text) <= _LONGEST_SOURCE:
        yield _listing(kernel)
    if kernel.diagnostics:  # which compiling has shown already
        reports = "".join(part.html for part in _reports(kernel.diagnostics))
        yield Part(markup.folded(count(len(kernel.diagnostics), "diagnostic"), reports, is_open=False), "")


def _listing(kernel: Kernel) -> Part:
    """The kernel's own part of its file, below the part that all the kernels share."""
    main, name = kernel._declared.source.main, kernel._declared.source.kernel
    listings, total = [], 0
    for section in sections.lay_out(main.text)[0].sections:
        if sections.kernel_name(section) in ("", name):
            lines = re.split(r"\r\n?|\n", "".join(chunk.text for chunk in section.chunks).rstrip())
            skipped = next((number for number, line in enumerate(lines) if line.strip()), len(lines))
            shown = lines[skipped : skipped + _MOST_LINES]
            listings.append(markup.listing("\n".join(shown), main.position(section.starts[0])[0] + skipped))
            if more := len(lines) - skipped - len(shown):
                listings.append(_note(f"... and {count(more, 'more line')}").html)
            total += len(shown)
    return Part(markup.folded("source", "".join(listings), is_open=total <= _MOST_LINES_UNFOLDED), "")


def _trials(trials: Sequence[Trial]) -> Iterator[Part]:
    """A tuning's table, with the fastest first."""
    ranked = sorted(trials, key=lambda trial: math.inf if trial.seconds is None else trial.seconds)
    names, best = list(dict.fromkeys(name for trial in trials for name in trial.defines)), ranked[0].seconds
    rows = [[*map(printable, names), "time", ""]]
    for trial in ranked[:_MOST_TRIALS]:
        if trial.seconds is None:
            outcome = ["dropped", trial.error or ""]
        else:
            ratio = f"{trial.seconds / best:.2f} times as long" if best else ""
            outcome = [duration(trial.seconds), "fastest" if trial is ranked[0] else ratio]
        values = (str(trial.defines.get(name, "")) for name in names)
        rows.append([clipped(printable(each)) for each in (*values, *outcome)])
    note = f"... and {len(ranked) - _MOST_TRIALS:,} more" if len(ranked) > _MOST_TRIALS else ""
    return _table(Table(rows, ">" * len(names) + "><", note))


@_parts.register
def _launch(result: LaunchResult) -> Iterator[Part]:
    seconds = result._time if isinstance(result._time, float) else result._time.known_seconds
    shape = f"grid {dimensions(result.grid)}, block {dimensions(result.block)}"
    yield _line(
        ("launched on ", None),
        (result.device, "message"),
        (f" ({result.device_name}): {shape}{f', {duration(seconds)}' if seconds else ''}", None),
    )
    if (counts := result.counts) is not None:
        verdict = (count(len(result.findings), "finding"), "error") if result.findings else ("clean", "good")
        yield _line(("sanitizer: ", None), verdict, (f", with {count(counts.barriers, 'barrier')} passed", None))
        yield from _list(result.findings)
        yield from _count_tables(counts)


@_parts.register
def _counts(counts: Counts) -> Iterator[Part]:
    yield from _count_tables(counts)
    yield _line((f"{count(counts.barriers, 'barrier')} passed", None))


def _count_tables(counts: Counts) -> Iterator[Part]:
    arrays = dict(counts.arrays)
    for name, array in counts.arrays.items():
        if array.writes is not None and array.writes.nbytes > _MOST_BYTES_TALLIED:
            arrays[name] = dataclasses.replace(array, writes=None)
    for table in tables_of(dataclasses.replace(counts, arrays=arrays)):
        yield from _table(table)


@_parts.register
def _device_array(array: DeviceArray) -> Iterator[Part]:
    summary = repr(array)
    if (values := _values(array)) is None:
        yield Part(markup.paragraph(markup.span(summary), markup.span(" .numpy() reads its values", "faint")), summary)
    else:
        yield Part(
            markup.paragraph(markup.span(summary)) + markup.preformatted(markup.span(values)), f"{summary}\n{values}"
        )


def _values(array: DeviceArray) -> str | None:
    """An array's values, or those at its ends, read in place. None if they are on a GPU, or are too many even so."""
    ends = math.prod(min(extent, 2 * _ELEMENTS_AT_EACH_END) for extent in array.shape)
    shown = array.size if array.size <= _MOST_ELEMENTS_IN_FULL else ends
    if array.device != HOST or shown * max(array.dtype.itemsize, 8) > _MOST_BYTES_SHOWN:
        return None
    if not array.size:
        return "[]"
    try:
        view = describe(array)
    except (UnusableArrayError, WarpForthError):  # the library that lent the memory has taken it back
        return None
    values = elements_at(view.address, array.shape, array.strides, array.dtype.itemsize).view(array.dtype)
    return np.array2string(values, threshold=_MOST_ELEMENTS_IN_FULL, edgeitems=_ELEMENTS_AT_EACH_END)

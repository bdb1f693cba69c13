"""The sanitizer's counts as tables of text, which the command line and notebooks show."""

from pathlib import PurePath
from typing import NamedTuple

from warpforth.harness.results import WriteHistogram, field_histograms, write_histogram
from warpforth.runtime.findings import Counts, SiteCounts
from warpforth.text import printable

_MOST_SITES = 12


class Table(NamedTuple):
    rows: list[list[str]]  # the first has the headings
    alignments: str  # a `<` or a `>` for each column
    note: str = ""  # of rows that are left out


def tables_of(counts: Counts) -> list[Table]:
    """The accesses by array and by word, leaving out a table that would be empty."""
    return [table for table in (_by_array(counts), _by_site(counts)) if table.rows[1:]]


def labelled(writes: WriteHistogram) -> dict[str, int]:
    return {"never": writes.never, "once": writes.once, "more than once": writes.more_than_once}


def _written(writes: WriteHistogram | None) -> str:
    return ", ".join(f"{number:,} {how}" for how, number in labelled(writes).items() if number) if writes else ""


def _by_array(counts: Counts) -> Table:
    rows = [["array", "space", "loads", "stores", "atomics", "bytes read", "bytes written", "elements written"]]
    for name, array in counts.arrays.items():
        numbers = (array.loads, array.stores, array.atomics, array.bytes_read, array.bytes_written)
        by_field = field_histograms(array)
        written = "" if by_field else _written(write_histogram(array))
        rows.append([printable(name), array.space, *(f"{number:,}" for number in numbers), written])
        rows += ([f"  .{printable(field)}", *[""] * 6, _written(writes)] for field, writes in by_field.items())
    return Table(rows, "<<>>>>><")


def _by_site(counts: Counts) -> Table:
    """The accesses that waste the most memory transactions, in the order of the source."""
    worst = sorted(counts.sites, key=lambda site: (site.fewest_transactions - site.transactions, -site.transactions))
    rows = [["place", "word", "array", "requests", "on a GPU, each takes"]]
    for site in sorted(worst[:_MOST_SITES], key=lambda site: (site.line, site.column)):
        access, place, word = site.trace[0], f"{site.line}:{site.column}", printable(site.word)[:40]
        if access.file != site.file:
            word += f": {printable(access.word)[:40]} at {printable(PurePath(access.file).name)}"
            word += f":{access.line}:{access.column}"
        rows.append([place, word, printable("|".join(site.arrays))[:40], f"{site.requests:,}", _cost(site)])
    note = f"... and {len(worst) - _MOST_SITES:,} that waste no more" if len(worst) > _MOST_SITES else ""
    return Table(rows, "<<<><", note)


def _cost(site: SiteCounts) -> str:
    per_request = f"{site.transactions / site.requests:.3g}"
    if site.space == "global":
        return f"{per_request} sector{'' if per_request == '1' else 's'}: {site.efficiency:.0%} coalesced"
    conflicts = f"{1 / site.efficiency:.3g}-way bank conflicts" if site.bank_conflicts else "no bank conflicts"
    return f"{per_request} pass{'' if per_request == '1' else 'es'}: {conflicts}"

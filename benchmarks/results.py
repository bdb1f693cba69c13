"""What a section reports: tables of figures, some of which have targets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from benchmarks.harness import print_table


class Figure(NamedTuple):
    value: float
    form: str = "{:.2f}x"
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""  # such as what it is the ratio of

    @property
    def is_missed(self) -> bool:
        is_enough = self.at_least is None or self.value >= self.at_least
        return not (is_enough and (self.at_most is None or self.value <= self.at_most))

    @property
    def target(self) -> str:
        bounds = ("at least", self.at_least), ("at most", self.at_most)
        return ", ".join(f"{words} {self.form.format(bound)}" for words, bound in bounds if bound is not None)

    def __str__(self) -> str:
        return self.form.format(self.value)


def milliseconds(seconds: float) -> Figure:
    return Figure(seconds * 1e3, "{:.1f}" if seconds >= 0.01 else "{:.3g}")


Cell = Figure | str | int


class Table(NamedTuple):
    title: str
    rows: Sequence[Mapping[str, Cell]]  # by column; the first cell names the row, and others may be left out
    charted: Sequence[str] = ()  # the columns of ratios that the chart shows

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def misses(self) -> Iterator[str]:
        for row in self.rows:
            for column, cell in row.items():
                if isinstance(cell, Figure) and cell.is_missed:
                    yield f"{next(iter(row.values()))}, {column}: {cell}, where the target is {cell.target}"

    def print(self) -> None:
        print(f"{self.title}\n")
        print_table(self.columns, [[_shown(row.get(column, "")) for column in self.columns] for row in self.rows])
        print(flush=True)

    def to_json(self) -> dict[str, Any]:
        rows = [{column: _to_json(cell) for column, cell in row.items()} for row in self.rows]
        return {"title": self.title, "rows": rows}


def _shown(cell: Cell) -> str:
    if not isinstance(cell, Figure):
        return str(cell)
    remarks = "; ".join(filter(None, [cell.note, "MISSED: " * cell.is_missed + cell.target]))
    return f"{cell} ({remarks})" if remarks else str(cell)


def _to_json(cell: Cell) -> object:
    if not isinstance(cell, Figure):
        return cell
    details = {
        key: detail for key in ("at_least", "at_most", "note") if (detail := getattr(cell, key)) not in (None, "")
    }
    return {"value": cell.value, **details, "is_met": not cell.is_missed} if details else cell.value

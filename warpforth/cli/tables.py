"""Tables of numbers, as spreadsheets, NumPy and pandas write them. One that could be read in two ways is refused."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.errors import ArgumentError
from warpforth.frontend.source import printable, quoted

_FLAGS = re.IGNORECASE | re.ASCII
_NUMBER = re.compile(r"[+-]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[+-]?\d++)?|0x[0-9a-f]++|nan|inf|infinity)", _FLAGS)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", _FLAGS)
_WHOLE = re.compile(r"[+-]?\d++", _FLAGS)
_HALVES_OF_A_DECIMAL = re.compile(r"[+-]?\d++(?:,\d++(?:e[+-]?\d++)?)?", _FLAGS)
_NAME = re.compile(r"(?!(?:n/?a|null|none|true|false|nan|inf|infinity)\b)[(\[_]?[^\W\d_]", re.IGNORECASE)
_COMMENT = re.compile(r"#(?:\s|$)")  # a spreadsheet's errors start with this sign too
_DELIMITERS = ";\t,"


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    rows: list[Row]  # whose cells are numbers, with a point for the decimal mark
    notes: list[str]  # on what was taken for a heading, and what was not
    doubt: str | None  # another way to read it, which only the size of its array can rule out


def read(text: str, path: str, *, is_for_floats: bool) -> Table:
    if "\0" in text:
        raise ArgumentError(f"{path} is not a table in text: save it as CSV, or with `numpy.save`")
    stream = io.StringIO(text.replace("\N{MINUS SIGN}", "-"), newline=None)
    lines = ["\n" if _COMMENT.match(line) else line for line in stream]
    # A title may hold any punctuation, so the numbers decide.
    numeric = "".join(line for line in lines if not _NAME.match(line.lstrip(' "\t;,'))).strip() or text
    delimiter = next((each for each in _DELIMITERS if each in numeric), None)
    rows = _without_margin(list(_rows(lines, delimiter, path)))
    headings = list(itertools.takewhile(_is_heading, rows))
    rows = [_split_at_spaces(row) if delimiter is None else row for row in rows[len(headings) :]]
    if not rows:
        raise ArgumentError(f"{path} holds no values")
    names = headings[-1] if headings else None
    _check_names(names, rows[0], path)
    _check_cells(rows, path)
    _check_marks(rows, delimiter, path)
    notes, doubt = [f"{path}:{row.line} is taken as a heading" for row in headings], None
    if not names or len(names.cells) == 1:  # which may be a title, and so settles nothing
        if _may_start_with_column_numbers(rows):
            place, advice = f"{path}:{rows[0].line}", "save it with `header=False`"
            if _has_column_of_floats(rows[1:]):
                doubt = f"{place}: this line may be a data frame's heading. If it is, {advice}. If not, write 0.0 for 0"
            else:
                notes.append(f"{place} is taken as values. If it is a data frame's heading, {advice}")
        if is_for_floats and delimiter == "," and (names or len(rows) > 1):
            doubt = doubt or _doubt_about_commas(rows, path)
    rows = [Row(row.line, [cell.replace(",", ".") for cell in row.cells]) for row in rows]
    return Table(rows, notes, doubt)


def _rows(lines: Sequence[str], delimiter: str | None, path: str) -> Iterator[Row]:
    """Those that hold anything, each without the empty cells that end it."""
    reader = csv.reader(lines, delimiter=delimiter or "\t", skipinitialspace=True, strict=True)
    gap = None  # empty cells may end the table; anywhere else they would shift the values after them
    widest = 0
    try:
        for fields in reader:
            if lines[reader.line_num - 1].strip() == '""':  # how pandas writes a NaN in a single column
                raise ArgumentError(f"{path}:{reader.line_num}: a value is missing")
            cells = [field.strip() for field in fields]
            while cells and not cells[-1]:
                cells.pop()
            if not cells:
                continue
            row = Row(reader.line_num, cells)
            if not _is_heading(row):
                widest = max(widest, len(cells))
            if gap and len(gap.cells) < widest:
                raise ArgumentError(f"{path}:{gap.line}: a value is missing at the end of the line")
            gap = row if len(cells) < len(fields) and not _is_heading(row) else None
            yield row
    except csv.Error as error:
        reason = printable(str(error))
        raise ArgumentError(f"{path}:{reader.line_num}: this is not a table of numbers: {reason}") from None


def _without_margin(rows: list[Row]) -> list[Row]:
    """A sheet's table need not start in its first column."""
    margin = min((next(place for place, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [Row(row.line, row.cells[margin:]) for row in rows]


def _is_heading(row: Row) -> bool:
    return any(map(_NAME.match, row.cells)) and not any(map(_NUMBER.fullmatch, row.cells))


def _split_at_spaces(row: Row) -> Row:
    """Only at plain ones: the others divide thousands."""
    return Row(row.line, [word for word in row.cells[0].split(" ") if word])


def _check_names(names: Row | None, first: Row, path: str) -> None:
    top = names or first
    if not top.cells[0] and len(top.cells) == len(first.cells):
        advice = "If that column is a data frame's index, save it with `index=False`"
        raise ArgumentError(f"{path}:{top.line}: the first cell is empty. {advice}")
    if names and 1 < len(names.cells) != len(first.cells):
        counts = f"{len(names.cells):,} names, but line {first.line} has {len(first.cells):,} values"
        raise ArgumentError(f"{path}:{names.line}: the heading has {counts}")


def _check_cells(rows: Sequence[Row], path: str) -> None:
    for row in rows:
        for cell in itertools.filterfalse(_NUMBER.fullmatch, row.cells):
            advice = ": write it like -1234.5, with no unit and nothing between thousands" * any(map(str.isdigit, cell))
            problem = f"{quoted(cell)} is not a number{advice}" if cell else "a value is missing"
            raise ArgumentError(f"{path}:{row.line}: {problem}")


def _check_marks(rows: Sequence[Row], delimiter: str | None, path: str) -> None:
    """Whichever of the point and the comma is not the decimal mark divides thousands."""
    points, commas = ([(row.line, cell) for row in rows for cell in row.cells if mark in cell] for mark in ".,")
    if points and commas:
        (line, comma), (other_line, point) = commas[0], points[0]
        both = f"{quoted(comma)} has a comma, and {quoted(point)} in line {other_line} a point"
        raise ArgumentError(f"{path}:{line}: {both}: use one decimal mark, and nothing between thousands")
    unusual = points if delimiter == ";" else commas
    if unusual and all(_GROUPED.fullmatch(cell) for _, cell in unusual):
        line, cell = unusual[0]
        readings = f"{quoted(cell)} may be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}"
        advice = "write nothing between thousands, or another number of decimals"
        raise ArgumentError(f"{path}:{line}: {readings}: {advice}")


def _may_start_with_column_numbers(rows: Sequence[Row]) -> bool:
    """As pandas heads columns that have no names. A table that just goes on counting has no such heading."""
    first, *others = rows
    if not others or first.cells != [str(column) for column in range(len(first.cells))]:
        return False
    return any(cell != str(place) for place, cell in enumerate(cell for row in rows for cell in row.cells))


def _has_column_of_floats(rows: Sequence[Row]) -> bool:
    """In which pandas writes even 1 as 1.0."""
    columns = zip(*(row.cells for row in rows), strict=False)
    return any(not any(map(_WHOLE.fullmatch, column)) for column in columns)


def _doubt_about_commas(rows: Sequence[Row], path: str) -> str | None:
    if all(_HALVES_OF_A_DECIMAL.fullmatch(",".join(row.cells)) for row in rows):
        for row in (row for row in rows if len(row.cells) == 2):
            advice = "For one, write a decimal point. For two, put a heading such as `x,y` above them"
            return f"{path}:{row.line}: {quoted(','.join(row.cells))} may be one number or two. {advice}"
    return None

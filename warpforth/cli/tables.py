"""Tables of numbers, as spreadsheets, NumPy and pandas write them. One that could be read in two ways is refused."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from warpforth.cli import values
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.problems import count
from warpforth.frontend.source import quoted
from warpforth.runtime.samples import Data

_COMMENT = re.compile(r'#(?<!\S#)(?![^\s,;]{1,20}[!?]|[A-Z#][A-Z#/]*+(?![^,;\t"\n])).*')  # but not #DIV/0! or #N/A
_NAME = re.compile(  # of a column, perhaps in an unknown encoding
    r"(?<![\w.#/])[^\w.#]?(?!(?:n/?a|null|none|true|false|nan|inf|infinity)\b)(?:[^\W\d]|\ufffd{2})", re.IGNORECASE
)
_NUMBER = re.compile(r"[+-]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[+-]?\d++)?|0x[0-9a-f]++|nan|inf|infinity)", re.I | re.A)
_DELIMITERS = {";": ";", "\t": r"[^\s,] *+\t", ",": ",", " ": r"\S ++\S"}  # the first that shows is the file's
_DECIMAL_POINT = re.compile(r"\.(?:(?!\d{3}\b)|(?<!\d\.)|(?<=\d{4}\.)|(?<=\b0\.))")  # which cannot divide thousands
_THOUSANDS, _DECIMAL_COMMA = r"[+-]?[1-9]\d{0,2}(?:[, ]\d{3})++(?:\.\d*)?", r"[+-]?\d++,\d++(?:[eE][+-]?\d++)?"


class _Dialect(NamedTuple):
    delimiter: str
    margin: str  # the empty cells that start every row

    def rows(self, text: str) -> list[str]:
        """One for each line, without the margin or the empty cells at its end. A line with no margin gains a gap."""
        lines, ends, margin = text.split("\n"), f" \t{self.delimiter}", self.margin
        if margin:
            lines = [line[len(margin) :] if line.startswith(margin) else margin + line for line in lines]
        return [line.rstrip(ends) for line in lines] if any(end in text for end in ends) else lines

    def cells(self, *lines: str) -> list[str]:
        """Those of the last row of these lines."""
        return [cell.strip() for cell in [*csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)][-1]]

    def with_points(self, text: str) -> str:
        """In place of decimal commas, which need quotation marks in a file that is divided by commas."""
        if self.delimiter != ",":
            return text.replace(",", ".")
        return re.sub(r',(?=\d[\w+-]*+")', ".", text) if '"' in text else text


def read(stream: TextIO, path: str, dtype: DType, size: int | None) -> tuple[Data, list[int]]:
    """Gives the rows, and the lines that are taken as a heading. The array's `size`, if fixed, can settle a doubt."""
    blocks = itertools.dropwhile(lambda block: not block[1].strip(), _blocks(stream, path))
    (start, head), (_, more) = next(blocks, (1, "")), next(blocks, (1, ""))
    dialect, heading, body = _settle(head + more)
    if not (rows := {line: row for line, row in enumerate(dialect.rows(body), start + len(heading)) if row}):
        raise ArgumentError(f"{path} holds no values")
    top, width = min(rows), len(dialect.cells(rows[min(rows)]))
    is_named = _check_names(dialect, heading, rows[top], f"{path}:{start + len(heading) - 1 if heading else top}")
    data, marks, has_decimals = bytearray(), dict[str, tuple[int, str]](), False
    for first, text in itertools.chain([(start + len(heading), body)], blocks):
        pointed = dialect.with_points(text)
        has_decimals = has_decimals or bool(_DECIMAL_POINT.search(pointed))
        block, unsure = values.load_rows(list(filter(None, dialect.rows(pointed))), dialect.delimiter, dtype, width)
        new_marks = {mark for mark, shows in ((".", "." in text), (",", pointed != text)) if shows} - marks.keys()
        lines = [each for each in enumerate(dialect.rows(text), first) if each[1]] if unsure or new_marks else []
        for index in unsure:
            block[index] = _exact_row(dialect, lines[index][1], f"{path}:{lines[index][0]}", dtype, width, top)
        for mark in new_marks:
            marks[mark] = next((line, cell) for line, row in lines for cell in dialect.cells(row) if mark in cell)
        data += block.tobytes()
    # A column that is written to three decimals has no bare integers.
    is_mixed = width == 1 and all(re.search(each, body, re.MULTILINE) for each in (r"\.\d\d0$", r"^-?\d+$"))
    is_unusual = "," in marks or dialect.delimiter == ";" or not dtype.is_float or is_mixed
    if len(marks) > 1 or (marks and is_unusual and not has_decimals):
        cells = " or ".join(f"{quoted(cell)} in line {line}" for line, cell in sorted(marks.values()))
        advice = "Write nothing between thousands, and " + ("one decimal mark" if len(marks) > 1 else "four decimals")
        raise ArgumentError(f"{path}:{max(marks.values())[0]}: the mark of {cells} may divide thousands. {advice}")
    table = np.frombuffer(data, block.dtype).reshape(-1, width)
    if table.size != size and not is_named and (doubt := other_reading(list(rows.values()), dtype, bool(heading))):
        raise ArgumentError(f"{path}:{top}: {doubt}")
    return table, [line for line, text in enumerate(heading, start) if text]


def _blocks(stream: TextIO, path: str) -> Iterator[tuple[int, str]]:
    """Whole lines without their comments, few enough at a time to cost no memory, and the number of the first."""
    line = 1
    while text := stream.read(2**16) + stream.readline():
        if "\0" in text:
            raise ArgumentError(f"{path} is not a table in text: save it as CSV, or with `numpy.save`")
        yield line, _COMMENT.sub("", text.replace("\N{MINUS SIGN}", "-").replace(', "', ',"'))
        line += text.count("\n")


def _settle(text: str) -> tuple[_Dialect, list[str], str]:
    """The dialect, the heading's lines and the rest. A title may hold any punctuation, so the numbers decide."""
    lines = text.split("\n")
    worded = list(itertools.takewhile(lambda line: _NAME.search(line) or not line.strip(" \t;,"), lines))
    numeric = [line for line in lines[len(worded) :] or lines if line.strip(" \t;,")]
    sample = "\n".join(map(str.strip, numeric))
    delimiter = next((each for each, sign in _DELIMITERS.items() if re.search(sign, sample)), "\t")
    margin = min((len(line) - len(line.lstrip(delimiter)) for line in numeric if delimiter != " "), default=0)
    dialect = _Dialect(delimiter, delimiter * margin)
    for end, cells in reversed(list(enumerate(map(dialect.cells, worded), 1))):
        if any(map(_NAME.match, cells)) and not any(map(_NUMBER.fullmatch, cells)):
            return dialect, lines[:end], "\n".join(lines[end:])
    return dialect, [], text


def _check_names(dialect: _Dialect, heading: list[str], row: str, place: str) -> bool:
    """Whether each column has a name, in a way that shows that the delimiter is no part of a number."""
    last, cells, is_spaced = "".join(heading[-1:]), dialect.cells(row), dialect.delimiter == " "
    names = dialect.cells(*heading[:-1], dialect.rows(last)[0]) if heading else []
    is_indented = is_spaced and last[: row.find(cells[0]) + len(cells[0])].isspace() and len(names) != len(cells)
    if is_indented or (names or cells)[0] in ("", "Unnamed: 0"):
        raise ArgumentError(f"{place}: the first cell is empty. If that column is an index, save it with `index=False`")
    # A line of one cell may be a title, and between spaces a name may have several words.
    if 1 < len(names) < len(cells) or (len(names) > len(cells) and not is_spaced):
        raise ArgumentError(f"{place}: the heading has {len(names):,} names, above {count(len(cells), 'value')}")
    return len(names) == len(cells) and not is_spaced and not (names[1:] and last.count(", ") > row.count(", "))


def _exact_row(dialect: _Dialect, row: str, place: str, dtype: DType, width: int, top: int) -> list[int | float]:
    cells = dialect.cells(row)
    for cell in (cell for cell in cells if cell and not _NUMBER.fullmatch(cell)):
        advice = ": write it like -1234.5, with no unit and nothing between thousands" * any(map(str.isdigit, cell))
        raise ArgumentError(f"{place}: {quoted(cell)} is not a number{advice}")
    if row.count('"') % 2:
        raise ArgumentError(f"{place}: a quotation mark is not closed")
    if len(cells) != width and all(cells):
        lengths = f"this row has {count(len(cells), 'value')}, but line {top} has {width:,}"
        raise ArgumentError(f"{place}: {lengths}: a value is missing, or a number has the delimiter inside it")
    return [values.number(cell.replace(",", "."), dtype, place) for cell in cells]


def other_reading(rows: list[str], dtype: DType, has_heading: bool = False) -> str | None:
    """What else the first rows of a table with no names could mean. A single row is a list."""
    cells = [re.split("[,;\t]| +", row.strip().replace('"', "")) for row in rows[:1000]]
    counts = [cell == str(place) for place, cell in enumerate(itertools.chain(*cells))]
    is_heading_like = cells[0][1:] or not any(row.lstrip("-").isdigit() for row in rows[1:])
    if is_heading_like and all(counts[: len(cells[0])]) and not all(counts):
        return "this line may be a data frame's heading. If so, save it with `header=False`. If not, put names above it"
    forms = [_THOUSANDS, _DECIMAL_COMMA] if dtype.is_float else [_THOUSANDS]
    is_list = len(rows) == 1 and not has_heading and not re.search(r"[, ]0\d", rows[0])
    if not is_list and any(all(re.fullmatch(form, row) for row in rows) for form in forms):
        advice = "For one, write it like 1234.5. For several, put `, ` between them, or names such as `x,y` above"
        return f"{quoted(rows[0])} may be one number or several. {advice}"
    return None

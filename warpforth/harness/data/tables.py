"""Reads tables of numbers as spreadsheets, NumPy and pandas write them, and refuses any that is ambiguous."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import numpy as np

from warpforth.dtypes import BOOL, F64, I64, DType, Leaf
from warpforth.errors import ArgumentError
from warpforth.frontend.header.sample_targets import leaves_of
from warpforth.harness.data import number_parsing, record_columns, table_checks
from warpforth.harness.elements import Data, converted
from warpforth.harness.initialisers import make_array
from warpforth.text import count, quoted

_SAMPLE_CHARACTERS = 1000  # of a line, enough to tell a heading from numbers
# From a `#` to the line's end, unless it is a spreadsheet's error value: #DIV/0!, #NAME?, #N/A or its translation.
_COMMENT = re.compile(r'#(?<!\S#)(?![^\s,;]{1,20}[!?]|(?:[A-Z#][A-Z#/]*+|[^\s,;]/[^\s,;])(?![^,;\t"\n])).*')
# The start of a word that is not a spelling of a number or of a missing one.
_NAME = re.compile(r"(?i)(?<![\w.#/])[^\w.#]?(?!(?:n/?a|null|none|true|false|nan|inf|infinity)\b)([^\W\d]|\ufffd{2})")
_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|0x[0-9a-f]++|nan|inf|infinity)", re.I | re.ASCII)
# A cell that is `true` or `false`, or a row of them between spaces. A title may have those words too.
_TRUTHS = re.compile(r'(?<![^,;\t\n])(?:[ "]|\b(?:true|false|[01])\b)++(?![^,;\t\n])', re.I)
_DELIMITERS = {";": ";", "\t": r"[^\s,] *+\t", ",": ",", " ": r"\S ++\S"}  # the first pattern to match decides

_Block = tuple[int, str]  # whole lines, after the number of the first


class _Dialect(NamedTuple):
    """How a table is punctuated."""

    delimiter: str
    margin: str  # the empty cells that start every row
    decimal_mark: str

    def rows(self, text: str) -> list[str]:
        """Splits text into rows, one for each line, without the margin or trailing empty cells.

        A line that lacks the margin is given one instead, so that it is refused for its empty cell.
        """
        lines, ends, margin = text.split("\n"), f" \t{self.delimiter}", self.margin
        if margin:
            lines = [line[len(margin) :] if line.startswith(margin) else margin + line for line in lines]
        return [line.rstrip(ends) for line in lines] if any(end in text for end in ends) else lines

    def cells(self, *lines: str) -> list[str]:
        """The cells of the last row that these lines hold. A quoted name may run over several lines."""
        return [cell.strip() for cell in [*csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)][-1]]

    def with_points(self, text: str) -> str:
        """Turns decimal commas into points, and any point into `?`, so that its cell is refused."""
        if self.decimal_mark == ".":
            return text
        codes = np.frombuffer(bytearray(text.replace(".", "?").encode()), np.uint8)
        is_quoted = np.logical_xor.accumulate(codes == ord('"')) if self.delimiter == "," else True
        codes[(codes == ord(",")) & is_quoted] = ord(".")
        return codes.tobytes().decode()


def read(stream: TextIO, path: str, dtype: DType, size: int | None) -> tuple[Data, list[int]]:
    """Returns a table's values, and the numbers of the lines that are taken as its heading.

    If the array to fill has a fixed `size`, a table of just that size is not ambiguous in its layout. Records have
    a column for each of their numbers, and come back as one column.
    """
    blocks: Iterator[_Block] = itertools.dropwhile(lambda block: not block[1].strip(), _blocks(stream, dtype))
    blocks = _without_spare_columns(blocks, dtype, path) if dtype.is_record else blocks
    (start, head), (_, more) = next(blocks, (1, "")), next(blocks, (1, ""))
    dialect, heading, body = _detect_dialect(head + more)
    if not (rows := {line: row for line, row in enumerate(dialect.rows(body), start + len(heading)) if row}):
        raise ArgumentError(f"{path} holds no values")
    first_row_line, row = next(iter(rows.items()))
    width = len(row.split()) if dialect.delimiter == " " else dialect.with_points(row).count(dialect.delimiter) + 1
    place = f"{path}:{start + len(heading) - bool(heading)}"
    names, is_delimiter_certain = _check_heading(dialect, heading, row[:_SAMPLE_CHARACTERS], width, place)
    leaves = record_columns.leaves_by_column(dtype, names, width, place) if dtype.is_record else ()
    number_type = dtype if not leaves else F64 if any(each.dtype.is_float for each in leaves) else I64
    data, is_mark_certain, ambiguity = bytearray(), False, None
    for first, text in itertools.chain([(start + len(heading), body)], blocks):
        ambiguity = None if is_mark_certain else ambiguity or _ambiguous_mark(dialect, text, number_type, path, first)
        if (ambiguity or not data) and table_checks.DECIMAL_POINT.search(dialect.with_points(text)):
            is_mark_certain, ambiguity = True, None
        filled = list(filter(None, dialect.rows(dialect.with_points(text))))
        if leaves:
            block, inexact_rows = number_parsing.parse_records(filled, dialect.delimiter, dtype, leaves)
        else:
            block, inexact_rows = number_parsing.parse_rows(filled, dialect.delimiter, dtype, width)
        lines = [each for each in enumerate(dialect.rows(text), first) if each[1]] if inexact_rows else []
        for index in inexact_rows:
            line, row = lines[index]
            cells = _checked_cells(dialect, row, f"{path}:{line}", width, first_row_line)
            block[index] = _parse_exactly(cells, f"{path}:{line}", dtype, leaves)
        data += block.view(np.uint8).tobytes()
    table = np.frombuffer(data, block.dtype).reshape(-1, block.shape[1])
    if ambiguity:
        raise ArgumentError(ambiguity)
    first_rows = list(rows.values())
    if not is_delimiter_certain and not leaves:  # a record's width settles it
        ambiguity = table_checks.delimiter_in_numbers(first_rows, dtype, has_heading=bool(heading))
    if not ambiguity and len(names) < width:
        ambiguity = table_checks.data_frame_labels(first_rows, has_title=bool(heading), may_have_index=not leaves)
    if ambiguity and table.size != size:
        raise ArgumentError(f"{path}:{first_row_line}: {ambiguity}")
    skipped = [line for line, text in enumerate(heading, start) if text]
    return table, skipped[:-1] if leaves and len(names) == width else skipped


def _blocks(stream: TextIO, dtype: DType) -> Iterator[_Block]:
    """Reads blocks of whole lines, without their comments, and gives each with the number of its first line."""
    line, has_bools = 1, any(leaf.dtype == BOOL for leaf in leaves_of(dtype))
    while text := stream.read(2**17) + stream.readline():
        text = record_columns.with_names_uncommented(text, dtype) if dtype.is_record and line == 1 else text
        text = _COMMENT.sub("", text) if "#" in text else text
        text = _TRUTHS.sub(_truths_as_numbers, text) if has_bools else text
        yield line, (text.replace(', "', ',"') if '"' in text else text).replace("\N{MINUS SIGN}", "-")
        line += text.count("\n")


def _without_spare_columns(blocks: Iterator[_Block], record: DType, path: str) -> Iterator[_Block]:
    """Leaves out the columns that a record has no use for, which may hold anything."""
    start, head = next(blocks, (1, ""))
    dialect, heading, _ = _detect_dialect(head)
    names = dialect.cells(heading[-1].strip(" ")) if heading else []
    spare = record_columns.spare_columns(record, names)

    def narrowed(number: int, line: str) -> str:
        if number < start + len(heading) - 1 or not line.strip(' \t;,"'):
            return line
        if len(cells := dialect.cells(line.strip(" "))) != len(names):
            raise ArgumentError(
                f"{path}:{number}: this row has {count(len(cells), 'cell')}, below {len(names):,} names"
            )
        kept = (cell for position, cell in enumerate(cells) if position not in spare)
        return dialect.delimiter.join(f'"{cell}"' if dialect.delimiter in cell else cell for cell in kept)

    for first, text in itertools.chain([(start, head)], blocks):
        yield first, "\n".join(itertools.starmap(narrowed, enumerate(text.split("\n"), first))) if spare else text


def _truths_as_numbers(cells: re.Match[str]) -> str:
    """The signs keep a row such as `False,True` from looking like a data frame's heading."""
    return cells[0].lower().replace("true", "+1").replace("false", "+0")


def _detect_dialect(text: str) -> tuple[_Dialect, list[str], str]:
    """Returns the dialect, the heading's lines and the remaining text.

    A title may hold any punctuation, so the lines of numbers decide the dialect.
    """
    lines = text.split("\n")
    text_lines = list(
        itertools.takewhile(lambda line: _NAME.search(line[:_SAMPLE_CHARACTERS]) or not line.strip(' \t;,"'), lines)
    )
    numeric = [line[:_SAMPLE_CHARACTERS] for line in lines[len(text_lines) :] or lines if line.strip(" \t;,")]
    sample = "\n".join(map(str.strip, numeric))
    delimiter = next((each for each, pattern in _DELIMITERS.items() if re.search(pattern, sample)), "\t")
    margin = min((len(line) - len(line.lstrip(delimiter)) for line in numeric if delimiter != " "), default=0)
    has_commas = delimiter == ";" or re.search(r'"[+-]?\d*+,\d' if delimiter == "," else ",", sample)
    dialect = _Dialect(delimiter, delimiter * margin, "," if has_commas and "." not in sample else ".")
    for end, cells in reversed(list(enumerate(map(dialect.cells, text_lines), 1))):
        # Below a name, `about 12` is a damaged value. At the top, `Sensor 12` is a name.
        words = cells[0].split() if len(cells) == 1 and end > 1 and text_lines[end - 2].strip(' "') else cells
        if any(map(_NAME.match, cells)) and not any(_NUMBER.fullmatch(word.replace(",", ".")) for word in words):
            return dialect, lines[:end], "\n".join(lines[end:])
    return dialect, [], text


def _check_heading(dialect: _Dialect, heading: list[str], row: str, width: int, place: str) -> tuple[list[str], bool]:
    """Raises `ArgumentError` if the heading does not suit the first row.

    Returns the names above the columns, and whether they show that no delimiter is inside a number.
    """
    last, cells, is_spaced = "".join(heading[-1:]), dialect.cells(row), dialect.delimiter == " "
    names = dialect.cells(*heading[:-1], dialect.rows(last)[0]) if heading else []
    is_indented = is_spaced and last[: row.find(cells[0]) + len(cells[0])].isspace() and len(names) != width
    if is_indented or (names or cells)[0] in ("", "Unnamed: 0"):
        raise ArgumentError(f"{place}: the first cell is empty: fill it in, or save a frame with `index=False`")
    # A line of one cell may be a title, and between spaces a name may have several words.
    if 1 < len(names) < width or (len(names) > width and not is_spaced):
        raise ArgumentError(f"{place}: the heading has {len(names):,} names, above {count(width, 'value')}")
    is_one_phrase = is_spaced or (len(names) > 1 and ", " in last and ", " not in row)  # as `Weight, kg` may be
    return names, len(names) == width and not is_one_phrase


def _ambiguous_mark(dialect: _Dialect, text: str, dtype: DType, path: str, first_line: int) -> str | None:
    """The error message for a decimal mark that may separate thousands, to use unless another cell settles it.

    A point in an ordinary table of floats is taken as decimal.
    """
    is_unusual = dialect.decimal_mark == "," or dialect.delimiter == ";" or not dtype.is_float
    if not is_unusual and text.count(".") < text.count("\n") + (text[-1:] != "\n"):  # perhaps 1.230 above 950
        is_unusual = all(re.search(each, text, re.M) for each in (r"\.\d\d0$", r"^-?\d+$"))
    normalised = dialect.with_points(text) if is_unusual else ""
    if "." not in normalised or not (cell := re.search(r"\b\d+\.\d+", normalised)):
        return None
    line, number = first_line + normalised.count("\n", 0, cell.start()), quoted(text[slice(*cell.span())])
    advice = "If so, write nothing between thousands. If not, write four decimals, with one decimal mark"
    return f"{path}:{line}: the mark in {number} may divide thousands. {advice}"


def _checked_cells(dialect: _Dialect, row: str, place: str, width: int, first_row_line: int) -> list[str]:
    """Splits a row into numbers with decimal points, and raises `ArgumentError` for the first mistake in it."""
    cells = dialect.cells(row)
    normalised = [cell.replace(".", "?").replace(",", ".") for cell in cells] if dialect.decimal_mark == "," else cells
    for cell in (cell for cell, text in zip(cells, normalised, strict=True) if cell and not _NUMBER.fullmatch(text)):
        example = f"-1234{dialect.decimal_mark}5"
        advice = f": write it like {example}, with the file's one decimal mark and nothing between thousands"
        raise ArgumentError(f"{place}: {quoted(cell)} is not a number{advice if any(map(str.isdigit, cell)) else ''}")
    if row.count('"') % 2:
        raise ArgumentError(f"{place}: a quotation mark is not closed")
    if len(cells) != width and all(cells):
        lengths = f"this row has {count(len(cells), 'value')}, but line {first_row_line} has {width:,}"
        raise ArgumentError(f"{place}: {lengths}: a value is missing, or a number has the delimiter inside it")
    if not all(cells):
        raise ArgumentError(f"{place}: a value is missing")
    return normalised


def _parse_exactly(cells: list[str], place: str, dtype: DType, leaves: Sequence[Leaf]) -> Data:
    """Parses a row one cell at a time. For a record, `leaves` are the numbers that the cells hold."""
    if not leaves:
        return converted([number_parsing.parse_number(text, dtype, place) for text in cells], dtype)
    in_order = sorted(zip(leaves, cells, strict=True), key=lambda pair: pair[0].offset)
    numbers = [number_parsing.parse_number(text, n.dtype, f"{place}, at {quoted(n.path)}") for n, text in in_order]
    return make_array(dtype.name, dtype, (1,), numbers)

"""Finds ways in which a well-formed table could mean other numbers. Each check returns an error message, or None."""

import itertools
import re

from warpforth.dtypes import DType
from warpforth.text import quoted

_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[, ]\d{3})++(?:\.\d*)?"  # 1,234.5 and 1 234
_DECIMAL_COMMA = r"[+-]?(?:\d++|[1-9]\d{0,2}(?:\.\d{3})++),\d++(?:[eE][+-]?\d++)?"  # 1234,5 and 1.234,5
# A point that cannot separate thousands: it is not followed by exactly three digits, or it follows no digit,
# a lone 0 or four digits.
DECIMAL_POINT = re.compile(r"\.(?:(?!\d{3}\b)|(?<!\d\.)|(?<=\d{4}\.)|(?<=\b0\.))")


def data_frame_labels(rows: list[str], *, has_title: bool = False, may_have_index: bool = True) -> str | None:
    """Checks whether the first row or column may be the labels that a data frame numbers by itself.

    `rows` are the first rows of a table whose columns do not all have names.
    """
    cells = [re.split("[,;\t]| +", row.strip().replace('"', ""), maxsplit=1000)[:1000] for row in rows[:100]]
    is_own_index = [cell == str(place) for place, cell in enumerate(itertools.chain(*cells))]
    is_heading_like = cells[0][1:] or not any(row.lstrip("-").isdigit() for row in rows[1:])
    if is_heading_like and all(is_own_index[: len(cells[0])]) and not all(is_own_index):
        return "this line may be a data frame's heading. If so, save it with `header=False`. If not, put names above it"
    # pandas numbers rows from 0, and R from 1. With no title, such a column is suspect only beside fractions.
    starts = [0, 1] if has_title else [0] if any("." in row for row in rows[:100]) else []
    column = [row[0] for row in cells] if may_have_index and cells[1:] and cells[0][1:] else None
    if any(column == [str(start + n) for n in range(len(cells))] for start in starts):
        return "the first column may be a frame's index. If so, save it with `index=False`. If not, name each column"
    return None


def delimiter_in_numbers(rows: list[str], dtype: DType, *, has_heading: bool = False) -> str | None:
    """Checks whether the delimiter may be part of a number, as in `1,500`.

    `rows` are the first rows of a table. A single row is usually taken as a list of numbers.
    """
    one_number = re.compile(f"{_THOUSANDS}|{_DECIMAL_COMMA}" if dtype.is_float else _THOUSANDS)
    is_list = len(rows) == 1 and not has_heading and not re.search(r"[, ]0\d", rows[0])
    doubtful = rows if not is_list and all(map(one_number.fullmatch, rows)) else []
    # Where `, ` divides some values, a bare comma may be inside the others.
    parts = (part for row in rows[:100] if ", " in row for part in row.split(", ", 100)[:100] if "," in part)
    if doubtful := doubtful or list(filter(one_number.fullmatch, parts)):
        advice = "For one, write it like 1234.5. For several, put `, ` between them all, or names such as `x,y` above"
        return f"{quoted(doubtful[0])} may be one number or several. {advice}"
    return None

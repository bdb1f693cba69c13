"""Reads the `record` and `field` directives, whose arguments are pairs of a name and a type."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.frontend.header import declarations
from warpforth.frontend.header.declarations import WrittenType
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.syntax.parser import why_not_a_name
from warpforth.frontend.syntax.problems import Label
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.types import Dimension
from warpforth.text import quoted
from warpforth.words.records import SEPARATOR

_PUNCTUATION = re.compile(r"[.,\[\]]")
_Member = tuple[str, DType, tuple[int, ...]]


def unread(name: str) -> DType:
    """Stands for a record until its fields can be read, which needs the constants."""
    return dtypes.record(name, [("", dtypes.U8, ())])


def _is_unread(dtype: DType) -> bool:
    return dtype.is_record and not dtype.fields[0].name


def why_not_a_part(text: str) -> str | None:
    """Returns the reason why a text cannot name a record or a field, or None if it can."""
    if text.casefold() in dtypes.NAMED:
        return "it is a type already"
    if mark := _PUNCTUATION.search(text):
        return f"it contains a `{mark[0]}`"
    return why_not_a_name(text)


class RecordReader:
    """Lays out a header's records in the order of the text. `shape_of` resolves a type's dimensions."""

    def __init__(self, header: Header, shape_of: Callable[[Directive, WrittenType], tuple[Dimension, ...]]) -> None:
        self._header = header
        self._shape_of = shape_of

    def read(self, first: Directive, fields: Sequence[Directive]) -> None:
        """Reads a `record` line, and the `field` lines that follow it. Raises `HeaderError`."""
        header, name, lines, record = self._header, first.arguments[0], [first, *fields], None
        try:
            record = self._record(name, lines)
        finally:
            self.settle(name, record)
        for line in lines:
            for field, _ in declarations.fields_in(line):
                if other := header.declarations.get(f"{name.key}{SEPARATOR}{field.key}"):
                    word = quoted(other.arguments[0].text)
                    raise line.error(f"the word {word} is declared already", Label(other.span, "here"), help="")

    def settle(self, name: Token, record: DType | None) -> None:
        """Gives a record's name its meaning, and so each `type` that stands for it. None is for a wrong record."""
        header, before = self._header, self._header.records[name.key]
        header.records[name.key] = record
        header.types.update({key: record for key, each in header.types.items() if each is before})

    def _record(self, name: Token, lines: Sequence[Directive]) -> DType:
        first, members = lines[0], list(self._members(name, lines))
        if not members:
            note = f"list them, as in `\\! record {quoted(name.text)[1:-1]} id i32 pos f32[3]`, or add `field` lines"
            raise first.error(f"{quoted(name.text)} has no fields", help=note)
        record = dtypes.record(name.text, members)
        for amount, most, what in (
            (record.size, limits.RECORD_BYTES, "bytes"),
            (_fields_in_all(record), limits.FIELDS, "fields, counting those of the records in it"),
            (_depth(record), limits.RECORD_DEPTH, "levels of records"),
        ):
            if amount > most:
                message = f"{quoted(name.text)} has {amount:,} {what}, and a record has at most {most:,}"
                raise first.error(message, help="", code="limit-exceeded")
        return record

    def _members(self, record: Token, lines: Sequence[Directive]) -> Iterator[_Member]:
        seen: dict[str, Token] = {}
        for line in lines:
            if line.key == "field" and not line.arguments:
                raise line.error("`field` needs a name and a type")
            for name, words in declarations.fields_in(line):
                self._check_name(line, name, words)
                if (first := seen.setdefault(name.key, name)) is not name:
                    message = f"{quoted(record.text)} has two fields named {quoted(name.text)}"
                    note = "" if first.text == name.text else "names ignore case"
                    raise line.error(message, Label(first, "the first"), Label(name, "the second"), help=note)
                if len(seen) > limits.FIELDS:
                    raise line.error(f"a record has at most {limits.FIELDS:,} fields", help="", code="limit-exceeded")
                written = declarations.type_in(line, words, self._header.declarations)
                yield name.text, self._element(line, record, written.element), self._shape(line, name, written)

    def _check_name(self, line: Directive, name: Token, words: Sequence[Token]) -> None:
        if name.key.partition("[")[0] in dtypes.NAMED:
            raise line.error(f"{quoted(name.text)} is a type, and a field's name comes first", Label(name, ""))
        if reason := why_not_a_part(name.text):
            raise line.error(f"{quoted(name.text)} cannot name a field: {reason}", Label(name, ""))
        if not words:
            raise line.error(f"the field {quoted(name.text)} needs a type", Label(name, ""))

    def _element(self, line: Directive, record: Token, name: Token) -> DType:
        dtype = declarations.element_type(line, name, self._header.named_types)
        if dtype is self._header.records[record.key]:
            note = "to refer to another of them, keep its index in an integer field"
            raise line.error(f"{quoted(record.text)} cannot contain itself", Label(name, ""), help=note)
        if _is_unread(dtype):
            message = f"{quoted(dtype.name)} is declared below, and a record sees only the records above it"
            raise line.error(message, Label(name, ""), help="")
        return dtype

    def _shape(self, line: Directive, name: Token, written: WrittenType) -> tuple[int, ...]:
        if written.dimensions is None:
            return ()
        shape = tuple(each for each in self._shape_of(line, written) if isinstance(each, int))
        if not math.prod(shape):
            raise line.error(f"the field {quoted(name.text)} has no elements", Label(name, ""), help="")
        return shape


def lines_of_records(directives: Sequence[Directive]) -> Iterator[list[Directive]]:
    """Groups each `record` with the `field` lines straight after it. A group without its `record` is a mistake."""
    group: list[Directive] = []
    for directive in directives:
        if group and directive.key != "field":
            yield group
            group = []
        if directive.takes(Form.FIELDS):
            group.append(directive)
    if group:
        yield group


def _fields_in_all(dtype: DType) -> int:
    return sum(1 + _fields_in_all(field.dtype) for field in dtype.fields)


def _depth(dtype: DType) -> int:
    return max((1 + _depth(field.dtype) for field in dtype.fields), default=0)

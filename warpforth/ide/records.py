"""Finds where records and their fields are declared, and describes their layout."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.frontend.header.declarations import fields_in
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.records import lines_of_records
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.markdown import code_span
from warpforth.ir.attributes import Member
from warpforth.ir.types import Array
from warpforth.text import count
from warpforth.words.records import FieldWord

_MAX_FIELDS_LISTED = 40


class FieldDeclaration(NamedTuple):
    """A field as a file writes it."""

    record: Token  # the name of its record
    name: Token
    last: Token  # the last word of its type, or its name if it has none
    documentation: str


def fields_of(file: File) -> Iterator[FieldDeclaration]:
    """Yields the fields of a part's own records, whether or not those have errors."""
    for lines in lines_of_records(file.header.directives):
        for line in lines if (record := lines[0].new_name) else ():
            for name, words in fields_in(line):
                assert record
                documentation = line.documentation if line.key == "field" else ""
                yield FieldDeclaration(record, name, words[-1] if words else name, documentation)


def declaring_file(file: File, key: str, record: DType | None = None) -> File | None:
    """Returns the part that declares the record of this name which a file sees, or else that very `record`."""
    for each in (file, *reversed(file.libraries)):
        line = each.header.declarations.get(key)
        is_own = line and line.key == "record" and line.span.chunk in each.analysis.layout.offsets
        if is_own and record in (None, each.header.records.get(key)):
            return each
    return None


def declaration_of(file: File, member: Member) -> tuple[File, FieldDeclaration] | None:
    keys = member.record.name.casefold(), member.field.name.casefold()
    owner = declaring_file(file, keys[0], member.record)
    found = (each for each in fields_of(owner) if (each.record.key, each.name.key) == keys) if owner else iter(())
    return (owner, first) if owner and (first := next(found, None)) else None


def member_named(file: File, token: Token) -> Member | None:
    """Returns the field that a token stands for: as its word, in its declaration, or in the name of a sample."""
    if isinstance(meaning := file.meaning_of(token), FieldWord):
        return meaning.member
    line, member = file.header_line_of(token), None
    if file.role_of(token) is TokenRole.FIELD_NAME:
        return next((member_of(file, each) for each in fields_of(file) if each.name is token), None)
    if line and line.roles.get(token) is TokenRole.FIELD_REFERENCE:
        _, param, *path = line.roles
        dtype = array.dtype if isinstance(array := file.header.scope.get(param.key), Array) else None
        for name in path[: path.index(token) + 1]:
            member = dtype and _member(dtype, name.key)
            dtype = member and member.field.dtype
    return member


def _member(record: DType, key: str) -> Member | None:
    return next((Member(record, field) for field in record.fields if field.name.casefold() == key), None)


def member_of(file: File, declaration: FieldDeclaration) -> Member | None:
    """Returns the field that a declaration makes, unless its record has an error."""
    record = file.header.records.get(declaration.record.key)
    return record and _member(record, declaration.name.key)


def is_in_a_fields_type(file: File, line: Directive, offset: int) -> bool:
    """Whether a cursor in a `record` or `field` line is where a type goes, and not a name."""
    passed = [(name, words) for name, words in fields_in(line) if file.region(name).end < offset]
    if not passed:
        return False
    written = "".join(word.text for word in passed[-1][1])
    return not written or offset <= file.region(passed[-1][1][-1]).end or written.count("[") > written.count("]")


def listing(record: DType) -> str:
    """Writes a record as directives, with each field's offset."""
    fields = record.fields[:_MAX_FIELDS_LISTED]
    lines = [f"\\! field {field.name} {field.written_type}" for field in fields]
    width = max(map(len, lines))
    lines = [f"{line:{width}} -- at byte {field.offset:,}" for line, field in zip(lines, fields, strict=True)]
    return "\n".join([f"\\! record {record}", *lines, *([".."] if fields != record.fields else [])])


def layout_of(record: DType) -> str:
    padding = record.size - sum(field.size for field in record.fields)
    note = f", with {padding:,} of padding" if padding else ""
    return f"A record of {count(record.size, 'byte')}{note}. It is aligned to {count(record.alignment, 'byte')}."


def place_of(member: Member) -> str:
    record, field = member
    size = f"{count(field.size, 'byte')} at offset {field.offset:,}"
    return (
        f"A field of {code_span(record.name)}: {code_span(field.written_type)}, {size} of the record's {record.size:,}."
    )

"""The words that give the addresses of a record's fields, such as `BODY.pos`."""

from dataclasses import dataclass
from functools import lru_cache

from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Member
from warpforth.words.word import Need, Primitive

SEPARATOR = "."


@dataclass(eq=False, slots=True, kw_only=True)
class FieldWord(Primitive):
    """The word of one field. Its name starts with the record's, or with that of a `type` that stands for the record."""

    member: Member


@lru_cache(maxsize=4096)  # the same words after a header is read again, so their users need no new check
def words_of(name: str, record: DType) -> dict[str, FieldWord]:
    """Makes the words of a record that goes by `name`, by their keys."""
    words = [_word(name, Member(record, field)) for field in record.fields]
    return {word.name.casefold(): word for word in words}


def _word(prefix: str, member: Member) -> FieldWord:
    field = member.field
    return FieldWord(
        f"{prefix}{SEPARATOR}{field.name}",
        "addr -- addr",
        f"The address of the field, or of its first element, in the record at `addr`: `{field.written_type}`.",
        lambda build, address: build.op(opcodes.FIELD, address, attribute=member),
        [Need.RECORD],
        pure=False,
        member=member,
    )

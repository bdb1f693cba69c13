"""Hover: describes the token at an offset, with the stack before and after it."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.source import Region
from warpforth.dtypes import Tile, unsigned
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.syntax.resolved_tokens import Constant, Local, LocalList, LoopIndex, Meaning
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import block_tiles, descriptions, records
from warpforth.ide.descriptions import Description, describe_word
from warpforth.ide.file import File
from warpforth.ide.integer_ranges import output_count, ranges_left_by
from warpforth.ide.libraries import included_file
from warpforth.ide.navigation import SymbolKind, symbol_at, symbol_of
from warpforth.ide.passed_kinds import kind_in
from warpforth.ide.stacks import stacks_of
from warpforth.ir.opcodes import float_bits
from warpforth.ir.types import Array
from warpforth.words import VOCABULARY
from warpforth.words.arrays import ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.presence import PresenceFlag
from warpforth.words.records import FieldWord
from warpforth.words.word import Need, Primitive

_UNRANGED = (PresenceFlag, DeclaredWord, FieldWord)  # a flag's range says nothing


class Hover(NamedTuple):
    region: Region
    description: Description
    before: str | None = None
    after: str | None = None


def hover(file: File, offset: int) -> Hover | None:
    token = file.token_at(offset)
    if token is None:
        return None
    description, (before, after) = describe(file, token), _stacks_around(file, token)
    if (
        isinstance(file.meaning_of(token), FieldWord)
        and (named := symbol_at(file, offset))
        and named.kind is SymbolKind.TYPE
    ):
        description = descriptions.describe_declared(named.file, named.declaration.key)
    if description is None and (before or after):
        description = Description(token.text)
    if help := _help_if_unknown(file, token):
        description = Description(token.text, documentation=f"Unknown word: {help}")
    if description and (proven := _proven_ranges(file, token)):
        description = description._replace(explanation=f"{description.explanation}\n\n{proven}".lstrip())
    return Hover(file.region(token), description, before, after) if description else None


def _help_if_unknown(file: File, token: Token) -> str:
    unit = file.unit_of(token)
    unknown = next((each for each in unit.parse.unknown if each.span is token), None) if unit else None
    return file.analysis.explained(unknown).help if unknown else ""


def _proven_ranges(file: File, token: Token) -> str:
    unit = file.unit_of(token)
    if unit is None or not output_count(meaning := file.meaning_of(token)) or isinstance(meaning, _UNRANGED):
        return ""
    proven = descriptions.describe_ranges(ranges_left_by(file.analysis, unit, token))
    if proven and file.header.kernel is None and any(_may_depend_on_precision(each) for _, each in unit.parse.resolved):
        return f"{proven} That is at `precision {'f32' if file.header.precision.is_single else 'f64'}`."
    return proven


def _may_depend_on_precision(meaning: Meaning) -> bool:
    return isinstance(meaning, Constant) or (isinstance(meaning, Primitive) and Need.FLOAT in meaning.needs)


def _stacks_around(file: File, token: Token) -> tuple[str | None, str | None]:
    unit, definition = file.unit_of(token), file.definitions.get(token.chunk)
    if unit is None or token.kind is not TokenKind.WORD:
        return None, None
    stacks = stacks_of(file.analysis, unit)
    if definition and token.text == ";":
        return stacks.at_end(), None
    return stacks.before(token), stacks.after(token)


def describe(file: File, token: Token) -> Description | None:
    """Describes whatever a token means."""
    meaning, symbol = file.meaning_of(token), symbol_of(file, token)
    if isinstance(meaning, PresenceFlag):
        return descriptions.describe_flag(file, meaning)
    if isinstance(meaning, ArrayWord):
        return descriptions.describe_array_word(file, meaning)
    if member := records.member_named(file, token):
        return descriptions.describe_field(
            file, meaning.name if isinstance(meaning, FieldWord) else str(member), member
        )
    if symbol and symbol.kind is SymbolKind.FIELD:  # of a record that has an error
        return None
    if symbol and symbol.kind is SymbolKind.WORD:
        return descriptions.describe_definition(symbol.file, symbol.declaration, is_included=symbol.file is not file)
    if symbol and symbol.kind is not SymbolKind.LOCAL:
        return descriptions.describe_declared(symbol.file if symbol.is_exported else file, symbol.declaration.key)
    if isinstance(meaning, Local):
        return _describe_local(file, meaning)
    if isinstance(meaning, LoopIndex):
        described, line = describe_word(meaning.word), file.analysis.position(meaning.opener)[0]
        return described._replace(explanation=f"{described.explanation} It starts on line {line}.")
    if isinstance(meaning, int):
        return Description(f"{token.text} ( -- n )", f"The integer {meaning}, or `${unsigned(meaning):X}`.")
    if isinstance(meaning, float) and file.header.precision.is_single:
        return Description(f"{token.text} ( -- f )", f"The float {meaning!r}, rounded to `f32`.")
    if isinstance(meaning, float):
        return Description(
            f"{token.text} ( -- f )", f"The float {meaning!r}: bits `${unsigned(float_bits(meaning)):016X}`."
        )
    if isinstance(meaning, LocalList):
        names = [local.token.text for local in meaning.names]
        taken = " ".join(names[: len(names) - meaning.zeroed])
        return Description(f"{token.text} ( {taken} -- )", VOCABULARY[token.key].description)
    if (header_line := file.header_line_of(token)) and meaning is None:
        role = file.role_of(token)
        if role is TokenRole.STRING:
            return descriptions.describe_string(token.text)
        if role is TokenRole.ELEMENT_TYPE and token.key in dtypes.NAMED:
            return descriptions.describe_element_type(dtypes.NAMED[token.key])
        if role in (TokenRole.ELEMENT_TYPE, TokenRole.TILE_ROLE) and (tile := _tile_in(file, header_line.directive)):
            return descriptions.describe_tile(tile)
        if role is TokenRole.LIBRARY and (library := included_file(file, header_line.directive)):
            return descriptions.describe_library(library)
        if role is not TokenRole.CODE or token.text not in ("}", ":}"):
            return descriptions.describe_directive(header_line.directive)
    is_code = token.kind is TokenKind.WORD and (meaning or token.text in (":", ";", "}", ":}"))
    word = VOCABULARY.get(token.key.partition(" ")[0]) if is_code else None
    return describe_word(word) if word else None


def _tile_in(file: File, directive: Directive) -> Tile | None:
    array = file.header.scope.get(directive.arguments[0].key)
    return dtypes.TILES.get(array.dtype) if isinstance(array, Array) else None


def _describe_local(file: File, local: Local) -> Description:
    unit, name = file.unit_of(local.token), local.token
    value = unit.graph.locals.get(name) if unit else None
    slot, explanation = "x", f"A local, from line {file.analysis.position(name)[0]}."
    if unit and value:
        slot = unit.diagrams.letter(value)
        if held := block_tiles.held(kind_in(file.analysis, unit, value)):
            slot = block_tiles.slot(held, None)
            explanation += f" It {'starts as' if local.is_assigned else 'holds'} {block_tiles.noun_phrase(held)}."
    return Description(f"{name.text} ( -- {slot} )", explanation)

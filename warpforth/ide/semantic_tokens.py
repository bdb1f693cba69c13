"""What each word is, for colouring. Only the checker can tell, since any name can be redefined."""

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.includes import is_standard
from warpforth.frontend.summary import HOOK, UserWord
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.resolved_tokens import Assignment, Constant, Index, Local, Locals, Meaning, Naming
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.header_lines import Part
from warpforth.ide.unit_index import UnitIndex, index_of
from warpforth.ir.types import Array, Scalar, Space
from warpforth.words import control
from warpforth.words.arrays import ArrayWord
from warpforth.words.word import Word

_KEYWORDS = frozenset([*control.WORDS, control.UNROLL])
_SYNTAX = frozenset(word.name for word in control.SYNTAX)


class Colour(IntEnum):
    """Named as in the Language Server Protocol."""

    keyword = 0
    function = 1
    variable = 2
    parameter = 3
    number = 4
    comment = 5
    type = 6
    namespace = 7
    macro = 8
    string = 9


class Mark(IntFlag):
    declaration = 1
    defaultLibrary = 2
    unused = 4
    shared = 8
    readonly = 16


class Coloured(NamedTuple):
    start: int
    end: int
    colour: Colour
    marks: int = 0


Look = tuple[Colour, int]


def colours(file: File, region: Region) -> Iterator[Coloured]:
    """In the order of the text. A comment may span lines."""
    analysis, unused = file.analysis, _unused_names(file)
    for chunk in file.chunks_in(region):
        definition = file.definitions.get(chunk)
        index = index_of(definition.unit if definition else analysis.main)
        base = file.region(chunk.tokens[0]).start - chunk.tokens[0].start if chunk.tokens else 0
        for token in chunk.tokens:
            start, end = base + token.start, base + token.end
            if end < region.start or start > region.end:
                continue
            if token.kind is TokenKind.DIRECTIVE:
                yield from _of_directive(file, token)
            elif definition and token is definition.name:
                yield Coloured(start, end, Colour.function, Mark.declaration | Mark.unused * (token.key in unused))
            elif token in file.constants:
                marks = Mark.declaration | Mark.readonly | Mark.unused * (token.key in unused)
                yield Coloured(start, end, Colour.variable, marks)
            elif look := _in_code(file, token, index):
                yield Coloured(start, end, *look)


def _unused_names(file: File) -> set[str]:
    analysis = file.analysis
    if analysis.header.kernel is None:
        return set()  # a library's words are for other files to use
    units = [*analysis.units, *(hook.default.unit for hook in analysis.entries.hooks)]
    used = {token.key for unit in units for token, word, _ in unit.parse.calls if not word.origin}
    constants = {name.key for name in file.constants}
    return analysis.entries.names.keys() - used - {key for unit in units for key in constants & unit.parse.found.keys()}


def _in_code(file: File, token: Token, index: UnitIndex) -> Look | None:
    if token.kind is not TokenKind.WORD:
        return Colour.comment, 0
    meaning = index.meanings.get(token)
    if isinstance(meaning, Local) and token is meaning.token:
        return Colour.variable, Mark.declaration | Mark.unused * (meaning in index.unused_locals)
    if meaning is None:  # the end of a list of locals, or what follows `--` in one
        return Colour.keyword if token.text in _SYNTAX else Colour.comment, 0
    return _look(file, meaning)


def _look(file: File, meaning: Meaning | None) -> Look | None:
    if isinstance(meaning, ArrayWord):
        return _look(file, meaning.array)
    if isinstance(meaning, Word):
        return (Colour.keyword, 0) if meaning in _KEYWORDS else (Colour.function, Mark.defaultLibrary)
    if isinstance(meaning, (int, float)):
        return Colour.number, 0
    if isinstance(meaning, UserWord):
        source = file.analysis.sources.get(meaning.origin)
        marks = Mark.defaultLibrary * bool(source and is_standard(source))
        return Colour.macro if meaning.origin == HOOK else Colour.function, marks
    if isinstance(meaning, (Local, Index)):
        return Colour.variable, Mark.defaultLibrary * isinstance(meaning, Index)
    if isinstance(meaning, Constant):
        return Colour.variable, Mark.readonly
    if isinstance(meaning, (Scalar, Array)):
        return Colour.parameter, Mark.shared * (isinstance(meaning, Array) and meaning.space is Space.SHARED)
    return (Colour.keyword, 0) if isinstance(meaning, (Locals, Assignment, Naming)) else None


def _of_directive(file: File, whole: Token) -> Iterator[Coloured]:
    line, (start, end) = file.header_lines[whole], file.region(whole)
    yield Coloured(start, start + len("\\!"), Colour.keyword)
    for word, part in line.parts.items():
        unit = file.unit_of(word)
        look = _in_code(file, word, index_of(unit)) if unit else _in_header(file, word, part)
        if look:
            yield Coloured(*file.region(word), look[0], look[1] | Mark.declaration * (part is Part.NEW_NAME))
    if rest := file.text[file.region(line.directive.span).end : end].lstrip():
        yield Coloured(end - len(rest), end, Colour.comment)


def _in_header(file: File, word: Token, part: Part) -> Look | None:
    if part is Part.KERNEL_NAME:
        return Colour.namespace, Mark.declaration
    if part is Part.LIBRARY:
        return Colour.string if word.text[0] == '"' else Colour.namespace, 0
    if part in (Part.ELEMENT_TYPE, Part.TILE_ROLE) or (part is Part.NEW_NAME and word.key in file.header.types):
        return Colour.type, 0
    if is_number(word.text):
        return Colour.number, 0
    return (Colour.keyword, 0) if part in (Part.KEYWORD, Part.DATA) else _look(file, file.meaning_of(word))

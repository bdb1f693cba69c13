"""What a token is, and the stack on either side of it."""

from typing import NamedTuple

from warpforth.dtypes import unsigned
from warpforth.frontend.definitions import Definition
from warpforth.frontend.directives import SYNTAX, Directive, usage
from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.problems import count
from warpforth.frontend.source import Region
from warpforth.frontend.steps import Index, Local, Locals
from warpforth.ide.file import File
from warpforth.ide.navigation import Category, symbol_of
from warpforth.ide.stacks import effect_of, stacks_of
from warpforth.ir.opcodes import float_bits
from warpforth.ir.types import Array, Scalar
from warpforth.words import VOCABULARY
from warpforth.words.entry import Word


class Description(NamedTuple):
    """`explanation` is our own Markdown. The other two hold the user's text, which is never markup."""

    signature: str
    explanation: str = ""
    documentation: str = ""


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
    if description is None and (before or after):
        description = Description(token.text)
    return Hover(file.region(token), description, before, after) if description else None


def _stacks_around(file: File, token: Token) -> tuple[str | None, str | None]:
    unit, definition = file.unit_of(token), file.definitions.get(token.chunk)
    if unit is None or token.kind is not TokenKind.WORD:
        return None, None
    if definition and token.text == ";":
        return stacks_of(unit).at_end(), None
    return stacks_of(unit).before(token), stacks_of(unit).after(token)


def describe(file: File, token: Token) -> Description | None:
    meaning, symbol = file.meaning_of(token), symbol_of(file, token)
    if symbol and symbol.category is Category.WORD:
        return describe_definition(file, file.definitions[symbol.declaration.chunk])
    if isinstance(meaning, (Scalar, Array)):
        return describe_declared(file, meaning)
    if isinstance(meaning, Local):
        line = file.analysis.position(meaning.token)[0]
        return Description(
            f"{meaning.token.text} ( -- {_kind_of_local(file, meaning)} )", f"A local, from line {line}."
        )
    if isinstance(meaning, Index):
        described, line = describe_word(meaning.word), file.analysis.position(meaning.opener)[0]
        return described._replace(explanation=f"{described.explanation} It starts on line {line}.")
    if isinstance(meaning, int):
        return Description(f"{token.text} ( -- n )", f"The integer {meaning}, or `${unsigned(meaning):X}`.")
    if isinstance(meaning, float):
        return Description(
            f"{token.text} ( -- f )", f"The float {meaning!r}: bits `${unsigned(float_bits(meaning)):016X}`."
        )
    if isinstance(meaning, Locals):
        names = [local.token.text for local in meaning.names]
        taken = " ".join(names[: len(names) - meaning.zeroed])
        return Description(f"{token.text} ( {taken} -- )", VOCABULARY[token.key].description)
    if (directive := file.directives.get(token)) and meaning is None:
        return _describe_directive(directive)
    word = (
        VOCABULARY.get(token.key)
        if token.kind is TokenKind.WORD and (meaning or token.text in (":", ";", "}", ":}"))
        else None
    )
    return describe_word(word) if word else None


def describe_word(word: Word) -> Description:
    return Description(f"{word.name} ( {word.effect} )", word.description)


def describe_definition(file: File, definition: Definition) -> Description:
    effect, summary = effect_of(definition), definition.word.summary
    notes = "" if effect else "Its effect is unknown until its errors are mended."
    if summary and summary.barrier is not None:
        notes = "It waits at a barrier, so every thread of the block must reach it."
    return Description(f": {definition.word.name} {effect or ''}".rstrip(), notes, _comment_above(file, definition))


def describe_declared(file: File, declared: Scalar | Array) -> Description:
    directive = file.header.declarations[declared.name.casefold()]
    if isinstance(declared, Scalar):
        signature = f"{declared.name} ( -- {'f' if declared.dtype.is_float else 'n'} )"
        return Description(signature, f"A scalar param: `{declared.dtype}`.", directive.documentation)
    size = "" if declared.length is None else f", {count(declared.size, 'byte')}"
    explanation = f"An array in {declared.space} memory: `{declared.dtype}[{declared.length or ''}]`{size}."
    return Description(f"{declared.name} ( -- addr )", explanation, directive.documentation)


def _describe_directive(directive: Directive) -> Description | None:
    if directive.key not in SYNTAX:
        return None
    return Description(usage(directive.key), SYNTAX[directive.key].description, directive.documentation)


def _kind_of_local(file: File, local: Local) -> str:
    unit = file.unit_of(local.token)
    value = unit.trace.locals.get(local.token) if unit else None
    return unit.pictures.letter(value) if unit and value else "x"


def _comment_above(file: File, definition: Definition) -> str:
    """The `\\` lines that stand directly above a definition, each on a line of its own."""
    start = file.region(definition.chunk.tokens[0]).start
    line, lines = file.line_of(start), list[str]()
    for token in file.tokens_before(start - 1):
        offset = file.region(token).start
        is_alone = not file.text[file.line_start(offset) : offset].strip()
        if token.kind is not TokenKind.LINE_COMMENT or file.line_of(offset) != line - len(lines) - 1 or not is_alone:
            break
        lines.append(token.text[1:].strip())
    return "\n".join(reversed(lines))

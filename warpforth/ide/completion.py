"""What could be written at the cursor."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from warpforth import dtypes
from warpforth.frontend.directives import SYNTAX, Directive, usage
from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.literals import is_number
from warpforth.frontend.samples import PATTERNS
from warpforth.frontend.source import Region
from warpforth.frontend.steps import Local
from warpforth.frontend.unit import Unit
from warpforth.ide.file import File
from warpforth.ide.hover import Description, describe, describe_declared, describe_definition, describe_word
from warpforth.ide.units import index_of
from warpforth.ir.types import Array, Scalar
from warpforth.words import VOCABULARY, control
from warpforth.words.entry import Primitive, Shuffle

# In the snippet syntax that editors share.
SNIPPETS = {
    "IF .. THEN": "IF\n\t$0\nTHEN",
    "IF .. ELSE .. THEN": "IF\n\t$1\nELSE\n\t$0\nTHEN",
    "DO .. LOOP": "DO\n\t$0\nLOOP",
    "DO .. +LOOP": "DO\n\t$0\n${1:step} +LOOP",
    "+DO .. +LOOP": "+DO\n\t$0\n${1:step} +LOOP",
    "CASE .. ENDCASE": "CASE\n\t${1:1} OF $0 ENDOF\nENDCASE",
    "BEGIN .. UNTIL": "BEGIN\n\t$0\n${1:flag} UNTIL",
    "BEGIN .. WHILE .. REPEAT": "BEGIN ${1:flag} WHILE\n\t$0\nREPEAT",
    ": .. ;": ": ${1:name} ( ${2:in} -- ${3:out} )\n\t$0 ;",
    "{ .. }": "{ ${1:name} }",
}
_SO_FAR = re.compile(r"\S*\Z")
_LONGEST_NAME = 200
_LONGEST_LIST_OF_LOCALS = 100


class Sort(StrEnum):
    """In the order of relevance."""

    LOCAL = "local"
    PARAM = "param"
    WORD = "word"
    BUILT_IN = "built-in"
    KEYWORD = "keyword"
    TYPE = "type"
    SNIPPET = "snippet"


class Choice(NamedTuple):
    label: str
    sort: Sort
    description: Description | None = None
    snippet: str | None = None


class Completions(NamedTuple):
    replaced: Region
    choices: list[Choice]
    prefix: str = ""  # goes before whichever is chosen


def complete(file: File, offset: int) -> Completions | None:
    if file.is_in_comment(offset):
        return None
    typed = _SO_FAR.search(file.text[max(offset - _LONGEST_NAME, 0) : offset])
    replaced = Region(offset - len(typed[0] if typed else ""), offset)
    token = file.line_token_at(offset)
    if token and token.kind is TokenKind.DIRECTIVE and offset > file.region(token).start:
        return _in_directive(file, token, replaced)
    if token and token.kind is not TokenKind.WORD and file.region(token).start < offset:
        return None  # no space has come yet
    word = file.text[slice(*replaced)]
    if word.startswith(":") or is_number(word) or _is_declaring(file, replaced.start):
        return None
    choices = {choice.label.casefold(): choice for choice in reversed(list(_in_code(file, offset)))}
    return Completions(replaced, list(reversed(choices.values())))


def _is_declaring(file: File, start: int) -> bool:
    """Whether the word at `start` is a new name: after `:`, or in a list of locals."""
    for distance, token in enumerate(islice(file.tokens_before(start - 1), _LONGEST_LIST_OF_LOCALS)):
        if token.text == ":":
            return distance == 0
        if token.text in control.LOCALS:
            is_closed = any(
                each.text == control.LOCALS[token.text] and each.start > token.start for each in token.chunk.tokens
            )
            return is_closed or file.line_of(file.region(token).start) == file.line_of(start)
        if token.text in (*control.LOCALS.values(), ";"):
            break
    return False


def _in_code(file: File, offset: int) -> Iterator[Choice]:
    """In the order of look-up, so that a name that hides another comes first."""
    current = file.definition_at(offset)
    for local in reversed(_locals_in_sight(file, current.unit if current else file.analysis.main, offset)):
        yield Choice(local.token.text, Sort.LOCAL, describe(file, local.token))
    for declared in (*file.header.params, *file.header.shared):
        yield Choice(declared.name, Sort.PARAM, describe_declared(file, declared))
    for definition in file.analysis.definitions:
        if definition is current:
            break
        if definition.name:
            yield Choice(definition.name.text, Sort.WORD, describe_definition(file, definition))
    for word in VOCABULARY.values():
        if word not in control.SYNTAX:
            yield Choice(word.name, Sort.KEYWORD if word in control.WORDS else Sort.BUILT_IN, describe_word(word))
    yield from (Choice(label, Sort.SNIPPET, snippet=snippet) for label, snippet in SNIPPETS.items())


def _locals_in_sight(file: File, unit: Unit, offset: int) -> list[Local]:
    hidden = []  # the parts of structures that have ended
    for words in unit.parse.structures:
        for word in words[1:]:
            if word.key != "while" and file.region(word).end < offset:
                hidden.append(Region(file.region(words[0]).start, file.region(word).start))
    declared = (local for local in index_of(unit).locals if file.region(local.token).end < offset)
    return [local for local in declared if not any(part.touches(file.region(local.token)) for part in hidden)]


def _in_directive(file: File, line: Token, replaced: Region) -> Completions | None:
    directive, after_mark = file.directives[line], file.region(line).start + len("\\!")
    if replaced.end < after_mark or file.text[file.region(directive.span).end : replaced.start].strip():
        return None
    position = sum(file.region(word).end < replaced.end for word in directive.words)
    if position == 0:
        choices = [Choice(key, Sort.KEYWORD, Description(usage(key), each.description)) for key, each in SYNTAX.items()]
        return Completions(
            Region(max(replaced.start, after_mark), replaced.end), choices, " " * (replaced.start < after_mark)
        )
    return Completions(replaced, list(_arguments(file, directive, position)))


def _arguments(file: File, directive: Directive, position: int) -> Iterator[Choice]:
    key = directive.key
    if key in ("param", "shared") and position == 2:
        for name in dtypes.ELEMENTS:
            yield Choice(name, Sort.TYPE)
            yield Choice(f"{name}[N]", Sort.TYPE, snippet=f"{name}[${{1:N}}]")
    elif key == "input" and position == 2 and isinstance(file.meaning_of(directive.arguments[0]), Array):
        yield from (Choice(pattern, Sort.KEYWORD) for pattern in PATTERNS)
    elif key in ("grid", "block") or (key in ("input", "expect") and position == 1):
        wanted = {"input": (Scalar, Array), "expect": (Array,)}.get(key, (Scalar,))
        params = (param for param in file.header.params if isinstance(param, wanted))
        yield from (Choice(param.name, Sort.PARAM, describe_declared(file, param)) for param in params)
    if key in ("grid", "block"):
        for word in VOCABULARY.values():
            if isinstance(word, Shuffle) or (isinstance(word, Primitive) and word.pure):
                yield Choice(word.name, Sort.BUILT_IN, describe_word(word))
        yield from [Choice("fixed", Sort.KEYWORD)] * (key == "block")

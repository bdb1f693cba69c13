"""Signature help: the inputs of the word, or the arguments of the directive, at the cursor."""

from itertools import accumulate
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.header.syntax import Form, usage
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.descriptions import Description
from warpforth.ide.file import File
from warpforth.ide.hover import describe
from warpforth.ide.records import is_in_a_fields_type
from warpforth.words import control

_EXPRESSIONS = (Form.EXPRESSION, Form.CONSTANT_EXPRESSION)  # which may go on after any word


class Signature(NamedTuple):
    description: Description
    inputs: list[Region]  # within the description's signature
    active: int


def signature_at(file: File, offset: int) -> Signature | None:
    """Returns the signature of what the cursor is in or has just passed. A word's top input is the active one."""
    token = next(file.tokens_before(offset - 1), None)
    if token is None or file.line_of(file.region(token).start) != file.line_of(offset):
        return None
    if token.kind is TokenKind.DIRECTIVE:
        return _of_directive(file, token, offset)
    return _of_word(file, token)


def _of_word(file: File, token: Token) -> Signature | None:
    definition = file.definitions.get(token.chunk)
    is_a_use = (
        token.kind is TokenKind.WORD
        and token.text not in control.LOCALS
        and not (definition and token is definition.name)
    )
    description = describe(file, token) if is_a_use else None
    parts = description.signature.split(" ") if description else []
    if description is None or "(" not in parts or "--" not in parts:
        return None
    inputs = _regions(parts)[parts.index("(") + 1 : parts.index("--")]
    return Signature(description, inputs, len(inputs) - 1) if inputs else None


def _of_directive(file: File, line: Token, offset: int) -> Signature | None:
    directive, roles, *_ = file.header_lines[line]
    if (syntax := directive.syntax) is None or file.text[file.region(directive.span).end : offset].strip():
        return None
    last = next((word for word in reversed(roles) if file.region(word).start < offset), None)
    is_a_word = last and roles[last] is TokenRole.CODE and file.meaning_of(last) is not None
    if last and is_a_word and (signature := _of_word(file, last)):
        return signature
    passed = sum(file.region(argument).end < offset for argument in directive.arguments)
    labels, active = syntax.labels, min(passed, len(syntax.arguments) - 1)
    if directive.takes(Form.ROLES):  # each is a word of its own
        labels = " ".join(labels).split()
        active = min(passed, len(labels) - 1)
    if directive.takes(Form.FIELDS):  # a name and a type, over and over
        labels, first = " ".join(labels).split(), len(syntax.arguments) - 1
        active = min(passed, first) + (passed >= first and is_in_a_fields_type(file, directive, offset))
    if modifier := next((each for each in reversed(directive.modifiers) if file.region(each).start < offset), None):
        active = labels.index(f"[{modifier.key}]")
    elif syntax.modifiers and passed >= len(syntax.arguments) and not directive.takes(*_EXPRESSIONS):
        active = len(syntax.arguments)
    arguments = _regions(["\\!", directive.key, *labels])[2:]
    return Signature(Description(usage(directive.key), syntax.description), arguments, active)


def _regions(parts: list[str]) -> list[Region]:
    """Returns the region of each part, once the parts are joined by spaces."""
    starts = accumulate((len(part) + 1 for part in parts), initial=0)
    return [Region(start, start + len(part)) for start, part in zip(starts, parts, strict=False)]

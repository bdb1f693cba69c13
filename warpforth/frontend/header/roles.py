"""Gives each word of a directive its role, by the directive's syntax. A line with an error gets roles too."""

import re
from collections.abc import Container, Iterator, Sequence
from enum import Enum, auto

from warpforth import dtypes
from warpforth.frontend.header import declarations, strings
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.syntax import NEW_NAMES, Argument, Form
from warpforth.frontend.syntax.tokens import Token, TokenKind

_PIECE_OF_A_TYPE = re.compile(r"[^\s\[\],]+")
_BETWEEN_DOTS = re.compile(r"[^.]+")
_LONGEST_PATH = 1000  # characters


class TokenRole(Enum):
    """What a word in a directive is for."""

    KEYWORD = auto()  # the directive's own, a modifier, or a fixed word such as `arange`
    KERNEL_NAME = auto()
    NEW_NAME = auto()
    FIELD_NAME = auto()
    ELEMENT_TYPE = auto()
    TILE_ROLE = auto()  # the `.a` of `T.a`
    REFERENCE = auto()  # a dimension, or the param that a sample is for
    FIELD_REFERENCE = auto()  # the field that a sample is for
    CODE = auto()
    LIBRARY = auto()
    OVERRIDDEN = auto()  # a library's name, before the `=` in an `include`
    DATA = auto()
    STRING = auto()  # a quoted string of sample data, or a file's name


# For the forms in which every word is one token with one role.
_ROLES = {
    Form.KERNEL_NAME: TokenRole.KERNEL_NAME,
    **dict.fromkeys(NEW_NAMES, TokenRole.NEW_NAME),
    Form.ROLES: TokenRole.REFERENCE,
    Form.ELEMENT_TYPE: TokenRole.ELEMENT_TYPE,
    **dict.fromkeys((Form.CONSTANT_EXPRESSION, Form.EXPRESSION, Form.CODE), TokenRole.CODE),
    Form.VALUES: TokenRole.DATA,
}


def roles_in(directive: Directive, types: Container[str], declared: Container[str] = ()) -> dict[Token, TokenRole]:
    """Returns the role of each of a directive's words, in the order of the text. `types` are the header's own.

    `declared` are all the header's names. A type is cut into its names, a path is one token, and a hook's code has its
    comments.
    """
    roles = dict.fromkeys(directive.words[:1], TokenRole.KEYWORD)
    if directive.syntax is None:
        return roles | dict.fromkeys(directive.arguments, TokenRole.DATA)
    for argument in directive.syntax.arguments:
        if tokens := directive.tokens_of(argument.form):
            roles.update(_of_argument(directive, argument, tokens, types, declared))
    for name, _, code in directive.overrides:
        is_a_type = len(code) == 1 and (code[0].key in types or code[0].key in dtypes.NAMED)
        roles |= {name: TokenRole.OVERRIDDEN} | dict.fromkeys(
            code, TokenRole.ELEMENT_TYPE if is_a_type else TokenRole.CODE
        )
    return roles | dict.fromkeys(directive.modifiers, TokenRole.KEYWORD)


def _of_argument(
    directive: Directive, argument: Argument, tokens: Sequence[Token], types: Container[str], declared: Container[str]
) -> Iterator[tuple[Token, TokenRole]]:
    if argument.form is Form.LIBRARY:
        yield declarations.token_within(tokens[0], tokens[0].start, tokens[-1].end), TokenRole.LIBRARY
    elif argument.form is Form.TYPE:
        yield from _of_type(directive, tokens, types, declared)
    elif argument.form in (Form.PARAM, Form.ARRAY_PARAM):
        yield from _of_sampled(tokens[0], declared)
    elif argument.form is Form.FIELDS:
        for name, words in declarations.fields_in(directive):
            yield name, TokenRole.FIELD_NAME
            yield from _of_type(directive, words, types, declared) if words else ()
    else:
        for token in tokens:
            if argument.form is Form.VALUES and (strings.is_string(token.text) or token.text[0] == "@"):
                yield token, TokenRole.STRING
            else:
                yield token, TokenRole.KEYWORD if token.key in argument.keywords else _ROLES[argument.form]


def _of_sampled(name: Token, declared: Container[str]) -> Iterator[tuple[Token, TokenRole]]:
    """Cuts a name such as `X.pos.x` into its param and its fields. A param's own name may hold a dot."""
    parts = list(_BETWEEN_DOTS.finditer(name.chunk.text, name.start, min(name.end, name.start + _LONGEST_PATH)))
    prefixes = (declarations.token_within(name, name.start, part.end()) for part in reversed(parts[:-1]))
    param = name if name.key in declared else next((each for each in prefixes if each.key in declared), name)
    yield param, TokenRole.REFERENCE
    for part in (each for each in parts if each.start() > param.end):
        yield declarations.token_within(name, *part.span()), TokenRole.FIELD_REFERENCE


def _of_type(
    directive: Directive, tokens: Sequence[Token], types: Container[str], declared: Container[str]
) -> Iterator[tuple[Token, TokenRole]]:
    for position, name in enumerate(_names_in_type(directive, tokens, declared)):
        if position and declarations.is_expression(name):
            words = declarations.words_in(name)
            yield from ((each, TokenRole.REFERENCE if each.key in declared else TokenRole.CODE) for each in words)
        elif position:
            yield name, TokenRole.REFERENCE
        elif (tile := declarations.split_tile(name, types)) and tile[0].key in types:
            yield from zip(tile, (TokenRole.ELEMENT_TYPE, TokenRole.TILE_ROLE), strict=True)
        else:
            yield name, TokenRole.ELEMENT_TYPE


def _names_in_type(directive: Directive, tokens: Sequence[Token], declared: Container[str]) -> list[Token]:
    """Returns a type's element and its dimensions or, if it is malformed, whatever its brackets and commas divide."""
    try:
        element, dimensions, _ = declarations.type_in(directive, tokens, declared)
    except HeaderError:
        words = (each for each in tokens if each.kind is TokenKind.WORD)
        pieces = (piece for each in words for piece in _PIECE_OF_A_TYPE.finditer(each.chunk.text, each.start, each.end))
        return [declarations.token_within(directive.span, *piece.span()) for piece in pieces]
    return [element, *(dimensions or ())]

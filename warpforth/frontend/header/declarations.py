"""Parses and resolves the type of an array, a scalar or a field, such as `f32` or `T[ROWS,N]`."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType, Tile
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.syntax import SYNTAX, Form, keys_taking
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.literals import OutOfRangeError, is_number, parse_number
from warpforth.frontend.syntax.problems import Label, nearest_header_name
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, Placeholder
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.ir.types import Dimension, Scalar, Space
from warpforth.text import nearest, one_of, printable, quoted

_TYPE = re.compile(r"(?P<element>[^\s\[\]]+)\s*(?:\[(?P<dimensions>[^\[\]]*)\])?")
_TILE = re.compile(r"([^.]+)\.(a|b|acc)", re.IGNORECASE | re.ASCII)
_DIMENSION = re.compile(r"[^\s,](?:[^,]*[^\s,])?")
_WHAT_A_DIMENSION_IS = "a dimension is a number, a `const`, an integer scalar param, or an expression of those"
_HOW_TO_MERGE = "write `[*M,N]`, where `M` is the product of all the leading axes"


class WrittenType(NamedTuple):
    """A type as the source writes it. Each part is a token of its own, though no white space divides them."""

    element: Token
    dimensions: list[Token] | None  # None without brackets
    merges_leading: bool = False  # whether a `*` stands before the first dimension, whose token leaves it out

    @property
    def words(self) -> list[Token]:
        """The words of all the dimensions."""
        return [word for each in self.dimensions or () for word in words_in(each)]


class AlreadyReportedError(Exception):
    """Abandons a directive in silence, because it uses a name whose declaration has an error."""


def split_type(directive: Directive, declared: Container[str] = ()) -> WrittenType:
    """Splits the type that follows a directive's name into its element type and its dimensions.

    A `*` that starts one of the `declared` names is a part of that name.
    """
    if not (words := directive.tokens_of(Form.TYPE)):
        raise directive.error(f"{quoted(directive.arguments[0].text)} needs a type")
    return type_in(directive, words, declared)


def fields_in(directive: Directive) -> Iterator[tuple[Token, list[Token]]]:
    """Yields the name of each field on a `record` or `field` line, with the words of its type, which may be none."""
    words, position = directive.tokens_of(Form.FIELDS), 0
    while position < len(words):
        end, open_brackets = position + 1, 0
        while end < len(words) and (end == position + 1 or open_brackets > 0 or words[end].text[0] == "["):
            open_brackets += words[end].text.count("[") - words[end].text.count("]")
            end += 1
        yield words[position], words[position + 1 : end]
        position = end


def type_in(directive: Directive, words: Sequence[Token], declared: Container[str]) -> WrittenType:
    """Splits the type that some of a directive's words make up."""
    span = words[0].to(words[-1])
    match = _TYPE.fullmatch(span.chunk.text, span.start, span.end)
    if match is None:
        _refuse_wrong_modifier(directive, words)
        note = "write dimensions as `[A,B]`" if "][" in span.source_text else None
        raise directive.error(f"{quoted(span.source_text)} is not a type", help=note)
    element = token_within(span, *match.span("element"))
    if match["dimensions"] is None:
        return WrittenType(element, None)
    parts = _DIMENSION.finditer(span.chunk.text, *match.span("dimensions"))
    dimensions = [token_within(span, *part.span()) for part in parts]
    if "," in match["dimensions"] and len(dimensions) != match["dimensions"].count(",") + 1:
        raise directive.error("a dimension is missing", help="only an array with one dimension can be `[]`")
    if len(dimensions) > limits.RANK:
        raise directive.error(f"an array has at most {limits.RANK} dimensions", help="", code="limit-exceeded")
    starred = [each for each in dimensions if each.text[0] == "*" and each.key.split()[0] not in declared]
    if not starred:
        return WrittenType(element, dimensions)
    first = dimensions[0]
    if starred[-1] is not first:
        raise directive.error("only the first dimension can have a `*`", Label(starred[-1], ""), help=_HOW_TO_MERGE)
    if first.text.split()[0] == "*":
        raise directive.error("a dimension must follow the `*`, with no space", Label(first, ""), help=_HOW_TO_MERGE)
    return WrittenType(element, [token_within(span, first.start + 1, first.end), *dimensions[1:]], merges_leading=True)


def _refuse_wrong_modifier(directive: Directive, words: Sequence[Token]) -> None:
    """Blames a word beside a sound type, if it is a modifier in the wrong place or may be meant as one."""
    assert directive.syntax
    own, first, last = directive.syntax.modifiers, words[0], words[-1]
    if first.key in own:
        raise directive.error(f"{quoted(first.text)} comes after the type", Label(first, ""))
    if len(words) < 2 or "]" in last.text or not _TYPE.fullmatch(first.to(words[-2]).source_text):
        return
    if last.key in own:
        raise directive.error(f"{quoted(last.text)} is written twice", Label(last, ""))
    if owners := [f"`{key}`" for key in keys_taking(Form.TYPE) if last.key in SYNTAX[key].modifiers]:
        raise directive.error(f"only a {one_of(owners)} can be {quoted(last.text)}", Label(last, ""))
    if meant := nearest(last.text, own, 1):
        raise directive.misspelt(f"{quoted(last.text)} cannot follow the type", last, meant)


def words_in(dimension: Token) -> list[Token]:
    """Returns a dimension's words: a number or a name, or the Forth of an expression."""
    if not is_expression(dimension):
        return [dimension]
    return [each for each in tokens_within(dimension) if each.kind is not TokenKind.COMMENT]


def is_expression(dimension: Token) -> bool:
    return len(dimension.text.split()) > 1


def token_within(within: Span, start: int, end: int) -> Token:
    """Makes a token of a piece of a span's chunk, which the lexer did not divide there."""
    return Token(within.chunk, start, end, TokenKind.WORD, within.chunk.text[start:end])


def split_tile(name: Token, types: Container[str]) -> tuple[Token, Token] | None:
    """Splits a tile's type, such as `T.a`, into `T` and `.a`. A `type` that has such a name is no tile."""
    parts = _TILE.fullmatch(name.text)
    if parts is None or name.key in types:
        return None
    dot = name.start + parts.end(1)
    return token_within(name, name.start, dot), token_within(name, dot, name.end)


def element_type(directive: Directive, name: Token, types: Mapping[str, DType | None]) -> DType:
    """Resolves the name of an element type, a tile or a `type`. `types` has None for each wrong `type`."""
    if parts := split_tile(name, types):
        element = element_type(directive, parts[0], types)
        if directive.space is not Space.PRIVATE:
            raise directive.error("only a private array can hold tiles", help="")
        if (tile := Tile(dtypes.Role(parts[1].key[1:]), element).dtype) not in dtypes.TILES:
            raise directive.error(
                f"there is no tile {quoted(tile.name)}", help=f"the tiles are {' '.join(map(str, dtypes.TILES))}"
            )
        return tile
    if (dtype := named_type(directive, name, types)) == dtypes.TF32:
        note = "a `tf32` panel is loaded from an array of `f32`"
        label = Label(name, "this is `tf32`" if name.key in types else "")
        raise directive.error("only a panel can be `tf32`", label, help=note)
    return dtype


def named_type(directive: Directive, name: Token, types: Mapping[str, DType | None]) -> DType:
    """Resolves the name of a `type`, or of anything that a `type` may stand for."""
    if name.key in types:
        if (dtype := types[name.key]) is None:
            raise AlreadyReportedError
        return dtype
    if name.key in dtypes.NAMED:
        return dtypes.NAMED[name.key]
    meant = [each.name for each in dtypes.ELEMENTS.values() if each.numpy_name == name.key]
    named = [each.name for each in types.values() if each and each.is_record]
    meant = meant or nearest_header_name(name.text, named)
    note = f"the types are {' '.join(dtypes.ELEMENTS)}, or the name of a `type` or a `record`"
    raise directive.misspelt(f"unknown type {quoted(name.text)}", name, meant, note)


def scalar_type(directive: Directive, name: Token, types: Mapping[str, DType | None]) -> DType:
    """Resolves the type of a scalar param. A `type` gives a scalar type that holds its values."""
    dtype = element_type(directive, name, types)
    if dtype.is_record:
        message = f"a scalar is a number, and {quoted(name.text)} is a record"
        raise directive.error(message, help="for an array of one record, add `[1]`")
    if name.key not in types and dtype.name not in dtypes.SCALARS:
        choices = one_of([f"`{each}`" for each in dtypes.SCALARS])
        raise directive.error(f"a scalar is {choices}, not {quoted(name.text)}", help="for an array, add `[N]`")
    return dtypes.scalar_for(dtype) if name.key in types else dtype


def shape(
    directive: Directive, written: list[Token], scope: Mapping[str, Binding], compute: Callable[[Token], Dimension]
) -> tuple[Dimension, ...]:
    """Resolves an array's dimensions, with `compute` for each expression. A param's `[]` has one of any length."""
    if not written and directive.key == "scratch":
        raise directive.error("a scratch array needs its dimensions, from constants and scalar params")
    if not written and directive.space is not Space.GLOBAL:
        raise directive.error(f"{owner_in(directive)}'s length must be known when compiling")
    extents = (compute(each) if is_expression(each) else _dimension(directive, each, scope) for each in written)
    return tuple(extents) or (None,)


def owner_in(directive: Directive) -> str:
    """What a message calls the thing whose dimensions a directive gives."""
    return "a field" if directive.takes(Form.FIELDS) else f"a {directive.key} array"


def scalar_dimension(directive: Directive, token: Token, scalar: Scalar) -> Scalar:
    """Checks that a scalar param may be a dimension, or a part of one."""
    name, label = quoted(token.text), Label(token, "")
    if not scalar.can_be_a_dimension:
        raise directive.error(f"{name} cannot be a dimension", label, help=_WHAT_A_DIMENSION_IS)
    if directive.space is not Space.GLOBAL:
        message = f"{owner_in(directive)}'s size must be known when compiling"
        raise directive.error(message, label, help=f"make {name} a `const`")
    return scalar


def _dimension(directive: Directive, token: Token, scope: Mapping[str, Binding]) -> Dimension:
    def refuse(reason: str, help: str = "") -> HeaderError:
        return directive.error(reason, Label(token, ""), help=help)

    name, binding = quoted(token.text), scope.get(token.key)
    if is_number(token.text):
        try:
            number = parse_number(token.text)
        except OutOfRangeError:
            number = None
        if not isinstance(number, int) or not 1 <= number <= limits.DIMENSION:
            raise refuse(f"a dimension is a number from 1 to {limits.DIMENSION:,}, not {name}")
        return number
    if binding is Placeholder.VALUE:
        raise AlreadyReportedError
    if isinstance(binding, Constant):
        if not isinstance(binding.value, int) or not 0 <= binding.value <= limits.DIMENSION:
            raise refuse(f"a dimension is an integer from 0 to {limits.DIMENSION:,}, but {name} is {binding.value}")
        return binding.value
    if isinstance(binding, Scalar):
        return scalar_dimension(directive, token, binding)
    if binding is not None:
        raise refuse(f"{name} cannot be a dimension", _WHAT_A_DIMENSION_IS)
    if token.text == "...":
        raise refuse(f"{name} cannot be a dimension", _HOW_TO_MERGE)
    raise unknown_dimension(directive, token, scope)


def unknown_dimension(directive: Directive, token: Token, scope: Mapping[str, Binding]) -> HeaderError:
    """Makes the error for a dimension of one word that is neither a number nor a name in `scope`."""
    name = quoted(token.text)
    if re.search(r"[*+/]", token.text):
        note = "write an expression in Forth, as in `[N 2 *]`"
        return directive.error(f"{name} is not a number or a name", Label(token, ""), help=note)
    numbers = (each.name for each in islice(scope.values(), limits.PARAMS) if isinstance(each, (Scalar, Constant)))
    meant = nearest_header_name(token.text, numbers)
    written = printable(token.text[:40])
    note = f"declare it: `\\! const {written} VALUE`"
    if directive.space is Space.GLOBAL:
        note += f" or `\\! param {written} i64`"
    return directive.misspelt(f"unknown dimension {name}", token, meant, note)

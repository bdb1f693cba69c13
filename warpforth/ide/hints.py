"""Inlay hints: the stack at each line's end, each constant's value, and the effect of each word that declares none."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.syntax.resolved_tokens import NAMING, Constant, ResolvedToken
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import block_tiles
from warpforth.ide.file import Edit, File
from warpforth.ide.stacks import effect_of, stacks_of
from warpforth.words import control, data
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.word import Word

_UNSPACED_COMMENT = re.compile(r"\s+\(\S")


class Hint(NamedTuple):
    offset: int
    text: str
    edit: Edit | None = None  # that writes the hint into the source


def effect_hints(file: File, region: Region) -> Iterator[Hint]:
    """Yields the inferred effect of each definition that has no stack comment."""
    for definition in definitions_near(file, region):
        if (edit := missing_stack_comment(file, definition)) and edit.region.touches(region):
            yield Hint(edit.region.start, edit.text.strip(), edit)


def definitions_near(file: File, region: Region) -> Iterator[Definition]:
    """Yields the definitions that a region touches, and every hook that has code.

    An empty hook is left out, since a stack comment on it would limit what may replace it.
    """
    yield from (hook.default for hook in file.analysis.entries.hooks if hook.default.unit.parse.resolved)
    yield from filter(None, map(file.definitions.get, file.chunks_in(region)))


def missing_stack_comment(file: File, definition: Definition) -> Edit | None:
    """Returns the edit that adds a definition's inferred stack comment, if it lacks one."""
    if definition.declared or definition.name is None or (effect := effect_of(definition)) is None:
        return None
    end = file.region(definition.name).end
    if _UNSPACED_COMMENT.match(file.text, end) or re.search("[()]", str(effect)[1:-1]):
        return None
    return Edit(Region(end, end), f" {effect}")


def value_hints(file: File, region: Region) -> Iterator[Hint]:
    """Yields the values of the header's expressions and of the `CONSTANT`s, unless they are just literals."""
    hints = []
    for expression in (
        each for each in file.header.expressions if each.directive.span.chunk in file.analysis.layout.offsets
    ):
        directive, resolved = expression.directive, expression.unit.parse.resolved
        end = file.region(directive.span).end
        if directive.key != "const":
            if any(isinstance(meaning, (Word, Constant)) for _, meaning in resolved):
                hints.append(Hint(end, stacks_of(file.analysis, expression.unit).at_end() or ""))
        elif (constant := file.header.constants.get(directive.arguments[0].key)) and not _is_a_literal(resolved):
            hints.append(Hint(end, f"= {constant.text}"))
    for name, defined in file.constants.items():
        if isinstance(defined.binding, Constant) and not _is_a_literal(defined.parse.resolved):
            hints.append(Hint(file.region(name).end, f"= {defined.binding.text}"))
    hints += _block_tile_hints(file)
    return (hint for hint in hints if hint.text and region.start <= hint.offset <= region.end)


def _block_tile_hints(file: File) -> Iterator[Hint]:
    """Yields what each role, pipe and panel comes to, if its line names a constant or a type, or computes."""
    for directive, roles, *_ in file.header_lines.values():
        word = file.header.scope.get(directive.new_name.key) if directive.new_name else None
        if isinstance(word, DeclaredWord) and any(_is_computed(file, token) for token in list(roles)[2:]):
            yield Hint(file.region(directive.span).end, f"= {block_tiles.summary(word.declared)}")


def _is_computed(file: File, token: Token) -> bool:
    meaning = file.meaning_of(token)
    is_a_role = isinstance(meaning, DeclaredWord)
    return token.key in file.header.named_types or (isinstance(meaning, (Word, Constant)) and not is_a_role)


def _is_a_literal(resolved: Sequence[ResolvedToken]) -> bool:
    return len(resolved) == 1 and isinstance(resolved[0].meaning, (int, float))


def stack_hints(file: File, region: Region) -> Iterator[Hint]:
    """Yields the stack after the last word of each line."""
    last_code: dict[int, Token] = {}
    ends: dict[int, int] = {}
    source = file.analysis.source
    lines = range(file.line_of(region.start), file.line_of(region.end) + 1)
    whole_lines = Region(
        source.line_starts[lines[0] - 1], source.line_starts[lines[-1] - 1] + len(source.line(lines[-1]))
    )
    for chunk in file.chunks_in(whole_lines):
        for position in file.token_positions(chunk, whole_lines):
            token = chunk.tokens[position]
            end = file.region(token).end
            if token.kind is TokenKind.WORD and (line := file.line_of(end)) in lines:
                last_code[line], ends[line] = _first_of_construct(file, chunk.tokens, position), end
    for line, token in last_code.items():
        if (stack := _stack_after(file, token)) and stack != "( .. )" and region.start <= ends[line] <= region.end:
            yield Hint(ends[line], stack)


def _first_of_construct(file: File, tokens: Sequence[Token], position: int) -> Token:
    """Returns the token at a position or, if that ends `{ a b }`, `TO name` or `CONSTANT name`, the first of those."""
    token, previous = tokens[position], tokens[max(position - 1, 0)]
    if token.text in control.LOCALS.values():
        return next((tokens[n] for n in reversed(range(position)) if tokens[n].text in control.LOCALS), token)
    is_named = previous.key in ("to", "+to", *data.DEFINERS) and isinstance(file.meaning_of(previous), NAMING)
    return previous if is_named else token


def _stack_after(file: File, token: Token) -> str | None:
    unit, definition = file.unit_of(token), file.definitions.get(token.chunk)
    if unit is None:
        return None
    stacks = stacks_of(file.analysis, unit)
    if definition and token.text == ";":
        # A one-line definition already shows its effect.
        is_one_line = file.analysis.position(token)[0] == file.analysis.position(token.chunk.tokens[0])[0]
        return None if is_one_line and effect_of(definition) else stacks.at_end()
    # Nothing follows `EXIT` or `LEAVE`, so show the stack that they leave with.
    return stacks.after(token) or stacks.before(token)

"""The stack at the end of each line, and the effect of each definition that declares none."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.frontend.definitions import Definition
from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.source import Region
from warpforth.frontend.steps import Assignment
from warpforth.ide.file import Edit, File
from warpforth.ide.stacks import effect_of, stacks_of
from warpforth.words import control


class Hint(NamedTuple):
    offset: int
    text: str
    edit: Edit | None = None  # that writes the hint into the source


def effect_hints(file: File, region: Region) -> Iterator[Hint]:
    for chunk in file.chunks_in(region):
        definition = file.definitions.get(chunk)
        if definition and (edit := missing_stack_comment(file, definition)) and edit.region.touches(region):
            yield Hint(edit.region.start, edit.text.strip(), edit)


def missing_stack_comment(file: File, definition: Definition) -> Edit | None:
    if definition.declared or definition.name is None or (effect := effect_of(definition)) is None:
        return None
    following = definition.chunk.tokens[2]
    if following.kind is TokenKind.UNSPACED_COMMENT or str(effect).count(")") > 1:
        return None
    end = file.region(definition.name).end
    return Edit(Region(end, end), f" {effect}")


def stack_hints(file: File, region: Region) -> Iterator[Hint]:
    last_code: dict[int, Token] = {}
    ends: dict[int, int] = {}
    source = file.analysis.source
    lines = range(file.line_of(region.start), file.line_of(region.end) + 1)
    whole_lines = Region(
        source.line_starts[lines[0] - 1], source.line_starts[lines[-1] - 1] + len(source.line(lines[-1]))
    )
    for chunk in file.chunks_in(whole_lines):
        previous: Token | None = None
        opener: Token | None = None
        for token in chunk.tokens:
            # A list of locals, or `TO name`, is one step, which its first token stands for.
            opener = token if token.text in control.LOCALS else opener
            step = opener if token.text in control.LOCALS.values() else previous
            is_assigned = previous and previous.key == "to" and isinstance(file.meaning_of(previous), Assignment)
            end, previous = file.region(token).end, token
            if token.kind is TokenKind.WORD and (line := file.line_of(end)) in lines:
                is_last_of_step = is_assigned or token.text in control.LOCALS.values()
                last_code[line], ends[line] = step if step and is_last_of_step else token, end
    for line, token in last_code.items():
        if (stack := _stack_after(file, token)) and stack != "( .. )" and region.start <= ends[line] <= region.end:
            yield Hint(ends[line], stack)


def _stack_after(file: File, token: Token) -> str | None:
    unit, definition = file.unit_of(token), file.definitions.get(token.chunk)
    if unit is None:
        return None
    if definition and token.text == ";":
        # On a definition's own line, its effect says it all.
        is_one_line = file.analysis.position(token)[0] == file.analysis.position(token.chunk.tokens[0])[0]
        return None if is_one_line and effect_of(definition) else stacks_of(unit).at_end()
    # Nothing follows `EXIT` or `LEAVE`, so what matters is what they take away.
    return stacks_of(unit).after(token) or stacks_of(unit).before(token)

"""Finds the phrase that a selection covers, and works out its stack effect."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from warpforth import limits
from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.syntax.resolved_tokens import (
    NAMING,
    Assignment,
    Constant,
    Local,
    LocalList,
    LoopIndex,
    Placeholder,
    ResolvedToken,
)
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.frontend.walk.stack_errors import ReturnsLeft, ReturnUnderflow
from warpforth.frontend.walk.walker import walk_definition
from warpforth.ide.file import File
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.comparison import line_at
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.ide.stacks import Effect, stacks_of
from warpforth.ide.unit_index import index_of
from warpforth.text import quoted
from warpforth.words import VOCABULARY, control, stack
from warpforth.words.word import Primitive


@dataclass(frozen=True)
class Phrase:
    """Some neighbouring words of one unit: its resolved tokens from `start` up to `end`."""

    file: File
    unit: CheckedUnit
    start: int
    end: int

    @cached_property
    def resolved(self) -> list[ResolvedToken]:
        return self.unit.parse.resolved[self.start : self.end]

    @cached_property
    def words(self) -> list[Token]:
        """Its words, with those that a `TO` or a `{` reads from the text."""
        tokens = code_around(self.file, first := self.resolved[0].token)
        last = words_of(self.file, self.resolved[-1])[-1]
        return [each for each in tokens[_position(tokens, first) : _position(tokens, last) + 1] if is_word(each)]

    @property
    def region(self) -> Region:
        return self.file.region(self.words[0].to(self.words[-1]))

    @cached_property
    def declared(self) -> dict[Local, None]:
        """The locals that it declares, in order."""
        lists = (meaning for _, meaning in self.resolved if isinstance(meaning, LocalList))
        return dict.fromkeys(local for each in lists for local in each.names)

    def nested(self) -> Iterator[tuple[ResolvedToken, Sequence[Token]]]:
        """Yields each word with the openers of the phrase's own structures around it. They must be whole."""
        structures, openers = index_of(self.unit).structures, list[Token]()
        for item in self.resolved:
            words = structures.get(item.token)
            if words and words[-1] is item.token:
                openers.remove(words[0])
            yield item, openers
            if words and words[0] is item.token:
                openers.append(item.token)

    def loops_among(self, openers: Sequence[Token]) -> int:
        return sum(self.file.meaning_of(opener) in control.COUNTED for opener in openers)

    def describe(self, token: Token) -> str:
        """Words a token and its place for a message."""
        source, offset = self.file.analysis.source, self.file.region(token).start
        return f"{quoted(token.text)} {line_at(source, offset, names_file=False)}"


def is_word(token: Token) -> bool:
    return token.kind is TokenKind.WORD


def code_around(file: File, token: Token) -> Sequence[Token]:
    """Returns the tokens of a word's chunk or, for a word in a directive, those of that directive's code."""
    line = file.header_line_of(token)
    return [each for each, role in line.roles.items() if role is TokenRole.CODE] if line else token.chunk.tokens


def _position(tokens: Sequence[Token], token: Token) -> int:
    return bisect_left(tokens, token.start, key=lambda each: each.start)


def words_of(file: File, item: ResolvedToken) -> list[Token]:
    """Returns the words that one resolved token stands for, such as both of `TO x`."""
    token, meaning = item
    if isinstance(meaning, NAMING):
        return [token, meaning.name]
    words = [token]
    if isinstance(meaning, LocalList) and token.text in control.LOCALS:
        tokens = code_around(file, token)
        for position in range(_position(tokens, token) + 1, len(tokens)):
            words += filter(is_word, [tokens[position]])
            if tokens[position].text in control.LOCALS.values():
                break
    return words


def position_in(file: File, unit: CheckedUnit, offset: int) -> int:
    """Returns how many of a unit's resolved tokens start at or before an offset."""
    return bisect_right(unit.parse.resolved, offset, key=lambda item: file.region(item.token).start)


def phrase_in(parts: Parts, region: Region) -> Phrase:
    """Returns the code that a selection covers, with the rest of any word that it cuts. Raises `RefusedError`."""
    selected = _selected_words(parts, region)
    file, first = next(selected, (None, None))
    if file is None or first is None:
        raise RefusedError("select some code first")
    last = first
    for other, last in selected:
        if last.chunk is not first.chunk or other.header_line_of(last) is not file.header_line_of(first):
            raise RefusedError("the selection must lie within one definition, or within the code between two")
    if (unit := file.unit_of(last)) is None:
        raise RefusedError("the selection is not code")
    start, end = (position_in(file, unit, file.region(each).start) for each in (first, last))
    if start and first in words_of(file, unit.parse.resolved[start - 1]):
        start -= 1
    if start >= end:
        raise RefusedError("select some code first")
    return Phrase(file, unit, start, end)


def _selected_words(parts: Parts, region: Region) -> Iterator[tuple[File, Token]]:
    for file, share in parts.within(region) if region.start < region.end else ():
        for chunk in file.chunks_in(share):
            start, end = (each - file.analysis.offsets[chunk] for each in region)
            for position in range(bisect_right(chunk.tokens, start, key=lambda each: each.end), len(chunk.tokens)):
                if (outer := chunk.tokens[position]).start >= end:
                    break
                tokens = file.header_lines[outer].roles if outer.kind is TokenKind.DIRECTIVE else [outer]
                yield from ((file, each) for each in tokens if is_word(each) and each.start < end and start < each.end)


def effect_of_phrase(phrase: Phrase) -> Effect:
    """Returns what a phrase takes from the stack and leaves there, by the values' names. Raises `RefusedError`."""
    _require_whole(phrase)
    own = {token for token, _ in phrase.resolved}

    def detached(item: ResolvedToken) -> ResolvedToken:
        token, meaning = item
        if isinstance(meaning, Assignment) and meaning.local not in phrase.declared:
            return ResolvedToken(token, VOCABULARY["drop"])
        is_outer_local = isinstance(meaning, Local) and meaning not in phrase.declared
        is_outer_index = isinstance(meaning, LoopIndex) and meaning.opener not in own
        return ResolvedToken(token, Placeholder.VALUE) if is_outer_local or is_outer_index else item

    graph = walk_definition(list(map(detached, phrase.resolved)), (), phrase.unit.graph.precision, limits.STACK_CELLS)
    if graph.errors or not graph.effect_is_known:
        if unpaired := next((each for each in graph.errors if isinstance(each, (ReturnUnderflow, ReturnsLeft))), None):
            raise RefusedError(
                f"{phrase.describe(unpaired.token)} shares the return stack with code outside the selection"
            )
        raise RefusedError(_why_no_effect(phrase))
    stacks = stacks_of(phrase.file.analysis, phrase.unit)
    first, last = phrase.resolved[0].token, phrase.resolved[-1].token
    return Effect(stacks.names_before(first, len(graph.inputs)), stacks.names_after(last, len(graph.outputs)))


def _require_whole(phrase: Phrase) -> None:
    """Refuses a phrase that has a word with no meaning, or a part of a structure without the rest."""
    structures, own = index_of(phrase.unit).structures, {token for token, _ in phrase.resolved}
    unknown = {word.span for word in phrase.unit.parse.unknown}
    for token, meaning in phrase.resolved:
        if isinstance(meaning, Placeholder) or token in unknown or getattr(meaning, "summary", True) is None:
            raise RefusedError(f"an error hides the effect of {phrase.describe(token)}")
        if outside := next((each for each in structures.get(token, ()) if each not in own), None):
            raise RefusedError(f"the selection has {phrase.describe(token)} without its {quoted(outside.text)}")
    before = [meaning for _, meaning in phrase.unit.parse.resolved[max(phrase.start - 2, 0) : phrase.start]]
    if stack.QUERY_DUP in before and before[-1] not in (control.IF, control.WHILE, control.UNTIL):
        raise RefusedError(f"the selection has {phrase.describe(phrase.resolved[0].token)} without its `?DUP`")
    ending = [token for token, _ in phrase.resolved[-2:]] if phrase.resolved[-1].token not in structures else []
    for (token, meaning), openers in phrase.nested():
        if meaning is stack.QUERY_DUP and token in ending:
            raise RefusedError(f"the selection has {phrase.describe(token)} without its branch")
        if meaning is control.OF and not openers:
            raise RefusedError(f"the selection has {phrase.describe(token)} without its `CASE`")
        if meaning in (control.LEAVE, control.UNLOOP) and not phrase.loops_among(openers):
            raise RefusedError(f"the selection has {phrase.describe(token)} without its loop")


def _why_no_effect(phrase: Phrase) -> str:
    resolved = phrase.resolved
    for position, (token, meaning) in enumerate(resolved):
        takes_an_index = meaning in (VOCABULARY["pick"], VOCABULARY["roll"])
        needed = len(meaning.counts) if isinstance(meaning, Primitive) else int(takes_an_index)
        before = resolved[max(position - needed, 0) : position]
        if sum(isinstance(each.meaning, (int, Constant)) for each in before) < needed:
            return f"{phrase.describe(token)} needs a constant, which the selection does not compute"
    if token_exit := next((token for token, meaning in resolved if meaning is control.EXIT), None):
        return f"{phrase.describe(token_exit)} leaves another depth than the selection's end does"
    return "an error hides the selection's effect"

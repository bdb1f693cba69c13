"""Selection ranges: the ever larger pieces of source around an offset."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.words import control

_LONGEST_LIST_OF_LOCALS = 200


def selection_ranges(file: File, offset: int) -> list[Region]:
    """Returns regions that hold an offset, innermost first. Each holds the one before it."""
    chain: list[Region] = []
    # A phrase or a line is left out where it would take only part of a structure.
    for region in (*_syntax(file, offset), *_phrase_and_line(file, offset)):
        if region.start <= offset <= region.end and region not in chain and all(_nest(region, each) for each in chain):
            chain.append(region)
    return sorted(chain, key=lambda region: region.end - region.start)


def _nest(a: Region, b: Region) -> bool:
    return (a.start <= b.start and b.end <= a.end) or (b.start <= a.start and a.end <= b.end)


def _syntax(file: File, offset: int) -> Iterator[Region]:
    """Yields the pieces of syntax near an offset. Where two overlap, the first is the better."""
    yield Region(0, len(file.text))
    yield from filter(None, (_trimmed(file, each) for each in (Region(0, len(file.text)), file.extent)))
    if token := file.token_at(offset):
        yield file.region(token)
    outer = file.outer_token_at(offset)
    if outer and outer.kind is TokenKind.DIRECTIVE:
        yield from _in_directive(file, outer, offset)
    elif definition := file.definition_at(offset):
        tokens = definition.chunk.tokens
        yield _between(file, tokens[0], tokens[-1])
        first = definition.declared.comment if definition.declared else definition.name or tokens[0]
        end = file.region(tokens[-1])[0 if definition.is_closed else 1]
        yield from filter(None, [_trimmed(file, Region(file.region(first).end, end))])
        yield from _in_code(file, definition.unit, tokens, offset)
    elif nearest := next(file.tokens_before(offset), None):
        yield from _in_code(file, file.analysis.main, nearest.chunk.tokens, offset)


def _in_directive(file: File, whole: Token, offset: int) -> Iterator[Region]:
    line = file.header_lines[whole]
    directive, words = line.directive, list(line.roles)
    yield file.region(whole)
    yield file.region(directive.span)
    yield _between(file, whole.chunk.directives[0], whole.chunk.directives[-1])
    if line.unit:
        yield from _in_code(file, line.unit, words, offset)
    # The arguments, and those after the name: a type, an expression or a sample's values.
    yield from (_between(file, first, directive.arguments[-1]) for first in directive.arguments[:2])


def _in_code(file: File, unit: CheckedUnit, tokens: Sequence[Token], offset: int) -> Iterator[Region]:
    for words in unit.parse.structures:
        if file.region(words[0]).start > offset:
            break
        if file.region(words[-1]).end >= offset:
            yield _between(file, words[0], words[-1])
            arms = (Region(file.region(first).end, file.region(last).start) for first, last in pairwise(words))
            yield from filter(None, (_trimmed(file, arm) for arm in arms))
    position = bisect_right(tokens, offset, key=lambda token: file.region(token).start)
    before = reversed(range(max(position - _LONGEST_LIST_OF_LOCALS, 0), position))
    if (start := next((n for n in before if tokens[n].text in control.LOCALS), None)) is not None:
        rest, closer = tokens[start : start + _LONGEST_LIST_OF_LOCALS], control.LOCALS[tokens[start].text]
        yield from [_between(file, rest[0], token) for token in rest if token.text == closer][:1]


def _phrase_and_line(file: File, offset: int) -> Iterator[Region]:
    """Yields the phrase, which two spaces or more set apart, the line's code, and the line's code and comments."""
    outer = file.outer_token_at(offset)
    if outer and outer.kind is TokenKind.DIRECTIVE:
        return
    start = file.line_start(offset)
    line = Region(start, start + len(file.analysis.source.line(file.line_of(offset))))
    tokens = list(_regions_in(file, line))
    code = [region for region, token in tokens if token.kind is not TokenKind.LINE_COMMENT]
    phrases = code[:1]
    for region in code[1:]:
        if region.start - phrases[-1].end <= 1:
            region = Region(phrases.pop().start, region.end)
        phrases.append(region)
    yield from phrases
    yield from (Region(regions[0].start, regions[-1].end) for regions in (code, [r for r, _ in tokens]) if regions)


def _regions_in(file: File, region: Region) -> Iterator[tuple[Region, Token]]:
    """Yields each token that starts in a region."""
    for chunk in file.chunks_in(region):
        first, last = (bisect_left(chunk.tokens, end, key=lambda token: file.region(token).start) for end in region)
        yield from ((file.region(token), token) for token in chunk.tokens[first:last])


def _between(file: File, first: Token, last: Token) -> Region:
    return Region(file.region(first).start, file.region(last).end)


def _trimmed(file: File, region: Region) -> Region | None:
    """Returns a region without the white space at its ends, or None if that is all of it."""
    text = file.text[region.start : region.end]
    start, end = region.end - len(text.lstrip()), region.start + len(text.rstrip())
    return Region(start, end) if start < end else None

"""Extracts a phrase into a word of its own, which takes the locals and the loop indices that the phrase uses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Local,
    LocalList,
    LoopIndex,
    NameDeclaration,
    ResolvedToken,
)
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.parts import Parts
from warpforth.ide.refactor import lines, writing
from warpforth.ide.refactor.phrase import Phrase, effect_of_phrase, is_word, phrase_in, words_of
from warpforth.ide.refactor.referents import Place, Referent, place_of
from warpforth.ide.refactor.rewrite import Piece, RefusedError, Rewrite, Splice, text_of
from warpforth.ide.refactor.writing import built_in_word, copied, declaration, local_list, local_name, spaced
from warpforth.ide.stacks import Effect, stacks_of
from warpforth.words import control

_NAME = "extracted"
_INDEX_NAMES = ("index", "outer", "outermost")  # for a word whose own loops need `I`, `J` and `K`
_LONGEST_LINE = 100
_TWO_SPACES = Piece("  ")


class _Input(NamedTuple):
    """A local or a loop index that the new word takes."""

    argument: Piece  # at the call
    entry: list[Piece]  # in the word's list of locals
    slot: str  # in its stack comment
    uses: list[Token]


def extract(parts: Parts, region: Region) -> Rewrite:
    """Returns the edit, not yet verified, that moves a selection into a new word. Raises `RefusedError`."""
    phrase = _adjusted(phrase_in(parts, region))
    file = phrase.file
    _require_movable(phrase)
    effect = effect_of_phrase(phrase)
    folded = file.text.casefold()
    name = writing.free_name(_NAME, lambda key: key in file.analysis.entries.scope or key in folded)
    word = Piece(name, Referent(Place(file.analysis.source.name, -1)))
    extraction = _Extraction(phrase)
    call = Splice(phrase.region, extraction.call(word))
    return Rewrite(parts.checked.source, [_inserted(phrase, extraction.definition(word, effect)), call])


def _adjusted(phrase: Phrase) -> Phrase:
    """Leaves with the caller the words at a phrase's ends that only name its values, and keeps `UNROLL` at its loop."""
    resolved, start, end = phrase.unit.parse.resolved, phrase.start, phrase.end
    while start < end and (
        isinstance(last := resolved[end - 1].meaning, (LocalList, Assignment, NameDeclaration))
        or last is control.UNROLL
    ):
        end -= 1
    if start < end and isinstance(first := resolved[start].meaning, LocalList):
        names_inputs = start == 0 and phrase.unit is not phrase.file.analysis.main
        start += names_inputs or not set(first.names).isdisjoint(_locals_in(resolved[end:]))
    if start == end:
        raise RefusedError("the selection computes nothing")
    start -= start > 0 and resolved[start - 1].meaning is control.UNROLL
    return replace(phrase, start=start, end=end)


def _locals_in(code: Sequence[ResolvedToken]) -> Iterator[Local]:
    """Yields the local of each read and each assignment."""
    named = (meaning.local if isinstance(meaning, Assignment) else meaning for _, meaning in code)
    return (each for each in named if isinstance(each, Local))


def _require_movable(phrase: Phrase) -> None:
    file, unit = phrase.file, phrase.unit
    if (line := file.header_line_of(phrase.words[0])) and not line.hook:
        raise RefusedError(f"the code of a `{line.directive.key}` cannot call a word")
    ends_a_word = unit is not file.analysis.main and phrase.end == len(unit.parse.resolved)
    for token, meaning in phrase.resolved:
        if isinstance(meaning, NameDeclaration):
            raise RefusedError(f"{phrase.describe(token)} cannot stand inside a definition")
        if meaning is control.EXIT and not ends_a_word:
            raise RefusedError(f"{phrase.describe(token)} would leave only the new word")
    region = phrase.region
    for problem in unit.problems:
        if problem.is_error and region.start <= file.region(problem.span).start < region.end:
            raise RefusedError(f"the selection has an error: {problem.message}")


class _Extraction:
    """Works out how values pass between a phrase and the code around it, and writes both sides of the call."""

    def __init__(self, phrase: Phrase) -> None:
        self._phrase, self._file = phrase, phrase.file
        self._stacks = stacks_of(phrase.file.analysis, phrase.unit)
        self._changes: dict[Token, list[Piece]] = {}
        self._inputs = self._find_inputs()
        resolved = phrase.unit.parse.resolved
        later = set(_locals_in(resolved[phrase.end :]))
        self._declared = [local for local in phrase.declared if local in later]
        read = {meaning for _, meaning in resolved[self._start_of_repeated_code() :] if isinstance(meaning, Local)}
        assigned = dict.fromkeys(meaning.local for _, meaning in phrase.resolved if isinstance(meaning, Assignment))
        self._assigned = [local for local in assigned if local in read and local not in phrase.declared]

    def _start_of_repeated_code(self) -> int:
        """Returns the first position that can run after the phrase: the start of a loop around it, or else its end."""
        phrase, resolved = self._phrase, self._phrase.unit.parse.resolved
        end = phrase.region.end
        open_ = {words[0] for words in phrase.unit.parse.structures if self._file.region(words[-1]).start >= end}
        loops = (control.BEGIN, *control.COUNTED)
        starts = (n for n in range(phrase.start) if resolved[n].token in open_ and resolved[n].meaning in loops)
        return next(starts, phrase.end)

    def _find_inputs(self) -> list[_Input]:
        phrase, file = self._phrase, self._file
        inputs: dict[Local | Token, _Input] = {}
        own: set[Local | Token] = {*phrase.declared, *phrase.words}
        for (token, meaning), openers in phrase.nested():
            if isinstance(meaning, LoopIndex) and meaning.opener not in own:
                if meaning.opener not in inputs:
                    depth = control.INDICES.index(meaning.word) - phrase.loops_among(openers)
                    inputs[meaning.opener] = self._index_input(meaning.opener, depth)
                inputs[meaning.opener].uses.append(token)
                self._changes[token] = inputs[meaning.opener].entry
            local = meaning.local if isinstance(meaning, Assignment) else meaning
            if not isinstance(local, Local) or local in own:
                continue
            name = local_name(file, local)
            if isinstance(meaning, Assignment) and local not in inputs and not openers:
                own.add(local)  # its old value is not needed, so the word can declare it here
                self._changes |= {token: local_list([declaration(local, name)]), meaning.name: []}
            else:
                entry = _Input(name, declaration(local, name), self._stacks.name_of(local), [])
                inputs.setdefault(local, entry).uses.append(token)
        return list(inputs.values())

    def _index_input(self, opener: Token, depth: int) -> _Input:
        words, index = self._phrase.words, control.INDICES[depth].name
        name = index.lower()
        if self._phrase.loops_among(words):
            name = writing.free_name(_INDEX_NAMES[depth], {word.key for word in words}.__contains__)
        means = Referent(place_of(self._file, opener))
        return _Input(Piece(index, means), [Piece(name, means)], name, [])

    def call(self, word: Piece) -> list[Piece]:
        file = self._file
        assignments = (
            [built_in_word(control.TO), writing.SPACE, local_name(file, each)] for each in self._assigned[::-1]
        )
        declarations = local_list([declaration(local, local_name(file, local)) for local in self._declared])
        return spaced([*([each.argument] for each in self._inputs), [word], *assignments, declarations])

    def definition(self, word: Piece, effect: Effect) -> list[Piece]:
        phrase, file = self._phrase, self._file
        returned = [*self._declared, *self._assigned]
        effect = Effect(
            [*effect.inputs, *(each.slot for each in self._inputs)],
            [*effect.outputs, *map(self._stacks.name_of, returned)],
        )
        locals_ = self._take_inputs()
        span = phrase.words[0].to(phrase.words[-1])
        code = copied(file, span, phrase.words, self._changes, file.line_end)
        results = spaced([local_name(file, local)] for local in returned)
        head = spaced([[Piece(": "), word, Piece(f" {effect}")], locals_], _TWO_SPACES)
        one_line = [*spaced([head, code, results], _TWO_SPACES), Piece(" ;")]
        if len(text := text_of(one_line)) <= _LONGEST_LINE and not writing.LINE_END.search(text):
            return one_line
        return [*spaced([head, code, results], Piece(f"{file.line_end}  ")), Piece(f"{file.line_end};")]

    def _take_inputs(self) -> list[Piece]:
        """Returns the word's list of locals, and leaves out of the phrase what that makes needless."""
        phrase, inputs = self._phrase, self._inputs
        leading = [[token] for token, _ in phrase.resolved[: len(inputs)]]
        are_only_pushed = all(isinstance(each, (Local, LoopIndex)) for _, each in phrase.resolved[: len(inputs)])
        if are_only_pushed and 0 < len(inputs) < len(phrase.resolved) and [each.uses for each in inputs] == leading:
            self._changes |= {token: [] for (token,) in leading}  # the caller has put them where the phrase would
            return []
        entries, first = [each.entry for each in inputs], phrase.resolved[0]
        if isinstance(named := first.meaning, LocalList) and named.names and not named.zeroed:
            self._changes |= {token: [] for token in words_of(self._file, first)}
            entries[:0] = (declaration(local, local_name(self._file, local)) for local in named.names)
        return local_list(entries)


def _inserted(phrase: Phrase, definition: list[Piece]) -> Splice:
    """Puts a definition above the phrase and any comment on that code, but below the header and all that it uses."""
    file = phrase.file
    chunk, line_end = phrase.words[0].chunk, Piece(file.line_end)
    if chunk.is_definition:
        floor = following = file.region(chunk.tokens[0]).start
    else:
        floor = _end_of_what_is_needed(phrase)
        words = (token for each in file.chunks_in(Region(floor, file.extent.end)) for token in each.tokens)
        starts = (file.region(token).start for token in words if is_word(token))
        following = next((start for start in starts if start >= floor), -1)
    if following < 0:
        at = lines.end_with_comment(file, floor) or floor
        ended = file.text[:at].endswith(("\r", "\n"))
        return Splice(Region(at, at), [*[line_end] * (1 if ended else 2), *definition, line_end])
    first = next(file.tokens_before(following))
    for comment in takewhile(lambda token: token.kind is TokenKind.COMMENT, file.tokens_before(following - 1)):
        if file.line_of(file.region(comment).end) == file.line_of(file.region(first).start):
            first, following = comment, file.region(comment).start  # it is about the code after it
    if (start := lines.start_with_comments(file, following)) is None:
        return Splice(Region(following, following), [*definition, _TWO_SPACES])
    is_one_line = not writing.LINE_END.search(text_of(definition))
    is_in_a_run = is_one_line and chunk.is_definition and not lines.follows_a_blank_line(file, start)
    above = [] if is_in_a_run or lines.follows_a_blank_line(file, start) else [line_end]
    return Splice(Region(start, start), [*above, *definition, *[line_end] * (1 if is_in_a_run else 2)])


def _end_of_what_is_needed(phrase: Phrase) -> int:
    """Returns the offset after the header, the names above a phrase outside definitions, and the names that it uses."""
    file, start = phrase.file, phrase.region.start
    used = {word.key for word in phrase.words}
    names = (name for key, name in file.analysis.entries.names.items() if key in used or _start(file, name) < start)
    ends = (name.chunk.tokens[-1] if name.chunk.is_definition else name for name in names)
    return max(
        (file.region(token).end for token in (*file.analysis.layout.directives, *ends)), default=file.extent.start
    )


def _start(file: File, token: Token) -> int:
    return file.analysis.offsets[token.chunk] + token.start

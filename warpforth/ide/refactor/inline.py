"""Inlines a word: at one call, or at all the calls in its file, with its definition removed."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Constant, Local, LocalList, LoopIndex
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.navigation import Symbol, occurrences, symbol_of
from warpforth.ide.parts import Parts
from warpforth.ide.refactor import lines, writing
from warpforth.ide.refactor.comparison import line_at
from warpforth.ide.refactor.phrase import Phrase, is_word, position_in, words_of
from warpforth.ide.refactor.referents import place_of, referent_of
from warpforth.ide.refactor.rewrite import Piece, RefusedError, Rewrite, Splice, text_of
from warpforth.ide.refactor.writing import built_in_word, copied, declaration, local_list, local_name
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array, Scalar
from warpforth.text import quoted
from warpforth.words import control
from warpforth.words.block_tiles import DeclaredWord

_INDICES = {word.name.casefold() for word in control.INDICES}


class Mention(NamedTuple):
    """A call of a defined word or a hook, or the name that declares one."""

    file: File
    token: Token
    symbol: Symbol

    @property
    def is_a_call(self) -> bool:
        return self.token is not self.symbol.declaration

    @property
    def is_in_own_file(self) -> bool:
        return self.symbol.file.analysis.source is self.file.analysis.source


def mention_in(parts: Parts, region: Region) -> Mention | None:
    """Finds the word that a cursor is on, or that a selection lies within."""
    file = parts.at(region.start)
    token = file.token_at(region.start)
    if token and file.holds(token, region.end) and isinstance(file.meaning_of(token), UserWord):
        return Mention(file, token, symbol) if (symbol := symbol_of(file, token)) else None
    return None


def inline_call(parts: Parts, call: Mention) -> Rewrite:
    """Returns the edit, not yet verified, that replaces one call by the word's code. Raises `RefusedError`."""
    return Rewrite(parts.checked.source, [_Inliner(call.symbol).at(call.file, call.token)])


def inline_everywhere(parts: Parts, symbol: Symbol) -> Rewrite:
    """Returns the edit, not yet verified, that inlines every call of one of a file's words, and removes that word."""
    inliner = _Inliner(symbol)
    calls = [use for part in parts for use in occurrences(part, symbol) if use.token is not symbol.declaration]
    if not calls:
        raise RefusedError(f"nothing in this file calls {quoted(symbol.declaration.text)}")
    splices = [inliner.at(call.file, call.token) for call in calls]
    return Rewrite(parts.checked.source, _apart([*splices, _removal(symbol.file, inliner.definition)]))


def _apart(splices: Sequence[Splice]) -> Iterator[Splice]:
    """Gives a space that two splices both remove to the first."""
    done = 0
    for (start, end), pieces in sorted(splices, key=lambda splice: splice.region):
        yield Splice(Region(max(start, done), max(end, done)), pieces)
        done = max(end, done)


class _Inliner:
    """Writes one word's code for each place where it is called."""

    def __init__(self, symbol: Symbol) -> None:
        file, name = symbol.file, symbol.declaration
        if (definition := file.definitions.get(name.chunk)) is None or definition.name is not name:
            raise RefusedError(f"{quoted(name.text)} is a hook, which a caller may replace")
        unit = definition.unit
        if not definition.is_closed or unit.parse.unknown or any(each.is_error for each in definition.problems):
            raise RefusedError(f"{quoted(name.text)} has an error")
        if unit.graph.ptx:
            raise RefusedError(f"{quoted(name.text)} has inline PTX, which only a definition can hold")
        self.definition: Definition = definition
        self._file = file
        self._body = Phrase(file, unit, 0, len(unit.parse.resolved))
        start = definition.declared.comment.end if definition.declared else name.end
        self._span = Span(name.chunk, start, name.chunk.tokens[-1].start)
        self._tokens = [token for token in name.chunk.tokens[:-1] if token.start >= start]
        self._words = list(filter(is_word, self._tokens))
        self._keys_in = cache(_keys_in)

    def at(self, caller: File, call: Token) -> Splice:
        unit, region = caller.unit_of(call), caller.region(call)
        position = position_in(caller, unit, region.start) - 1 if unit else -1
        if unit is None or position < 0 or unit.parse.resolved[position].meaning != caller.meaning_of(call):
            raise RefusedError(f"the call {line_at(caller.analysis.source, region.start, names_file=False)} is wrong")
        arguments = self._arguments(caller, unit, position)
        changes = self._changes_to_locals(caller, self._keys_in(unit), arguments)
        ends_a_word = unit is not caller.analysis.main and position == len(unit.parse.resolved) - 1
        closers = [] if ends_a_word else self._replace_exits(changes)
        pieces = copied(self._file, self._span, self._words, changes, caller.line_end)
        ends_with_comment = bool(self._tokens) and self._tokens[-1].kind is TokenKind.LINE_COMMENT
        has_lines = ends_with_comment or bool(writing.LINE_END.search(text_of(pieces)))
        pieces = writing.spaced([pieces, *closers], Piece(caller.line_end) if has_lines else writing.SPACE)
        if caller.header_line_of(call):
            pieces = self._on_one_line(pieces)
        elif ends_with_comment and not closers and not lines.blank_line_at(caller, region.end):
            pieces.append(Piece(caller.line_end))
        region = region._replace(
            start=min((caller.region(each).start for each in arguments.values()), default=region.start)
        )
        return Splice(region if pieces else _with_its_space(caller, region), pieces)

    def _arguments(self, caller: File, unit: CheckedUnit, position: int) -> dict[Local, Token]:
        """Pairs the word's last inputs with the words just before a call that only push them, and can replace them."""
        first = self._body.resolved[0].meaning if self._body.resolved else None
        inputs = first.names[: len(first.names) - first.zeroed] if isinstance(first, LocalList) else []
        has_loops = self._body.loops_among(self._words) if inputs else False
        arguments, following = {}, unit.parse.resolved[position].token
        for local, earlier in zip(reversed(inputs), reversed(range(position)), strict=False):
            token, meaning = unit.parse.resolved[earlier]
            only_pushes = isinstance(meaning, (int, float, Constant, Scalar, Array, Local)) or (
                isinstance(meaning, DeclaredWord) and not meaning.inputs
            )
            is_adjacent = token.chunk is following.chunk and token.chunk.text[token.end : following.start].isspace()
            if (
                local.is_assigned
                or not is_adjacent
                or not (only_pushes or (isinstance(meaning, LoopIndex) and not has_loops))
            ):
                break
            arguments[local] = following = token
        return arguments

    def _changes_to_locals(
        self, caller: File, mentioned: set[str], arguments: dict[Local, Token]
    ) -> dict[Token, list[Piece]]:
        """Replaces inputs by their arguments, and renames each local that could hide a name from the caller."""
        file, index = self._file, index_of(self._body.unit)
        taken = mentioned | {word.key for word in self._words}
        names: dict[Local, Piece] = {}
        for local in index.locals:
            if argument := arguments.get(local):
                names[local] = Piece(argument.text, referent_of(caller, argument))
            elif (key := local.token.key) in mentioned or (key in _INDICES and "do" in mentioned):
                names[local] = local_name(file, local, writing.free_name(local.token.text, taken.__contains__))
                taken.add(names[local].text.casefold())
        changes = {
            word: [names[each]] for word, each in index.meanings.items() if isinstance(each, Local) and each in names
        }
        first = next(iter(self._body.resolved), None)
        # A comment in the list describes the word, and so stays behind.
        if first and isinstance(inputs := first.meaning, LocalList) and (arguments or inputs.comment):
            kept = [local for local in inputs.names if local not in arguments]
            entries = [declaration(local, names.get(local) or local_name(file, local)) for local in kept]
            if inputs.zeroed:
                entries.insert(-inputs.zeroed, [Piece("|")])
            changes |= {word: [] for word in words_of(file, first)} | {first.token: local_list(entries)}
        return changes

    def _replace_exits(self, changes: dict[Token, list[Piece]]) -> list[list[Piece]]:
        """Turns each `IF .. EXIT THEN` into an `IF .. ELSE`, and returns the `THEN`s that must end the code."""
        body, closers = self._body, list[list[Piece]]()
        structures, resolved = index_of(body.unit).structures, body.resolved
        for position, ((token, meaning), openers) in enumerate(body.nested(), 1):
            if meaning is not control.EXIT:
                continue
            changes[token] = []
            if position == len(resolved):
                continue
            then = resolved[position].token
            if resolved[position].meaning is not control.THEN or structures[then] != [*openers, then]:
                word = quoted(self.definition.word.name)
                raise RefusedError(f"the {body.describe(token)} of {word} would leave the caller too")
            if position + 1 < len(resolved):
                structure = place_of(self._file, openers[0])
                changes[then] = [built_in_word(control.ELSE, structure)]
                closers.insert(0, [built_in_word(control.THEN, structure)])
        return closers

    def _on_one_line(self, pieces: list[Piece]) -> list[Piece]:
        if any(token.kind is TokenKind.LINE_COMMENT for token in self._tokens):
            raise RefusedError(f"{quoted(self.definition.word.name)} has a `\\` comment, which a hook cannot hold")
        lines_of = (writing.LINE_END.split(piece.text) for piece in pieces)
        joined = (" ".join([first.rstrip(), *map(str.lstrip, rest)]) if rest else first for first, *rest in lines_of)
        return [piece._replace(text=text) for piece, text in zip(pieces, joined, strict=True)]


def _keys_in(unit: CheckedUnit) -> set[str]:
    """Returns the keys of a unit's words and locals. Any counted loop counts as a `DO`."""
    keys = {"do" if meaning in control.COUNTED else token.key for token, meaning in unit.parse.resolved}
    return keys | {local.token.key for local in index_of(unit).locals}


def _with_its_space(file: File, region: Region) -> Region:
    """Extends a region that is to be removed over the spaces after it, or over its line if it is alone there."""
    start, end = file.line_start(region.start), region.end
    if not file.text[start : region.start].strip() and (rest := lines.blank_line_at(file, end)):
        return Region(start, rest.end)
    while file.text[end : end + 1] in (" ", "\t"):
        end += 1
    return Region(region.start, end)


def _removal(file: File, definition: Definition) -> Splice:
    """Removes a definition with its comments, and a blank line that would otherwise be one too many."""
    tokens = definition.chunk.tokens
    region = file.region(tokens[0].to(tokens[-1]))
    start, end = lines.start_with_comments(file, region.start), lines.end_with_comment(file, region.end)
    if start is None or end is None:
        return Splice(_with_its_space(file, region), [])
    if lines.follows_a_blank_line(file, start) and (blank := lines.blank_line_at(file, end)):
        is_last = end == len(file.text)
        start, end = file.line_start(start - 1) if is_last and start else start, blank.end
    return Splice(Region(start, end), [])

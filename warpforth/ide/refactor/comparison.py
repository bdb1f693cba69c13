"""Compares two checked versions of one file: what each word refers to, what the header declares, and the errors."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import PurePath

from warpforth.diagnostics.source import Source
from warpforth.dtypes import DType
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import COMPILABLE_ERRORS, Problem, Replacement
from warpforth.frontend.syntax.resolved_tokens import Constant, NamedAddress, NamedValue
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.ide.file import File
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.referents import Place, Referent, place_of, referent_of
from warpforth.ide.refactor.rewrite import RefusedError, Rewrite
from warpforth.ir.block_tiles import BlockRole, Panel, Pipe
from warpforth.ir.types import Array, Scalar
from warpforth.text import quoted
from warpforth.words.block_tiles import DeclaredWord

# The checker cannot see these past another error, so mending that one may uncover them.
_HIDDEN_BY_OTHER_ERRORS = {
    *("stack-underflow", "unbalanced-branches", "unbalanced-loop", "dynamic-index", "effect-mismatch"),
    *("tile-mismatch", "record-mismatch", "unknown-array", *COMPILABLE_ERRORS),
} - {"late-redefinition"}

Words = dict[int, tuple[File, Token]]  # by offset
Repair = tuple[Problem, Replacement]  # a problem, and the fix for it


class ChangedMeaningError(RefusedError):
    """A word would refer to something else.

    It is at `offset` in the old text of `source`, and `now` is the old place of what it would refer to, if it has one.
    """

    def __init__(self, message: str, source: Source, offset: int, now: Place | None, *, is_written: bool) -> None:
        super().__init__(message)
        self.source = source
        self.offset = offset
        self.now = now
        self.is_written = is_written  # whether the edit writes the word


def file_name(path: str) -> str:
    return quoted(PurePath(path).name)


def line_at(source: Source, offset: int, *, names_file: bool) -> str:
    """Words a place for a message, as in "on line 3 of `k.forth`"."""
    return f"on line {source.position(offset)[0]}" + f" of {file_name(source.name)}" * names_file


class Comparison:
    """One file before and after an edit of it, or of its libraries. `require_same` raises `RefusedError`.

    `old_place` maps a place after the edit to the one before it, and `canonical` gives a place its file's one name.
    `repairs` are None unless the edit is a fix. A fix may give a meaning to what had none, and uncover errors.
    """

    def __init__(
        self,
        before: CheckedFile,
        after: CheckedFile,
        rewrite: Rewrite,
        *,
        old_place: Callable[[Place], Place],
        canonical: Callable[[Place], Place],
        repairs: Collection[Repair] | None,
        names_file: bool,
    ) -> None:
        self._before, self._after = Parts(before), Parts(after)
        self._rewrite = rewrite
        self._old_place, self._canonical = old_place, canonical
        self._is_a_fix, self._repairs = repairs is not None, repairs or ()
        self._names_file = names_file

    def require_same(self) -> None:
        self._compare_words()
        self._compare_errors()
        self._compare_declarations()

    def _where(self, offset: int) -> str:
        return line_at(self._before.checked.source, offset, names_file=self._names_file)

    def _compare_words(self) -> None:
        old_stamps, new_stamps = ([_stamp(part) for part in parts] for parts in (self._before, self._after))
        same = set(old_stamps) & set(new_stamps)
        old = self._words_that_may_differ(self._before, self._after, [each in same for each in old_stamps])
        new = self._words_that_may_differ(self._after, self._before, [each in same for each in new_stamps])
        for offset, piece in self._rewrite.written_words():
            self._require(piece.text, piece.means, new.pop(offset, None) or _word_at(self._after, offset), offset)
        for file, token in old.values():
            if (moved := self._rewrite.forward(file.region(token))) is None:
                continue
            found, meant = new.pop(moved, None) or _word_at(self._after, moved), referent_of(file, token)
            if not (self._is_a_fix and (meant is None or self._is_restructured(file, token))):
                self._require(token.text, meant, found, moved, itself=place_of(file, token))
        for offset, (_, token) in () if self._is_a_fix else new.items():
            if not self._rewrite.is_written(offset) and not _word_at(
                self._before, at := self._rewrite.backward(offset)
            ):
                raise RefusedError(f"{quoted(token.text)} {self._where(at)} would become code")

    def _words_that_may_differ(self, parts: Parts, others: Parts, has_same_top_level: list[bool]) -> Words:
        """Collects one version's words, less those of the units that the checker reused, which cannot differ."""
        reused = {definition for other in others for definition in other.definitions.values()}
        written = {word for edit in self._rewrite.edits for word in edit.text.casefold().split()}
        words: Words = {}
        for file, is_same in zip(parts, has_same_top_level, strict=True):
            chunks = (chunk for chunk, each in file.definitions.items() if each not in reused)
            tokens = [token for chunk in chunks for token in chunk.tokens]
            tokens += filter(None, map(file.analysis.entries.names.get, written))  # a new name may hide one of these
            if not is_same:
                tokens += (token for line in file.header_lines.values() for token in line.roles)
                tokens += (token for chunk in file.analysis.entries.code for token in chunk.tokens)
            offsets = file.analysis.offsets
            words |= {offsets[each.chunk] + each.start: (file, each) for each in tokens if each.kind is TokenKind.WORD}
        return words

    def _require(
        self,
        text: str,
        meant: Referent | None,
        found: tuple[File, Token] | None,
        offset: int,
        itself: Place | None = None,
    ) -> None:
        """Refuses unless the word found at an offset of the new text refers to what is meant, or declares itself."""
        now = referent_of(*found) if found else None
        if now and now.place:
            now = Referent(self._old_place(now.place), now.word)
        if meant and meant.place:
            meant = Referent(self._canonical(meant.place), meant.word)
        declares_itself = meant and itself and now == Referent(self._canonical(itself))
        if found and found[1].text.startswith(text) and (now == meant or declares_itself):
            return
        at = self._rewrite.backward(offset)
        fate = "would mean something else" if now else "would have no meaning"
        raise ChangedMeaningError(
            f"{quoted(text)} {self._where(at)} {fate}",
            self._before.checked.source,
            at,
            now.place if now else None,
            is_written=itself is None,
        )

    def _is_restructured(self, file: File, token: Token) -> bool:
        """Whether a word is in the code that a fix mends, and the checker had to guess where its structures end."""
        unit, definition = file.unit_of(token), file.definitions.get(token.chunk)
        if unit is None or (unit.parse.is_balanced and (definition is None or definition.is_closed)):
            return False
        return any(isinstance(fix.span, Token) and file.unit_of(fix.span) is unit for _, fix in self._repairs)

    def _compare_errors(self) -> None:
        before, after = list(self._before.checked.problems()), list(self._after.checked.problems())
        same = {id(problem) for _, problem in before} & {id(problem) for _, problem in after}
        mended = {(problem.span, problem.message) for problem, _ in self._repairs}
        known, unwanted = Counter[tuple[str, int]](), set[tuple[str, int]]()
        for part, problem in before:
            if (problem.span, problem.message) in mended:
                unwanted.add((problem.message, self._rewrite.settled(part.region(problem.span).start)))
            if id(problem) not in same:
                known[problem.code, self._rewrite.settled(part.region(problem.span).start)] += 1
        messages = {message for message, _ in unwanted}
        for part, problem in after:
            if id(problem) in same and problem.message not in messages:
                continue
            offset = self._rewrite.backward(part.region(problem.span).start)
            if (problem.message, offset) in unwanted:
                raise RefusedError(f"the problem {self._where(offset)} would remain")
            known[problem.code, offset] -= id(problem) not in same
            if problem.is_error and known[problem.code, offset] < 0 and not self._is_uncovered(part, problem):
                raise RefusedError(f"there would be an error {self._where(offset)}: {problem.message}")

    @cached_property
    def _guesses(self) -> set[int]:
        """The offsets of the words that a fix replaces by a guess."""
        return {self._before[0].region(fix.span).start for _, fix in self._repairs if fix.is_a_guess}

    def _is_uncovered(self, part: Analysis, problem: Problem) -> bool:
        """Whether an error was only hidden by the one that a fix mends. One at a guessed word refutes the guess."""
        if not any(mended.is_error for mended, _ in self._repairs):
            return False
        start = part.region(problem.span).start
        offset = self._rewrite.backward(start)
        if self._rewrite.is_written(start):
            return problem.code in _HIDDEN_BY_OTHER_ERRORS and offset not in self._guesses
        return problem.code in _HIDDEN_BY_OTHER_ERRORS or problem.code == "unknown-word"

    def _compare_declarations(self) -> None:
        if self._is_a_fix and any(part.header.problems for part in self._before):
            return  # the header did not say what was meant
        now = {
            (self._rewrite.backward(file.region(span).start), subject): value
            for file in self._after
            for span, subject, value in _declarations(file, with_code=not self._is_a_fix)
        }
        for file in self._before:
            for span, subject, value in _declarations(file, with_code=not self._is_a_fix):
                offset = self._rewrite.settled(file.region(span).start)
                if now.get((offset, subject)) != value:
                    raise RefusedError(subject.format(self._where(offset)))


def _word_at(parts: Parts, offset: int) -> tuple[File, Token] | None:
    file = parts.at(offset)
    token = file.token_at(offset)
    return (file, token) if token and token.kind is TokenKind.WORD and file.region(token).start == offset else None


def _stamp(file: File) -> tuple[object, ...]:
    """Returns what two versions share only if the checker reused a part's header and its top-level code."""
    analysis = file.analysis
    return analysis.header, analysis.main, *analysis.entries.hooks, *analysis.constants


def _declarations(file: File, *, with_code: bool) -> Iterator[tuple[Span, str, object]]:
    """Yields each value that a part declares, free of names, with its place and a message for when it changes."""
    header = file.header
    tables = {"input": header.inputs, "expect": header.expects}
    samples = {kind: {name.casefold(): each for name, each in table.items()} for kind, table in tables.items()}
    for directive in header.directives:
        if directive.key == "precision":
            yield directive.span, "the precision {} would change", header.precision
        elif (extent := header.extents.get(directive.key)) and extent.directive is directive:
            yield directive.span, "the launch {} would change", extent.is_fixed
        elif (name := directive.new_name) and header.declarations.get(name.key) is directive:
            value = _nameless(header.named_types.get(name.key) or header.scope.get(name.key))
            yield directive.span, "the declaration {} would change", value
        elif directive.key in ("input", "expect") and directive.arguments:
            key = directive.arguments[0].key
            if sample := samples[directive.key].get(key):
                yield directive.span, "the sample data {} would change", (len(sample.values), sample.pattern)
                if sample.pattern == "random":
                    seeds = key, *(leaf.path.casefold() for leaf in sample.target.leaves)
                    yield directive.span, "the name seeds `random` {}, so the sample data would change", seeds
    if not with_code:
        return
    for hook in file.analysis.entries.hooks:  # a caller's replacement must have this effect
        if summary := hook.default.word.summary:
            counts = len(summary.inputs), len(summary.outputs)
            yield hook.declaration.name, "the effect of the hook {} would change", counts
    for constant in file.analysis.constants:
        yield constant.name, "the value of the constant {} would change", _nameless(constant.binding)


def _nameless(declared: object) -> object:
    if isinstance(declared, Array):
        return _nameless(declared.dtype), declared.space, tuple(map(_nameless, declared.shape)), declared.contents
    if isinstance(declared, DType) and declared.is_record:
        return tuple((_nameless(field.dtype), field.shape) for field in declared.fields)
    if isinstance(declared, NamedAddress):
        return _nameless(declared.array), declared.offset
    if isinstance(declared, NamedValue):
        return _nameless(declared.array), declared.is_float
    if isinstance(declared, Scalar):
        return declared.dtype
    if isinstance(declared, Constant):
        return declared.text
    if isinstance(declared, DeclaredWord):
        return _nameless(declared.declared)
    if isinstance(declared, BlockRole):
        return declared._replace(name="")
    if isinstance(declared, Panel):
        return declared._replace(name="", pipe="")
    if isinstance(declared, Pipe):
        return declared.stages, *map(_nameless, (declared.sender, declared.receiver, *declared.panels))
    return "a hook" if isinstance(declared, UserWord) else declared

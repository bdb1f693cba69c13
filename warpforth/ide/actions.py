"""Quick fixes: the edits that an editor offers for the problems in a region, each verified before it is offered."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.project.workspace import Workspace
from warpforth.frontend.syntax.parser import UnknownWord, why_not_a_name
from warpforth.frontend.syntax.problems import Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ide.file import Edit, File
from warpforth.ide.hints import definitions_near, missing_stack_comment
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.includes import include_fixes
from warpforth.ide.refactor.rewrite import Piece, RefusedError, Rewrite, Splice
from warpforth.ide.refactor.verifier import verify
from warpforth.text import quoted
from warpforth.words import VOCABULARY, control

_MOST_FIXES = 100
_MOST_CHECKS = 16  # for one region; each costs about as much as an edit does
_MOST_SEARCHES = 20  # for similar names, and for libraries
_SYNTAX = {word.name.casefold() for word in (*control.WORDS, *control.DEFINING_WORDS, control.UNROLL)}
# The stack comments that were last verified, which are offered again at each move of the cursor in their definition.
_latest_comments: WeakKeyDictionary[CheckedFile, tuple[Edit, ...]] = WeakKeyDictionary()


class QuickFix(NamedTuple):
    """An edit to offer, in one part of a file, with the problem that it mends if there is one."""

    title: str
    edit: Edit
    file: File
    repair: tuple[Problem, Replacement] | None = None
    is_preferred: bool = False


def quick_fixes(workspace: Workspace, parts: Parts, region: Region) -> list[QuickFix]:
    """Returns the fixes for a region that mend their problem, and leave the meaning of all else alone."""
    found = (fix for file, share in parts.within(region) for fix in _candidates(workspace, file, share))
    candidates = list({fix.edit: fix for fix in reversed(list(islice(found, _MOST_FIXES)))}.values())[::-1]
    pending, sound = _batches(candidates), set[Edit]()
    for done in range(_MOST_CHECKS):
        if not pending:
            break
        workspace.progress(done, done + len(pending))
        if _is_sound(workspace, parts, batch := pending.pop(0)):
            sound.update(fix.edit for fix in batch)
        elif half := len(batch) // 2:
            pending += batch[:half], batch[half:]
    return [fix for fix in candidates if fix.edit in sound]


def _batches(fixes: Sequence[QuickFix]) -> list[list[QuickFix]]:
    """Groups the fixes that one check can verify together, since none of them changes what another's word refers to."""
    batches: dict[object, list[QuickFix]] = {}
    alternatives: dict[Region, int] = {}
    for fix in fixes:
        rank = alternatives[fix.edit.region] = alternatives.get(fix.edit.region, 0) + 1
        batches.setdefault((rank, fix.repair is None) if _is_independent(fix) else fix.edit, []).append(fix)
    return list(batches.values())


def _is_independent(fix: QuickFix) -> bool:
    """Whether a fix only adds a stack comment, or puts one plain word of code in the place of another."""
    if fix.repair is None:
        return True
    old, new = fix.repair[1].span, fix.edit.text.casefold()
    is_code = isinstance(old, Token) and not fix.file.header_line_of(old) and old.chunk.text[old.start] not in "(\\"
    return is_code and new.split() == [new] and new not in _SYNTAX


def _is_sound(workspace: Workspace, parts: Parts, fixes: Sequence[QuickFix]) -> bool:
    edits, repairs = tuple(fix.edit for fix in fixes), [fix.repair for fix in fixes if fix.repair]
    if not repairs and _latest_comments.get(parts.checked) == edits:
        return True
    rewrite = Rewrite(parts.checked.source, (Splice(fix.edit.region, [Piece(fix.edit.text)]) for fix in fixes))
    try:
        verify(workspace, parts.checked, [rewrite], repairs or None)
    except RefusedError:
        return False
    if not repairs:
        _latest_comments[parts.checked] = edits
    return True


def _candidates(workspace: Workspace, file: File, region: Region) -> Iterator[QuickFix]:
    def offer(problem: Problem, fixes: Sequence[Replacement]) -> Iterator[QuickFix]:
        for position, fix in enumerate(fixes):
            edit = Edit(file.region(fix.span), fix.text.replace("\n", file.line_end))
            yield QuickFix(fix.title, edit, file, (problem, fix), is_preferred=position == 0 and not fix.is_a_guess)

    searched = 0
    for problem in (each for each in file.analysis.problems if file.region(each.span).touches(region)):
        searched += isinstance(problem, UnknownWord)
        searches = searched <= _MOST_SEARCHES
        explained = file.analysis.explained(problem, searches=searches)
        libraries = include_fixes(workspace, file, problem.key) if isinstance(problem, UnknownWord) and searches else []
        fixes = (fix for fix in explained.fixes if not _leaves_the_wrong_loop(file, fix))
        yield from offer(explained, [*libraries, *fixes, *_missing_declarations(file, problem)])
    for definition in definitions_near(file, region):
        line, tokens = definition.name and file.header_line_of(definition.name), definition.chunk.tokens
        whole = line.directive.span if line else tokens[0].to(tokens[-1])
        if file.region(whole).touches(region) and (comment := missing_stack_comment(file, definition)):
            yield QuickFix(f"Insert the stack comment {quoted(comment.text.strip())}", comment, file)


def _leaves_the_wrong_loop(file: File, fix: Replacement) -> bool:
    """Whether a fix writes `LEAVE`, as for C's `break`, in a `BEGIN` loop. That would leave the `DO` loop around it."""
    unit = file.unit_of(fix.span) if fix.text == control.LEAVE.name and isinstance(fix.span, Token) else None
    loops = (
        words for words in (unit.parse.structures if unit else ()) if words[0].key in ("begin", "do", "?do", "+do")
    )
    around = [words[0] for words in loops if file.region(words[0]) < file.region(fix.span) < file.region(words[-1])]
    return bool(around) and max(around, key=file.region).key == "begin"


def _missing_declarations(file: File, problem: Problem) -> Iterator[Replacement]:
    """Offers to declare an unknown dimension. A new param goes last, so that the others keep their order."""
    header = file.header
    for key, written in header.written_types.items() if problem.code == "bad-header" else ():
        directive = header.declarations[key]
        if directive.span is not problem.span:
            continue
        first = next(whole for whole, line in file.header_lines.items() if line.directive is directive)
        last = next(whole for whole, line in reversed(file.header_lines.items()) if line.directive.key == directive.key)
        for name in written.words:
            if name not in (written.dimensions or ()) and name.key in VOCABULARY:
                continue
            if name.key in header.declarations or why_not_a_name(name.text) or re.search(r"[\s*+/]", name.text):
                continue
            if directive.key == "param":
                line, after = f"\\! param {name.text} i64", Span(last.chunk, last.end, last.end)
                yield Replacement(f"Add {quoted(line)}", after, f"\n{line}", is_a_guess=True)
            line, before = f"\\! const {name.text} 1", Span(first.chunk, first.start, first.start)
            yield Replacement(f"Add {quoted(line)}", before, f"{line}\n", is_a_guess=True)
            break  # the checker reports one at a time

"""The checks that need a whole kernel or library, and so cannot be kept with any one definition."""

import re
from collections.abc import Container, Iterator
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import PurePath

from warpforth.frontend.checks import provable_errors
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.checks.protocol.findings import ProtocolProblem
from warpforth.frontend.program import constants, data_space, includes, memory_limits, unknown_words
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.dictionary import array_words
from warpforth.frontend.program.entries import DictionaryEntries
from warpforth.frontend.summary import SHARED, Identity
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, TokenKind
from warpforth.ir.nodes import Call, Op
from warpforth.text import count, quoted
from warpforth.words import core, data

_MAX_USES_TRACED = 100
_ONLY_IN_A_KERNEL = ("param", "scratch", "assert", "grid", "block", "role", "pipe", "panel")
_NO_CODE = (data.DECIMAL, data.ALIGN)


def problems_of(analysis: Analysis, in_main: list[Problem]) -> Iterator[Problem]:
    """Yields the problems of a kernel or a library as a whole. `in_main` are those found in the top-level code."""
    yield from _main_problems(analysis, in_main)
    yield from _unclosed_definitions(analysis.entries)
    if analysis.has_all_includes and analysis.layout.chunks:  # otherwise an unknown word may be in the missing file
        unknown = unknown_words.reported(analysis.entries, analysis.main.parse.unknown, analysis.layout.chunks[0])
        yield from (each for each in unknown if not unknown_words.is_of_a_wrong_record(each, analysis.header))
    yield from _unguarded_uses(analysis)
    yield from _shadowed_words(analysis)
    yield from _late_redefinitions(analysis)
    yield from _missing_kernel(analysis)
    yield from memory_limits.problems(analysis)


def without_errors_in_dead_words(entries: DictionaryEntries, main: CheckedUnit) -> list[Problem]:
    """Returns the definitions' problems, less the provable errors in words whose every call a constant rules out."""
    if not any(map(_needs_to_run, entries.problems)):
        return entries.problems
    units = {word: body.unit for word, body in entries.bodies.items()}
    callers = (main, *units.values(), *(hook.default.unit for hook in entries.hooks))
    called = {word.identity for unit in callers for _, word, _ in unit.parse.calls}
    pending = [main, *(units.pop(word) for word in units.keys() - called)]
    while pending:
        pending += [units.pop(word) for word in pending.pop().live_callees if word in units]
    dead = {id(problem) for unit in units.values() for problem in unit.problems if _needs_to_run(problem)}
    return [problem for problem in entries.problems if id(problem) not in dead]


def _needs_to_run(problem: Problem) -> bool:
    return problem.code in provable_errors.CODES or type(problem) is ProtocolProblem


def unused_values(main: CheckedUnit) -> Problem:
    """Makes the hint that values are left on the stack at the end."""
    left = main.graph.outputs
    message = f"{count(len(left), 'value')} left on the stack at the end {'is' if len(left) == 1 else 'are'} dropped"
    return Problem("unused-values", main.parse.resolved[-1].token, message, label=f"leaves {main.diagrams.of(left)}")


def _main_problems(analysis: Analysis, found: list[Problem]) -> list[Problem]:
    """Returns the top-level code's and the constants' problems, less those that another mistake may have caused."""
    main = analysis.main
    if analysis.entries.unclosed:
        # An unclosed definition may have swallowed the top-level code that came first.
        return [problem for problem in found if problem.code not in ("stack-underflow", "bad-control-flow")]
    if not main.graph.effect_is_known or any(problem.is_fatal for problem in (*found, *analysis.problems)):
        return found  # these may be why a constant has no value
    strays = data_space.stray_allotments(analysis.constants, main.parse) if main.graph.allots else ()
    return found + list(islice(chain(constants.problems(analysis.constants, main.parse), strays), 1))


def _unguarded_uses(analysis: Analysis) -> Iterator[Problem]:
    """Reports each use of an optional param that nothing guards. For a call, it also marks the use inside."""
    # After an error in the stack, a guard may not have been given its flag.
    if not analysis.main.unguarded or not analysis.main.graph.effect_is_known or analysis.main.parse.has_placeholders:
        return

    @cache
    def first_uses(word: Identity) -> dict[str, Op | Call]:
        return {each.param: each.node for each in reversed(analysis.bodies[word].unit.unguarded)}

    for position, use in enumerate(analysis.main.unguarded):
        inner, related = use.node, []
        if position < _MAX_USES_TRACED:
            seen: set[Call] = set()  # hooks may call each other, which is an error of its own
            while isinstance(inner, Call) and inner not in seen and inner.callee.identity in analysis.bodies:
                seen.add(inner)
                inner = first_uses(inner.callee.identity).get(use.param, inner)
        if inner is not use.node:
            related.append(Label(inner.site, "it is used here"))
        yield use.problem(*related)


def _unclosed_definitions(entries: DictionaryEntries) -> list[Problem]:
    """Reports each definition that lacks its `;`."""
    problems = []
    following = dict(pairwise(entries.definitions)) if entries.unclosed else {}
    for definition in entries.unclosed:
        if definition.problems:
            continue
        colon, last = definition.chunk.tokens[0], definition.chunk.tokens[-1]
        name = quoted(definition.word.name)
        words = (token for token in definition.chunk.tokens if token.kind is TokenKind.WORD)
        if glued := next((token for token in words if token.text.endswith(";")), None):
            spaced = f"{glued.text[:-1]} ;"
            fixes = [Replacement(f"Change to {quoted(spaced)}", glued, spaced)]
            note = "`;` is a word: put a space before it"
            problem = Problem("bad-definition", glued, f"{name} has no `;`", help=note, fixes=fixes)
        elif definition.chunk in following:
            inner = following[definition.chunk].tokens[0]
            related = [Label(colon, "this has no `;` yet")]
            problem = Problem("bad-definition", inner, f"a definition starts inside {name}", related=related)
        else:
            related = [Label(last, "the code ends here")] if last is not colon else []
            problem = Problem("bad-definition", colon, f"{name} has no `;`", related=related)
        problems.append(problem)
    return problems


def _shadowed_words(analysis: Analysis) -> Iterator[Problem]:
    """Warns of a use that is written exactly like one of the file's words, but means a header name in another case.

    In a library, any word that the header hides gets a warning, since its uses are in other files.
    """
    header, entries = analysis.header, analysis.entries
    words = {key: entries.names[key] for key in header.declarations.keys() & header.scope.keys() & entries.names.keys()}
    note = "names ignore case, and the header's come first: give one of them another name"
    if not header.kernel and analysis.origin != SHARED:
        for key, name in sorted(words.items()):
            declared = header.declarations[key].arguments[0]
            message = f"the header's {quoted(declared.text)} hides {quoted(name.text)}, so no includer gets this word"
            yield Problem("shadowed-name", name, message, related=[Label(declared, "declared here")], help=note)
        return
    for token, meaning in (item for unit in analysis.units for item in unit.parse.resolved) if words else ():
        if (word := words.get(token.key)) and token.text == word.text and meaning == entries.scope[token.key]:
            del words[token.key]
            if word.text != (declared := header.declarations[token.key].arguments[0]).text:
                message = f"this is the header's {quoted(declared.text)}, not the word {quoted(word.text)}"
                yield Problem("shadowed-name", token, message, related=[Label(word, "defined here")], help=note)


def _late_redefinitions(analysis: Analysis) -> Iterator[Problem]:
    """Reports top-level code that uses a name above its redefinition.

    Here the code would get the new meaning, since it sees all of the file's words. In another Forth it would get the
    old one.
    """
    entries, main = analysis.entries, analysis.main.parse
    own = [each.exports for each in analysis.libraries if not includes.is_standard(each.origin)]
    used = entries.redefined & main.found.keys()
    tables: list[Container[str]] = [core.KEYS, array_words(analysis.header), *own] if used else []
    words = {key: entries.names[key] for key in used if any(key in table for table in tables)}
    for token, meaning in main.resolved if words else ():
        if (word := words.get(token.key)) and meaning == entries.scope[token.key]:
            del words[token.key]
            if analysis.region(token).start < analysis.region(word).start:
                message = f"{quoted(token.text)} is used above the definition that gives it a new meaning"
                note = "move the definition above this code, or give it another name"
                yield Problem(
                    "late-redefinition", token, message, related=[Label(word, "defined again here")], help=note
                )


def _missing_kernel(analysis: Analysis) -> Iterator[Problem]:
    """Reports a file that has code or a kernel's directives, but no `kernel` line above them."""
    header = analysis.header
    if header.kernel:
        return
    defined = analysis.constants
    declaring = {token for constant in defined for token in constant.tokens}
    code = [] if any(each.problem for each in defined) else analysis.main.parse.resolved
    directives = (each.span for each in header.directives if each.key in _ONLY_IN_A_KERNEL)
    first = next(directives, None) or next(
        (token for token, meaning in code if token not in declaring and meaning not in _NO_CODE), None
    )
    if first is None or any(problem.span is first for problem in header.problems):
        return
    if analysis.origin == SHARED:
        note = "move it below a `kernel` line, or into a definition"
        if not header.problems:
            yield Problem("bad-header", first, "this code is above the first kernel, so nothing runs it", help=note)
        return
    stem = PurePath(analysis.source.name).stem
    line = "\\! kernel " + (stem if re.fullmatch(r"[A-Za-z][\w-]*", stem, re.ASCII) else "main")
    fixes = [Replacement(f"Add `{line}`", Span(analysis.layout.chunks[0], 0, 0), f"{line}\n")]
    yield Problem("bad-header", first, "the file has no `kernel` line", help=f"start it with `{line}`", fixes=fixes)

"""The diagnostics that no one definition can give, because they depend on the rest of the file."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePath

from warpforth.frontend.checks import provable_errors
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.program import constants, includes, memory_limits
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.dictionary import DictionaryEntries
from warpforth.frontend.program.unknown_words import unknown_word
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.text import count, quoted

_MAX_SEARCHES_FOR_NAMES = 50
_MAX_NAMES_SEARCHED = 2000
_ONLY_IN_A_KERNEL = ("param", "hook", "assert", "grid", "block")


def problems_of(analysis: Analysis, in_main: list[Problem]) -> Iterator[Problem]:
    """`in_main` are what checking the top-level code found."""
    yield from _main_problems(analysis, in_main)
    yield from _unclosed(analysis.definitions)
    if analysis.has_all_includes:  # otherwise any of them may be the missing file's
        yield from _unknown_words(analysis)
    yield from _hidden_words(analysis)
    yield from _late_redefinitions(analysis)
    yield from _missing_kernel(analysis)
    yield from memory_limits.excesses(analysis)


def without_errors_in_dead_words(entries: DictionaryEntries, main: CheckedUnit) -> list[Problem]:
    """The definitions' problems, less the proofs in words that are called only where a constant rules that out."""
    if not any(problem.code in provable_errors.CODES for problem in entries.problems):
        return entries.problems
    units = {each.word.identity: each.unit for each in (*entries.definitions, *(hook.active for hook in entries.hooks))}
    callers = (main, *units.values(), *(hook.default.unit for hook in entries.hooks))
    called = {word.identity for unit in callers for _, word, _ in unit.parse.calls}
    pending = [main, *(units.pop(word) for word in units.keys() - called)]
    while pending:
        pending += [units.pop(word) for word in pending.pop().live_callees if word in units]
    dead = {
        id(problem) for unit in units.values() for problem in unit.problems if problem.code in provable_errors.CODES
    }
    return [problem for problem in entries.problems if id(problem) not in dead]


def unused_values(main: CheckedUnit) -> Problem:
    left = main.graph.outputs
    message = f"{count(len(left), 'value')} left on the stack at the end {'is' if len(left) == 1 else 'are'} dropped"
    return Problem("unused-values", main.parse.resolved[-1].token, message, f"leaves {main.diagrams.of(left)}")


def _main_problems(analysis: Analysis, found: list[Problem]) -> list[Problem]:
    main = analysis.main
    if not all(definition.is_closed for definition in analysis.definitions):
        # An unclosed definition may have swallowed the top-level code that came first.
        return [problem for problem in found if problem.code not in ("stack-underflow", "bad-control-flow")]
    if not main.graph.effect_is_known or any(problem.is_fatal for problem in (*found, *analysis.problems)):
        return found  # which may be why a constant has no value
    return found + list(islice(constants.problems(analysis.entries.constants, main.parse), 1))


def _unclosed(definitions: Sequence[Definition]) -> list[Problem]:
    problems = []
    for position, definition in enumerate(definitions):
        if definition.is_closed or definition.problems:
            continue
        colon, last = definition.chunk.tokens[0], definition.chunk.tokens[-1]
        name = quoted(definition.word.name)
        words = (token for token in definition.chunk.tokens if token.kind is TokenKind.WORD)
        if glued := next((token for token in words if token.text.endswith(";")), None):
            spaced = f"{glued.text[:-1]} ;"
            fixes = [Replacement(f"Change to {quoted(spaced)}", glued, spaced)]
            note = "`;` is a word: put a space before it"
            problem = Problem("bad-definition", glued, f"{name} has no `;`", help=note, fixes=fixes)
        elif position + 1 < len(definitions):
            inner = definitions[position + 1].chunk.tokens[0]
            related = [Label(colon, "this has no `;` yet")]
            problem = Problem("bad-definition", inner, f"a definition starts inside {name}", "", related)
        else:
            related = [Label(last, "the file ends here")] if last is not colon else []
            problem = Problem("bad-definition", colon, f"{name} has no `;`", "", related)
        problems.append(problem)
    return problems


def _unknown_words(analysis: Analysis) -> Iterator[Problem]:
    entries = analysis.entries
    definitions = (*(each for hook in entries.hooks for each in hook.definitions), *entries.definitions)
    units = [(each.unit, each.is_closed) for each in definitions if each.unit.parse.unknown] + [(analysis.main, True)]
    excuses = {token: keys for unit, _ in units for token, keys in unit.parse.intended_names.items()}
    excused, searches, lacking = set[str]().union(*excuses.values()), 0, set[str]()
    for unit, is_closed in units:
        for token, local_names in unit.parse.unknown:
            if token.key in excused and token not in excuses:
                continue
            if not is_closed and (token.text.endswith(";") or token.key in entries.names):
                continue
            if token.key not in entries.names and (library := includes.standard_words().get(token.key)):
                yield from [] if library in lacking else [_lacks_include(analysis, token, library)]
                lacking.add(library)
                continue
            searches += 1
            in_sight = None
            if searches <= _MAX_SEARCHES_FOR_NAMES:
                latest = islice(reversed(entries.scope.items()), _MAX_NAMES_SEARCHED)
                in_sight = [*(getattr(each, "name", key) for key, each in latest), *local_names]
            yield unknown_word(token, in_sight, entries.names, analysis.header)


def _lacks_include(analysis: Analysis, token: Token, library: str) -> Problem:
    first, line = analysis.layout.chunks[0], f"\\! include {library}"
    directives = [each for each in first.directives if each.text[2:].split()[:1] in (["kernel"], ["include"])]
    where = directives[-1].end if directives else 0
    fix = Replacement(f"Add `{line}`", Span(first, where, where), f"\n{line}" if directives else f"{line}\n")
    note = f"it is in the standard library: add `{line}` to the header"
    return Problem("unknown-word", token, f"unknown word {quoted(token.text)}", help=note, fixes=[fix])


def _hidden_words(analysis: Analysis) -> Iterator[Problem]:
    """Uses that are spelt exactly like one of the file's words, but mean a header name in another case."""
    header, entries = analysis.header, analysis.entries
    words = {key: entries.names[key] for key in header.declarations.keys() & header.scope.keys() & entries.names.keys()}
    for token, meaning in (item for unit in analysis.units for item in unit.parse.resolved) if words else ():
        if (word := words.get(token.key)) and token.text == word.text and meaning == entries.scope[token.key]:
            del words[token.key]
            if word.text != (declared := header.declarations[token.key].arguments[0]).text:
                message = f"this is the header's {quoted(declared.text)}, not the word {quoted(word.text)}"
                note = "names ignore case, and the header's come first: give one of them another name"
                yield Problem("shadowed-name", token, message, "", [Label(word, "defined here")], note)


def _late_redefinitions(analysis: Analysis) -> Iterator[Problem]:
    """Top-level code sees all of the file's words, but above one that hides another word, Forth would mean that."""
    entries, main = analysis.entries, analysis.main.parse
    words = {key: entries.names[key] for key in entries.hiding & main.found.keys()}
    for token, meaning in main.resolved if words else ():
        if (word := words.get(token.key)) and meaning == entries.scope[token.key]:
            del words[token.key]
            if analysis.region(token).start < analysis.region(word).start:
                message = f"{quoted(token.text)} is used above the definition that gives it a new meaning"
                note = "move the definition above this code, or give it another name"
                yield Problem("late-redefinition", token, message, "", [Label(word, "defined again here")], note)


def _missing_kernel(analysis: Analysis) -> Iterator[Problem]:
    header = analysis.header
    if header.kernel:
        return
    defined = analysis.entries.constants
    declaring = {token for constant in defined for token in constant.tokens}
    code = [] if any(each.problem for each in defined) else analysis.main.parse.resolved
    directives = (each.span for each in header.directives if each.key in _ONLY_IN_A_KERNEL)
    first = next(directives, None) or next((token for token, _ in code if token not in declaring), None)
    if first is None or any(problem.span is first for problem in header.problems):
        return
    stem = PurePath(analysis.source.name).stem
    line = "\\! kernel " + (stem if re.fullmatch(r"[A-Za-z][\w-]*", stem, re.ASCII) else "main")
    fixes = [Replacement(f"Add `{line}`", Span(analysis.layout.chunks[0], 0, 0), f"{line}\n")]
    yield Problem("bad-header", first, "the file has no `kernel` line", help=f"start it with `{line}`", fixes=fixes)

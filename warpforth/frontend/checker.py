"""Checks a text, reusing whatever an edit has not touched."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

from warpforth import limits
from warpforth.frontend import expansion
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.definitions import Definition, check_definition
from warpforth.frontend.header import Header, read_header
from warpforth.frontend.lexer import Chunk, Layout, Span, Token, TokenKind
from warpforth.frontend.parser import parse
from warpforth.frontend.problems import Label, Problem, Replacement, count
from warpforth.frontend.source import Source, quoted
from warpforth.frontend.steps import Binding
from warpforth.frontend.summary import UserWord
from warpforth.frontend.unit import Unit, check_code
from warpforth.frontend.unknown import unknown_word
from warpforth.frontend.walker import walk_top_level

_MOST_SEARCHES_FOR_NAMES = 50


def analyse(text: str, name: str = "<source>") -> Analysis:
    return Checker(name).check(text)


class Checker:
    """Give it each version of one file in turn. The result is always that of checking from scratch."""

    def __init__(self, name: str = "<source>") -> None:
        self.name = name
        self._layout = Layout()
        self._header: tuple[object, Header] | None = None
        self._definitions: dict[Chunk, Definition] = {}
        self._main: tuple[object, Unit] | None = None

    def check(self, text: str) -> Analysis:
        text = text.removeprefix("\ufeff")
        is_too_long = len(text) > limits.SOURCE_CHARACTERS
        layout = self._layout = self._layout.edited("" if is_too_long else text)
        header = self._read_header(layout.chunks)
        scope = dict(header.scope)
        definitions, names, problems = self._check_definitions(layout.chunks, scope)
        main = self._check_main(layout.chunks, scope, definitions)
        size = expansion.measure(definitions, main.parse)
        problems += header.problems + _main_problems(main, definitions)
        problems += _unclosed(definitions) + list(_unknown_words(definitions, main, header, names))
        problems += _hidden_words(definitions, main, header, names)
        problems += filter(None, [expansion.excess(size), _missing_kernel(header, main, layout, self.name)])
        if is_too_long:
            message = f"the file has {len(text):,} characters, and the most is {limits.SOURCE_CHARACTERS:,}"
            problems.append(Problem("limit-exceeded", Span(Chunk(), 0, 1), message))
        analysis = Analysis(Source(text, self.name), layout, header, definitions, main, size.nesting, problems)
        if main.trace.outputs and not analysis.has_errors:
            problems.append(_unused_values(main))
        return analysis

    def _read_header(self, chunks: Sequence[Chunk]) -> Header:
        tokens = (token for chunk in chunks if chunk.needs_checking for token in chunk.tokens)
        first_code = next((token for token in tokens if token.kind is TokenKind.WORD), None)
        lines = [line for chunk in chunks for line in chunk.directives]
        # A definition is code, so whatever precedes the code is in the first chunk.
        timely = [
            line
            for line in lines
            if line.chunk is chunks[0]
            and not (first_code and first_code.chunk is line.chunk and first_code.start < line.start)
        ]
        late = lines[len(timely) :]
        key = (lines, first_code if late else None)
        if self._header is None or self._header[0] != key:
            self._header = key, read_header(timely, late, first_code)
        return self._header[1]

    def _check_definitions(
        self, chunks: Sequence[Chunk], scope: dict[str, Binding]
    ) -> tuple[list[Definition], dict[str, Token], list[Problem]]:
        """Adds each word to `scope`, below the header's names."""
        previous, self._definitions = self._definitions, {}
        names: dict[str, Token] = {}
        problems: list[Problem] = []
        for chunk in chunks:
            if not chunk.is_definition:
                continue
            definition = previous.get(chunk)
            if definition is None or not definition.unit.parse.holds_in(scope):
                definition = check_definition(chunk, scope)
            self._definitions[chunk] = definition
            problems += definition.problems
            if (name := definition.name) is None:
                continue
            if (first := names.setdefault(name.key, name)) is name:
                scope.setdefault(name.key, definition.word)
                continue
            note = "" if first.text == name.text else "names ignore case"
            message = f"{quoted(name.text)} is defined twice"
            problems.append(Problem("bad-definition", name, message, "", [Label(first, "first here")], note))
            if isinstance(scope[name.key], UserWord):
                scope[name.key] = UserWord(name.text, None)
        return list(self._definitions.values()), names, problems

    def _check_main(
        self, chunks: Sequence[Chunk], scope: Mapping[str, Binding], definitions: Sequence[Definition]
    ) -> Unit:
        parts = [chunk for chunk in chunks if chunk.needs_checking and not chunk.is_definition]
        unclosed = sum(not definition.is_closed for definition in definitions)
        key = (parts, unclosed)
        if self._main is None or self._main[0] != key or not self._main[1].parse.holds_in(scope):
            tokens: list[Token] = []
            for part in parts:
                ends = [n for n, token in enumerate(part.tokens) if token.text == ";"][:unclosed]
                unclosed -= len(ends)
                # What precedes such a `;` is the rest of a definition that another one interrupted.
                tokens += part.tokens[ends[-1] + 1 :] if ends else part.tokens
            parsed = parse(tokens, scope)
            self._main = key, check_code(parsed, walk_top_level(parsed.steps))
        return self._main[1]


def _main_problems(main: Unit, definitions: Sequence[Definition]) -> list[Problem]:
    if all(definition.is_closed for definition in definitions):
        return main.problems
    # An unclosed definition may have swallowed the top-level code that came first.
    return [problem for problem in main.problems if problem.code not in ("stack-underflow", "bad-control-flow")]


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


def _unknown_words(
    definitions: Sequence[Definition], main: Unit, header: Header, names: Mapping[str, Token]
) -> Iterator[Problem]:
    units = [(each.unit, each.is_closed) for each in definitions if each.unit.parse.unknown] + [(main, True)]
    excuses = {token: keys for unit, _ in units for token, keys in unit.parse.excuses.items()}
    excused, searches = set[str]().union(*excuses.values()), 0
    for unit, is_closed in units:
        for token, local_names in unit.parse.unknown:
            if token.key in excused and token not in excuses:
                continue
            if not is_closed and (token.text.endswith(";") or token.key in names):
                continue
            searches += 1
            in_sight = None
            if searches <= _MOST_SEARCHES_FOR_NAMES:
                declared = (directive.arguments[0] for directive in header.declarations.values())
                in_sight = [*(name.text for name in (*names.values(), *declared)), *local_names]
            yield unknown_word(token, in_sight, names)


def _hidden_words(
    definitions: Sequence[Definition], main: Unit, header: Header, names: Mapping[str, Token]
) -> Iterator[Problem]:
    """Uses that are spelt exactly like one of the file's words, but mean a header name in another case."""
    for key in header.declarations.keys() & names.keys():
        word, declared = names[key], header.declarations[key].arguments[0]
        steps = (step for unit in (*(each.unit for each in definitions), main) for step in unit.parse.steps)
        uses = (token for token, meaning in steps if token.text == word.text and meaning == header.scope[key])
        if word.text != declared.text and (use := next(uses, None)):
            message = f"this is the header's {quoted(declared.text)}, not the word {quoted(word.text)}"
            note = "names ignore case, and the header's come first: give one of them another name"
            yield Problem("shadowed-name", use, message, "", [Label(word, "defined here")], note)


def _missing_kernel(header: Header, main: Unit, layout: Layout, file: str) -> Problem | None:
    if header.kernel or not (main.parse.steps or header.params):
        return None
    first = next(iter(header.declarations.values())).span if header.declarations else main.parse.steps[0].token
    if any(problem.span is first for problem in header.problems):
        return None
    stem = PurePath(file).stem
    line = "\\! kernel " + (stem if re.fullmatch(r"[A-Za-z][\w-]*", stem, re.ASCII) else "main")
    fixes = [Replacement(f"Add `{line}`", Span(layout.chunks[0], 0, 0), f"{line}\n")]
    return Problem("bad-header", first, "the file has no `kernel` line", help=f"start it with `{line}`", fixes=fixes)


def _unused_values(main: Unit) -> Problem:
    left = main.trace.outputs
    message = f"{count(len(left), 'value')} left on the stack at the end {'is' if len(left) == 1 else 'are'} dropped"
    return Problem("unused-values", main.parse.steps[-1].token, message, f"leaves {main.pictures.of(left)}")

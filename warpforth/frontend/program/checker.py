"""The front end's entry points: check a text once, or check each version of it incrementally."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence

from warpforth import limits
from warpforth.diagnostics.source import Source
from warpforth.frontend.checks.checked_unit import CheckedUnit, check_unit
from warpforth.frontend.header import overrides
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.reader import FileContext, HeaderLines, header_lines, read_header
from warpforth.frontend.program import file_checks, includes, size_limits
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import CheckSettings
from warpforth.frontend.program.dictionary import DictionaryChecker, DictionaryEntries
from warpforth.frontend.program.includes import Reader
from warpforth.frontend.program.libraries import Libraries
from warpforth.frontend.syntax.lexer import ChunkLayout, TooManyWordsError
from warpforth.frontend.syntax.parser import parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Span, Token
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.garbage_collection import paused_collector
from warpforth.ir.evaluate import OutOfStepsError
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.types import Precision

_SHOWN_OF_AN_UNREAD_FILE = 1000  # characters


def analyse(
    text: str, name: str = "<source>", defines: Mapping[str, str] | None = None, read: Reader = includes.read_from_disk
) -> Analysis:
    """Checks a text once. `defines` and `read` are as for `Checker`."""
    return Checker(name, defines, read).check(text)


def overridable_in(text: str) -> set[str]:
    """Returns the casefolded names that a caller may override in a text. It reads only the header."""
    layout, _ = _lay_out(ChunkLayout(), text)
    return overrides.overridable_keys(read_header(header_lines(layout.chunks), FileContext({})))


class Checker:
    """Checks successive versions of one file, reusing whatever an edit has not touched.

    The result is always that of checking from scratch. `defines` override constants, types and hooks. `read` gives the
    text of an included file.
    """

    def __init__(
        self, name: str = "<source>", defines: Mapping[str, str] | None = None, read: Reader = includes.read_from_disk
    ) -> None:
        self._libraries = Libraries(read, _new_library_checker)
        self._defines = defines or {}
        self._file = _FileChecker(name, FileContext(self._defines), self._libraries)

    def check(self, text: str) -> Analysis:
        self._libraries.begin_check()
        with paused_collector(), default_float_mode():
            analysis = self._file.check(text)
        analysis.defines, analysis.included_files = self._defines, self._libraries.sources
        return analysis


def _new_library_checker(name: str, precision: Precision, libraries: Libraries) -> Callable[[str], Analysis]:
    return _FileChecker(name, FileContext({}, name, precision), libraries).check


class _FileChecker:
    """Checks one file, which is the kernel or one of its libraries, and keeps the results for reuse."""

    def __init__(self, name: str, context: FileContext, libraries: Libraries) -> None:
        self._name = name
        self._context = context
        self._libraries = libraries
        self._layout = ChunkLayout()
        self._header: tuple[HeaderLines, Header] | None = None
        self._dictionary = DictionaryChecker(CheckSettings(Precision()))
        self._main: tuple[object, CheckedUnit] | None = None
        self._last: tuple[object, Analysis] | None = None

    def check(self, text: str) -> Analysis:
        text = text.removeprefix("\ufeff")
        self._layout, refusal = _lay_out(self._layout, text)
        header = self._read_header(self._layout.chunks)
        steps = self._libraries.costs.evaluation
        steps.add(header.steps.spent)
        if steps.is_exhausted and header.steps.spent and not header.steps.is_exhausted:
            message = f"this header {OutOfStepsError()}"
            refusal = header.directives[0].error(message, help="", code="limit-exceeded").problem
        direct, problems, is_complete = self._libraries.include_all(self._name, header)
        if refusal:
            text = text if self._layout.chunks else text[:_SHOWN_OF_AN_UNREAD_FILE]
            problems.append(refusal)
        key = (text, direct, problems, [meter.spent for meter in self._libraries.costs])
        if self._last is None or self._last[0] != key:
            self._last = key, self._analyse(Source(text, self._name), header, direct, is_complete, problems)
        self._libraries.costs = self._last[1].entries.costs.copy()
        return self._last[1]

    def _analyse(
        self, source: Source, header: Header, direct: list[Analysis], is_complete: bool, problems: list[Problem]
    ) -> Analysis:
        layout, libraries = self._layout, _by_priority(direct)
        settings = CheckSettings(header.precision, header.only_block, self._context.library)
        if self._dictionary.settings != settings:
            self._dictionary, self._main = DictionaryChecker(settings), None
        bodies = ChainMap(*(library.bodies for library in libraries))
        entries = self._dictionary.read(
            layout.chunks, header, self._included_names(libraries), bodies, self._libraries.costs
        )
        main = self._check_main(layout.chunks, entries)
        main_problems = entries.costs.problems_of(main, main.problems)
        words = [*entries.definitions, *(hook.active for hook in entries.hooks)]
        sizes = size_limits.InlinedSizes(words, {library.source.name: library.sizes for library in libraries})
        size = sizes.measure(main)
        # A library has no dead words, since its includer may call any of them.
        in_words = file_checks.without_errors_in_dead_words(entries, main) if header.kernel else entries.problems
        problems = [*problems, *in_words, *header.problems, *filter(None, [size_limits.size_problem(size)])]
        depth = max((each.include_depth + 1 for each in direct if not includes.is_standard(each.source)), default=0)
        analysis = Analysis(
            source=source,
            layout=layout,
            header=header,
            entries=entries,
            main=main,
            libraries=libraries,
            has_all_includes=is_complete,
            sizes=sizes,
            nesting=size.nesting,
            problems=problems,
            include_depth=depth,
        )
        problems += list(file_checks.problems_of(analysis, main_problems))
        if main.graph.outputs and not analysis.has_errors:
            problems.append(file_checks.unused_values(main))
        return analysis

    def _included_names(self, libraries: list[Analysis]) -> dict[str, Binding]:
        """Returns the names that the file gets from its libraries.

        A library keeps only those that it mentions, since many libraries may include one large one.
        """
        if not self._context.library or not libraries:
            return {key: binding for library in libraries for key, binding in library.exports.items()}
        mentioned = dict.fromkeys(token.key for chunk in self._layout.chunks for token in chunk.tokens).keys()
        return {
            key: library.exports[key] for library in libraries for key in sorted(mentioned & library.exports.keys())
        }

    def _read_header(self, chunks: Sequence[Chunk]) -> Header:
        lines = header_lines(chunks)
        if self._header is None or self._header[0] != lines:
            self._header = lines, read_header(lines, self._context)
        return self._header[1]

    def _check_main(self, chunks: Sequence[Chunk], entries: DictionaryEntries) -> CheckedUnit:
        """Checks the top-level code, unless the last result still holds."""
        scope, max_cost = entries.scope, 0 if entries.costs.checking.is_exhausted else limits.STACK_CELLS
        parts = [chunk for chunk in chunks if chunk.needs_checking and not chunk.is_definition]
        unclosed = sum(not definition.is_closed for definition in entries.definitions)
        key = (parts, unclosed, max_cost)
        if self._main is None or self._main[0] != key or not self._main[1].parse.is_valid_in(scope):
            tokens: list[Token] = []
            for part in parts:
                ends = [n for n, token in enumerate(part.tokens) if token.text == ";"][:unclosed]
                unclosed -= len(ends)
                # What precedes such a `;` is the rest of a definition that another one interrupted.
                tokens += part.tokens[ends[-1] + 1 :] if ends else part.tokens
            parsed, settings = parse(tokens, scope), self._dictionary.settings
            # Code that is too large is refused without the cost of checking it.
            resolved = parsed.resolved if len(parsed.resolved) <= limits.EXPANSION else []
            graph = walk_top_level(resolved, settings.precision, max_cost)
            if too_large := size_limits.own_size_problem(graph.body):
                graph = walk_top_level([], settings.precision)
                parsed.problems.append(too_large)
            self._main = key, check_unit(parsed, graph, settings.block)
        return self._main[1]


def _lay_out(previous: ChunkLayout, text: str) -> tuple[ChunkLayout, Problem | None]:
    """Splits a text into chunks. A text that cannot be read gives an empty layout, and a problem that says why."""

    def refused(code: str, message: str, help: str = "") -> tuple[ChunkLayout, Problem]:
        return ChunkLayout(), Problem(code, Span(Chunk(), 0, 1), message, help=help)

    if "\0" in text[:2]:  # the high bytes of a first character in ASCII, or of UTF-32's byte-order mark
        guess = "it may be UTF-32, or UTF-16 with no byte-order mark: save it as UTF-8"
        return refused("unknown-word", "the file is not in an encoding that WarpForth reads", guess)
    if len(text) > limits.SOURCE_CHARACTERS:
        message = f"the file has {len(text):,} characters, and the most is {limits.SOURCE_CHARACTERS:,}"
        return refused("limit-exceeded", message)
    try:
        layout = previous.edited(text)
    except TooManyWordsError:
        return refused("limit-exceeded", f"the file has more than {limits.SOURCE_WORDS:,} words")
    chunks = layout.chunks
    if len(chunks) > limits.DEFINITIONS and sum(chunk.is_definition for chunk in chunks) > limits.DEFINITIONS:
        return refused("limit-exceeded", f"the file has more than {limits.DEFINITIONS:,} definitions")
    return layout, None


def _by_priority(direct: Sequence[Analysis]) -> list[Analysis]:
    """Lists all the libraries, direct or not, so that a later one's names hide an earlier one's.

    The user's files hide the standard library, so that adding to it breaks nothing. Otherwise a direct include hides an
    indirect one, and a later include an earlier one.
    """
    every = [*(indirect for library in direct for indirect in library.libraries), *direct]
    last_of_each = list(dict.fromkeys(reversed(every)))[::-1]
    return sorted(last_of_each, key=lambda library: not includes.is_standard(library.source))

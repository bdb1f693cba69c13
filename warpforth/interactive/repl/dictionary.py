"""The names that a session has defined and included. A word keeps the meanings that it was defined with."""

import functools
import itertools
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from warpforth.debugger.phrases.checking import Surroundings
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Source
from warpforth.errors import CompileError
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis, name_tables
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.program.checker import LibraryCache, check_file
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.definitions import CheckSettings, Definition, check_definition
from warpforth.frontend.program.dictionary import DictionaryChecker, array_words
from warpforth.frontend.program.includes import Reader
from warpforth.frontend.summary import SHARED, Identity, UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Meaning
from warpforth.frontend.syntax.tokens import Chunk, Span, Token
from warpforth.interactive.repl import output
from warpforth.ir.types import Precision
from warpforth.text import quoted
from warpforth.words import VOCABULARY

_PRECISION_LINE = re.compile(r"^[ \t]*\\![ \t]*precision\b[^\r\n]*", re.IGNORECASE | re.MULTILINE)
_serial = itertools.count(1).__next__


class Dictionary:
    """Every table is a `ChainMap`, so that a line's changes can lie in a layer of their own until it has succeeded.

    Each method that adds names raises `CompileError`.
    """

    def __init__(self, precision: Precision, read: Reader) -> None:
        self.precision, self._read = precision, read
        own: dict[str, Any] = {word.name.casefold(): word for word in output.WORDS}
        self.scope: ChainMap[str, Binding] = ChainMap(own)
        self.bodies: ChainMap[Identity, Definition] = ChainMap()
        self.places: ChainMap[Chunk, tuple[Source, int]] = ChainMap()
        self._libraries: ChainMap[str, Analysis] = ChainMap()  # by their origins
        self._history: ChainMap[int, Callable[[Dictionary], object]] = ChainMap()  # to repeat at another precision
        self._allotting: set[Identity] = set()
        self._cache: LibraryCache = {}
        self._version = 1  # of the libraries
        self._declarations: tuple[str, ...] = ("\\! kernel repl", f"\\! precision {precision}")
        self._header = check_file("\n".join(self._declarations)).programs[0]

    def at_precision(self, precision: Precision) -> "Dictionary":
        """A dictionary with all the same words, checked again."""
        other = Dictionary(precision, self._read)
        other.places = self.places
        for change in self._history.values():
            change(other)
        return other

    def precision_of(self, line: Token) -> Precision:
        """What a `precision` directive names."""
        others = [each for each in self._declarations if not _PRECISION_LINE.match(each)]
        return self._check_directive(line, line.text, self._read, others).header.precision

    def surroundings(self, source: Source) -> Surroundings:
        tables: list[Any] = self.scope.maps
        return Surroundings.of(self._header, source, tables, self.bodies, self.places)

    def error(self, problem: Problem) -> CompileError:
        return CompileError(self._diagnose(problem.span.chunk, [problem]))

    def _diagnose(self, chunk: Chunk, problems: Iterable[Problem]) -> list[Diagnostic]:
        return self.surroundings(self.places[chunk][0]).diagnose(problems)

    def allots(self, meaning: Meaning | None) -> bool:
        """Whether a word adds to the latest data when it runs."""
        if isinstance(meaning, UserWord):
            return meaning.identity in self._allotting
        return any(meaning is word for word in output.ALLOTTING.values())

    def bind(self, name: str, binding: Binding) -> None:
        self.scope[name.casefold()] = binding
        self._history[_serial()] = lambda other: other.bind(name, binding)

    def define(self, chunk: Chunk) -> tuple[Definition, list[Diagnostic]]:
        """Adds the definition that a chunk holds, and returns it with its warnings."""
        self.include_standard_words(chunk.tokens[2:])
        # An origin of its own keeps it apart from any other word of its name.
        definition = check_definition(chunk, self.scope, CheckSettings(self.precision, origin=str(_serial())))
        problems = [*definition.problems, *definition.unit.parse.unknown]
        if not definition.is_closed and not definition.problems:
            problems = [Problem("bad-definition", chunk.tokens[0], f"{quoted(definition.word.name)} has no `;`")]
        diagnostics = self._diagnose(chunk, problems)
        if any(each.is_error for each in problems):
            raise CompileError(diagnostics)
        word = self.scope[definition.word.name.casefold()] = definition.word
        self.bodies[word.identity] = definition
        if any(self.allots(meaning) for _, meaning in definition.unit.parse.resolved):
            self._allotting.add(word.identity)
        self._history[_serial()] = lambda other: other.define(chunk)
        return definition, diagnostics

    def include_standard_words(self, tokens: Sequence[Token]) -> None:
        """Includes each standard library that has a word which would otherwise be unknown."""
        for token in tokens:
            is_known = token.key in VOCABULARY or token.key in self.scope
            if not is_known and (library := includes.standard_words().get(token.key)):
                self.include(token, library)

    def declare(self, line: Token) -> None:
        """Adds the name that a directive declares."""
        known = self._header.header.scope | array_words(self._header.header)
        self._header = self._check_directive(line, line.text, self._read)
        self._declarations += (line.text,)
        header = self._header.header
        self.scope.update({key: each for key, each in (header.scope | array_words(header)).items() if key not in known})
        self._history[_serial()] = lambda other: other.declare(line)

    def include(self, place: Span, arguments: str, read: Reader | None = None) -> None:
        """Adds a library's words. `arguments` are those of an `include` directive, and errors are shown at `place`."""
        read = read or functools.cache(self._read)
        analysis = self._with_own_origins(
            lambda read: [self._check_directive(place, f"\\! include {arguments}", read)], read
        )[0]
        self.bodies.update(analysis.bodies)  # the code for the library's hooks
        self.places.update(dict.fromkeys(analysis.offsets, (analysis.source, 0)))
        self._add_names(analysis.libraries)
        self._history[_serial()] = lambda other: other.include(place, arguments, read)

    def _check_directive(self, place: Span, line: str, read: Reader, above: Sequence[str] = ()) -> Analysis:
        """Checks a line of a header, below the declarations so far."""
        text = "\n".join([*(above or self._declarations), line])
        analysis = check_file(text, self.places[place.chunk][0].name, read=read, libraries=self._cache).programs[0]
        for error in (each for each in analysis.diagnostics if each.severity is Severity.ERROR):
            raise self.error(Problem(error.code, place, error.message, help=error.help))
        return analysis

    def _with_own_origins(self, check: Callable[[Reader], list[Analysis]], read: Reader) -> list[Analysis]:
        """Checks some programs, and keeps their libraries.

        A library that has changed since it was last included is read under a new name, since earlier words still call
        the old one's.
        """

        def read_version(includer: str, path: str) -> Source:
            source = read(includer, path)
            return source if self._version == 1 else Source(source.text, f"{source.name} ({self._version})")

        while True:
            programs = check(read_version)
            libraries = {each.origin: each for own in programs for each in own.libraries if each.origin != SHARED}
            if all(self._libraries.get(key, each).entries is each.entries for key, each in libraries.items()):
                break
            self._version += 1
        for library in libraries.values():
            if library.origin not in self._libraries:
                self._libraries[library.origin] = library
                self.bodies.update(library.bodies)
                self.places.update({chunk: (library.source, start) for chunk, start in library.offsets.items()})
        return programs

    def _add_names(self, libraries: Sequence[Analysis]) -> None:
        """As in a file, the standard library hides none of the user's words."""
        standard = [each for each in libraries if includes.is_standard(each.origin)]
        for table in name_tables(standard):
            self.scope.update({key: binding for key, binding in table.items() if key not in self.scope})
        for table in name_tables([each for each in libraries if each not in standard]):
            self.scope.update(table)

    def check(self, source: Source) -> CheckedFile:
        return check_file(source.text, source.name, read=self._read)

    def include_kernels(self, source: Source, read: Reader | None = None, origin: str = "") -> None:
        """Adds the names of a file's kernels, and leaves their top-level code. The file has no errors."""
        read, origin = read or functools.cache(self._read), origin or str(_serial())
        first_line = f"\\! precision {self.precision}\n"
        text = first_line + _PRECISION_LINE.sub(lambda line: " " * len(line[0]), source.text.removeprefix("\ufeff"))
        kernels = self._with_own_origins(
            lambda read: check_file(text, source.name, read=read, libraries=self._cache).programs, read
        )
        self.places.update({chunk: (source, start - len(first_line)) for chunk, start in kernels[0].offsets.items()})
        shared: dict[Analysis, Mapping[str, Binding]] = {}
        for kernel in kernels:
            if errors := [each for part in (kernel.shared, kernel) if part for each in part.problems if each.is_error]:
                raise self.error(errors[0])  # at this precision
            assert kernel.shared
            if kernel.shared not in shared:
                shared[kernel.shared] = self._add_part(kernel.shared, origin, {})
            self._add_part(kernel, f"{origin} {kernel.header.name}", shared[kernel.shared])
        self._history[_serial()] = lambda other: other.include_kernels(source, read, origin)

    def _add_part(self, part: Analysis, origin: str, shared: Mapping[str, Binding]) -> dict[str, Binding]:
        """Adds the names of a kernel or a shared part, checked again under an origin that no other file's has."""
        libraries = [each for each in part.libraries if each.origin != SHARED]
        included = {key: binding for table in (*name_tables(libraries), shared) for key, binding in table.items()}
        checker = DictionaryChecker(part.header, CheckSettings(self.precision, origin=origin), self.bodies, None)
        entries = checker.read(part.layout.chunks, included, [], Costs.none())
        if part.entries.replacements:  # which its libraries call by their first origin
            self.bodies.update(ChainMap(part.bodies, part.shared.bodies if part.shared else {}))
        self.bodies.update(entries.bodies)
        self._add_names(libraries)
        self.scope.update({key: each for key, each in entries.scope.items() if included.get(key) is not each})
        return entries.exports

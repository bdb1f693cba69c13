"""Checks a phrase that starts with values on the stack, among names that no one file declares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from warpforth.debugger.phrases.cells import Emitter
from warpforth.debugger.phrases.reports import Result
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.sites import Site, describe_site, diagnostic_at
from warpforth.diagnostics.source import Source
from warpforth.errors import CompileError
from warpforth.frontend import block_rules
from warpforth.frontend.checks.checked_unit import CheckedUnit, check_unit
from warpforth.frontend.kinds import is_float
from warpforth.frontend.program.analysis import Analysis, report
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.sites import site_of
from warpforth.frontend.program.size_limits import InlinedSizes, size_problem
from warpforth.frontend.summary import Identity
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, ResolvedToken
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.frontend.walk.graph import Use
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Exit, Node, Op, Value, allow_nesting, walk
from warpforth.ir.types import Basic
from warpforth.lowering import too_large
from warpforth.lowering.inliner import inline
from warpforth.words.word import Primitive

_OF_BLOCK_TILES = block_rules.OPERATIONS | opcodes.ROLE_WIDE | {opcodes.PIPE}

Places = Mapping[Chunk, tuple[Source, int]]  # the source that holds each chunk, and its offset there


@dataclass(eq=False, kw_only=True, repr=False)
class Surroundings(Analysis):
    """An analysis with words and sources that its file lacks. `source` is the text that is being run."""

    file: Analysis
    name_tables: list[dict[str, Binding]]
    words: Mapping[Identity, Definition]
    places: Places

    @classmethod
    def of(
        cls,
        file: Analysis,
        source: Source,
        name_tables: list[dict[str, Binding]],
        words: Mapping[Identity, Definition],
        places: Places,
    ) -> "Surroundings":
        inherited = {each.name: getattr(file, each.name) for each in fields(Analysis)}
        inherited["source"] = source
        return cls(**inherited, file=file, name_tables=name_tables, words=words, places=places)

    @property
    def scopes(self) -> list[dict[str, Binding]]:
        return self.name_tables

    @property
    def bodies(self) -> Mapping[Identity, Definition]:  # type: ignore[override]
        return self.words

    def locate(self, span: Span) -> tuple[Source, int]:
        if place := self.places.get(span.chunk):
            return place[0], place[1] + span.start
        return self.file.locate(span)

    def diagnose(self, problems: Iterable[Problem]) -> list[Diagnostic]:
        return report((self, problem) for problem in problems)

    def refusal(self, site: Site, code: str, complaint: str, help: str = "") -> CompileError:
        """The error for an inlined word. The complaint follows the word's name."""
        return CompileError([diagnostic_at(site, code, f"{describe_site(site)} {complaint}", self.source, help=help)])


class Phrase(NamedTuple):
    """A checked phrase, with every word inlined. Its body ends with a `Result` for each value that it leaves."""

    surroundings: Surroundings
    body: list[Node]
    site: Site
    untouched: int  # how many values at the bottom of the stack it leaves as they were


def word_for(name: str, emit: Emitter) -> Primitive:
    """Makes a word that pushes one value."""
    return Primitive(name, "-- x", "", emit, pure=False)


def check_phrase(parsed: Parse, stack: Sequence[Emitter], surroundings: Surroundings, lanes: int = 1) -> Phrase:
    """Checks and inlines a phrase that has at least one word. Raises `CompileError`."""
    if not parsed.resolved:
        raise CompileError(surroundings.diagnose([*parsed.problems, *parsed.unknown]))
    first, last = parsed.resolved[0].token, parsed.resolved[-1].token
    pushes = [ResolvedToken(first, word_for("", emit)) for emit in stack]
    graph = walk_top_level([*pushes, *parsed.resolved], surroundings.header.precision)
    surroundings.main = unit = check_unit(parsed, graph, (lanes, 1, 1))
    size = InlinedSizes(surroundings.words, {}, None).measure(unit)
    # No warning is worth giving: the stack's values may be known, which makes any test of them constant.
    errors = [each for each in (*unit.problems, *parsed.unknown, size_problem(size)) if each and each.is_error]
    if errors:
        raise CompileError(surroundings.diagnose(errors))
    untouched = _count_untouched(unit, len(stack))
    build = Builder()
    build.site, build.body = last, graph.body
    for value in graph.outputs[untouched:]:
        # To the compiler, what `@` loads from an array of floats is only bits.
        shown = build.op(opcodes.CAST_LIKE, value, 0.0) if _is_loaded_float(unit, value) else value
        build.op(opcodes.PRINT, shown, attribute=Result())
    allow_nesting(size.nesting)
    try:
        body = inline(surroundings, None)
    except TooLargeError as error:
        raise too_large(error, surroundings.source) from None
    for node in walk(body):
        if isinstance(node, Exit):
            raise surroundings.refusal(node.site, "bad-control-flow", "would end the thread, and leave no stack")
        if isinstance(node, Op) and node.opcode in _OF_BLOCK_TILES:
            raise surroundings.refusal(node.site, "wrong-role", "works on block tiles, which only a whole kernel has")
    return Phrase(surroundings, body, site_of(first, surroundings), untouched)


def _count_untouched(unit: CheckedUnit, depth: int) -> int:
    graph = unit.graph
    pushed = (use.results[0] for use in graph.uses_and_merges[:depth] if isinstance(use, Use))
    same = [graph.resolve(output) is value for output, value in zip(graph.outputs, pushed, strict=False)]
    return [*same, False].index(False)


def _is_loaded_float(unit: CheckedUnit, value: Value) -> bool:
    return value.type is Basic.CELL and is_float(unit.kinds.of(value))

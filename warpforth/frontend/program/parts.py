"""Checks one part of a file, whose header has been read and whose includes have been followed."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from warpforth import limits
from warpforth.diagnostics.source import Source
from warpforth.frontend.checks.checked_unit import CheckedUnit, check_unit
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import file_checks, hooks, includes, protocol_problems, size_limits
from warpforth.frontend.program.analysis import Analysis, name_tables
from warpforth.frontend.program.costs import Costs, Work
from warpforth.frontend.program.definitions import CheckSettings
from warpforth.frontend.program.dictionary import DictionaryChecker
from warpforth.frontend.program.entries import DictionaryEntries
from warpforth.frontend.program.libraries import Included, conflict_among
from warpforth.frontend.program.sections import KernelNames
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.parser import parse
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Token
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.ir.block_tiles import Declarations


class Part(NamedTuple):
    """A kernel, a library or a shared part, ready to be checked. The fields are as in an `Analysis`."""

    source: Source
    layout: ChunkLayout
    offsets: Mapping[Chunk, int]
    kernel_names: KernelNames
    origin: str
    header: Header
    included: Included
    defines: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class CheckedPart:
    """An analysis, with what it was made from, by which a later check can reuse it or its pieces."""

    analysis: Analysis
    settings: CheckSettings
    inputs: object  # all that it depends on, but for its place in the file and the budgets
    main_inputs: object
    work: Work
    is_within_budget: bool


def check_part(part: Part, costs: Costs, previous: CheckedPart | None) -> CheckedPart:
    """Checks a part, and adds that work to `costs`. `previous` may be any earlier result, and changes only the time."""
    header, included = part.header, part.included
    libraries = includes.by_priority(included.direct)
    reads = [(request, source.name, source.text) for request, source in included.reads.items()]
    inputs = part.layout.chunks, header, [each.entries for each in libraries], included.problems, included.hooks, reads
    if previous and previous.inputs == inputs and previous.is_within_budget and costs.can_afford(previous.work):
        costs.add(previous.work)
        return _moved(previous, part, libraries)

    settings = CheckSettings(header.precision, header.only_block, part.origin)
    previous = previous if previous and previous.settings == settings else None
    bodies = ChainMap(*(library.bodies for library in libraries))
    dictionary = DictionaryChecker(header, settings, bodies, previous.analysis.entries if previous else None)
    entries = dictionary.read(part.layout.chunks, _included_names(part, libraries), included.hooks, costs)
    max_cost = 0 if entries.costs.checking.is_exhausted else limits.STACK_CELLS
    kernel = Declarations(tuple(header.roles), tuple(header.pipes))
    main_inputs = entries.code, len(entries.unclosed), max_cost, kernel
    if previous and previous.main_inputs == main_inputs and previous.analysis.main.parse.is_valid_in(entries.scope):
        main = previous.analysis.main
    else:
        main = _check_main(entries, settings._replace(max_cost=max_cost), kernel)
    if entries.replacements or any(each.entries.replacements for each in libraries):
        sizes = size_limits.InlinedSizes(bodies.new_child(entries.bodies), {}, None)  # no library's own sizes hold
    else:
        earlier = previous.analysis.sizes if previous else None
        sizes = size_limits.InlinedSizes(entries.bodies, {each.origin: each.sizes for each in libraries}, earlier)
    analysis = _put_together(part, libraries, entries, main, sizes)
    costs.add(work := entries.costs.since(costs.spent))
    return CheckedPart(analysis, settings, inputs, main_inputs, work, is_within_budget=not costs.is_exhausted)


def _moved(checked: CheckedPart, part: Part, libraries: list[Analysis]) -> CheckedPart:
    """Returns an unchanged part's result at its place in the file's new text."""
    old = checked.analysis
    if old.source is part.source and old.libraries == libraries:
        return checked
    new = replace(
        old,
        source=part.source,
        layout=part.layout,
        offsets=part.offsets,
        kernel_names=part.kernel_names,
        libraries=libraries,
        include_lines=part.included.lines,
    )
    return replace(checked, analysis=new)


def _put_together(
    part: Part,
    libraries: list[Analysis],
    entries: DictionaryEntries,
    main: CheckedUnit,
    sizes: size_limits.InlinedSizes,
) -> Analysis:
    header, included = part.header, part.included
    main_problems = entries.costs.problems_of(main, main.problems)
    size = sizes.measure(main)
    # A library has no dead words, since its includer may call any of them.
    in_words = file_checks.without_errors_in_dead_words(entries, main) if header.kernel else entries.problems
    conflict = conflict_among(included, libraries, part.source)
    depths = (each.include_depth + 1 for each in included.direct if not includes.is_standard(each.origin))
    analysis = Analysis(
        source=part.source,
        layout=part.layout,
        offsets=part.offsets,
        kernel_names=part.kernel_names,
        origin=part.origin,
        header=header,
        entries=entries,
        main=main,
        libraries=libraries,
        includer=included.includer,
        reads=included.reads,
        include_lines=included.lines,
        has_all_includes=included.is_complete,
        include_depth=max(depths, default=0),
        sizes=sizes,
        nesting=size.nesting,
        problems=[
            *included.problems,
            *in_words,
            *header.problems,
            *filter(None, [size_limits.size_problem(size), conflict]),
        ],
        defines=part.defines,
    )
    analysis.problems += list(file_checks.problems_of(analysis, main_problems))
    analysis.problems = protocol_problems.placed(analysis)
    if main.graph.outputs and not analysis.has_errors:
        analysis.problems.append(file_checks.unused_values(main))
    return analysis


def _included_names(part: Part, libraries: list[Analysis]) -> dict[str, Binding]:
    """Returns the names that a part gets from its libraries.

    A small part keeps only those that it mentions, since many libraries or kernels may see one large library.
    """
    chunks, names = part.layout.chunks, dict[str, Binding]()
    tables = name_tables(libraries)
    if libraries and sum(chunk.words for chunk in chunks) < sum(map(len, tables)):
        mentioned = {token.key for chunk in chunks for token in chunk.tokens}
        mentioned.update(*map(hooks.mentioned_names, part.header.hooks.values()))
        mentioned.update(token.key for each in part.included.hooks for token in each.override.code)
        return {key: table[key] for table in tables for key in sorted(table.keys() & mentioned)}
    for table in tables:
        names.update(table)
    return names


def _check_main(entries: DictionaryEntries, settings: CheckSettings, kernel: Declarations) -> CheckedUnit:
    """Checks the top-level code."""
    tokens: list[Token] = []
    unclosed = len(entries.unclosed)
    for chunk in entries.code:
        ends = [n for n, token in enumerate(chunk.tokens) if token.text == ";"][:unclosed]
        unclosed -= len(ends)
        # What precedes such a `;` is the rest of a definition that another one interrupted.
        tokens += chunk.tokens[ends[-1] + 1 :] if ends else chunk.tokens
    parsed = parse(tokens, entries.scope)
    # Code that is too large is refused without the cost of checking it.
    resolved = parsed.resolved if len(parsed.resolved) <= limits.EXPANSION else []
    graph = walk_top_level(resolved, settings.precision, settings.max_cost)
    if too_large := size_limits.own_size_problem(graph.body):
        graph = walk_top_level([], settings.precision)
        parsed.problems.append(too_large)
    return check_unit(parsed, graph, settings.block, kernel)

"""Runs every check on one unit of code, and makes its summary.

A unit is the piece of code that is checked, and reused, as a whole: a definition's or a hook's body, the top-level
code, or an expression in the header.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from warpforth.cancellation import checkpoint
from warpforth.frontend.checks import optional_params
from warpforth.frontend.checks.constant_tests import ConstantTests
from warpforth.frontend.checks.divergence import Divergence, is_collective
from warpforth.frontend.checks.kind_checker import KindChecker
from warpforth.frontend.checks.linear_forms import LinearForms
from warpforth.frontend.checks.provable_errors import ProvableErrors
from warpforth.frontend.checks.unit_kinds import UnitKinds
from warpforth.frontend.kinds import UNKNOWN_KIND, Kinds
from warpforth.frontend.summary import Constraint, Output, Summary, UserWord
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.messages import problem_for
from warpforth.frontend.walk.stack_diagrams import StackDiagrams
from warpforth.ir.analysis.cost import operations_in
from warpforth.ir.block_tiles import Declarations
from warpforth.ir.nodes import Value, allow_nesting, integer_of
from warpforth.limits import Dim3
from warpforth.meter import ExhaustedError
from warpforth.words import block_tiles
from warpforth.words.word import Primitive

# The analyses iterate to a fixed point. Only the work beyond this many passes counts toward the limit on cost.
_FREE_PASSES = 12
_SHORT_UNIT = 256  # nodes


@dataclass(eq=False)
class CheckedUnit:
    """One unit of code, with its graph, its problems and its summary. Only a word whose effect is known has one."""

    parse: Parse
    graph: UnitGraph
    kinds: Kinds
    problems: list[Problem]
    summary: Summary | None
    constraints: tuple[Constraint, ...]
    live_callees: set[tuple[str, str]]  # the identities of the callees that no constant condition rules out
    unguarded: Sequence[optional_params.Unguarded]  # errors, unless the unit is a word whose callers guard them
    steps: Sequence[Token] = ()  # the token of each step of its outline

    @cached_property
    def diagrams(self) -> StackDiagrams:
        return StackDiagrams(self.graph, self.kinds, self.constraints)

    @cached_property
    def operations(self) -> int:
        """The number of the unit's own operations. It leaves out its callees', which an edit elsewhere may change."""
        return sum(map(operations_in, self.graph.nodes))


def check_unit(
    parse: Parse, graph: UnitGraph, block: Dim3 | None = None, kernel: Declarations | None = None
) -> CheckedUnit:
    """Checks a unit that has been parsed and walked.

    `block` is the block's shape, if the header fixes it. `kernel` is given for a kernel's top-level code.
    """
    checkpoint()
    allow_nesting(parse.nesting)
    graph.cost.credit = _FREE_PASSES * (len(parse.resolved) + graph.cost.spent)
    try:
        return _check(parse, graph, block, kernel)
    except ExhaustedError:
        return _check(parse, graph.abandoned(parse.resolved[-1].token), block, kernel)


def _concerns_block_tiles(parse: Parse) -> bool:
    """Whether a unit names a word of block tiles, itself or through a word."""
    if not block_tiles.KEYS.isdisjoint(parse.missing):  # which is where the built-in words are
        return bool(parse.resolved)
    for key, each in parse.found.items():
        if isinstance(each, Primitive):
            if type(each) is block_tiles.DeclaredWord or key.endswith(("[]load", "[]load-band", "[]store")):
                return True
        elif type(each) is UserWord and each.summary and each.summary.outline:
            return True
    return False


def _may_diverge(graph: UnitGraph) -> bool:
    """Whether code that is no word needs the analysis of divergence, for its warnings or to meter a long unit."""
    return len(graph.nodes) > _SHORT_UNIT or any(map(is_collective, graph.nodes))


def _check(parse: Parse, graph: UnitGraph, block: Dim3 | None, kernel: Declarations | None) -> CheckedUnit:
    kinds, forms = UnitKinds(graph), LinearForms(graph)
    kind_checker = KindChecker(graph, kinds)
    is_word = graph.input_names is not None
    divergence = Divergence(graph, forms, block) if is_word or _may_diverge(graph) else None
    provable = ProvableErrors(graph, forms)
    guarding = optional_params.GuardAnalysis(graph) if optional_params.concerns(parse) else None
    unit = CheckedUnit(
        parse=parse,
        graph=graph,
        kinds=kinds,
        problems=list(parse.problems),
        summary=None,
        constraints=tuple(kind_checker.constraints.values()),
        live_callees=provable.callees,
        unguarded=guarding.unguarded if guarding else (),
    )
    unit.problems += [problem_for(error, unit.diagrams) for error in graph.errors]
    unit.problems += kind_checker.problems + (divergence.problems if divergence else [])
    marked = {problem.span for problem in kind_checker.problems if problem.code == "type-mismatch"}
    unit.problems += [problem for problem in provable.problems if problem.span not in marked]
    outline = None
    if _concerns_block_tiles(parse):
        from warpforth.frontend.checks.protocol.all_checks import check_protocol  # most kernels never need it

        outline, unit.steps, problems = check_protocol(parse, graph, kinds, unit.problems, kernel)
        unit.problems += problems
    tests = ConstantTests(graph, kinds)
    if not any(problem.is_error for problem in unit.problems):
        unit.problems += tests.problems()
    if not (is_word and divergence and graph.effect_is_known):
        return unit
    depths = {value: depth for depth, value in enumerate(reversed(graph.inputs))}

    def output(value: Value) -> Output:
        value = graph.resolve(value)
        kind = UNKNOWN_KIND if value in kind_checker.poisoned else unit.kinds.of(value)
        # Constants pass through one call only, so that editing a number never ripples through the file.
        constant, bounds = (None, None) if parse.calls else (integer_of(value), tests.range_for_callers(value))
        return Output(
            kind=kind,
            varies=divergence.varies[value],
            name=graph.names.get(value),
            same_as_input=depths.get(value),
            constant=constant,
            range=bounds,
        )

    unit.summary = Summary(
        inputs=tuple(graph.names.get(value) for value in graph.inputs),
        outputs=tuple(map(output, graph.outputs)),
        constraints=unit.constraints,
        barrier=divergence.barrier,
        warp_word=divergence.warp_word,
        warp_word_lanes=divergence.warp_word_lanes,
        shows_stack=graph.shows_stack,
        allots=graph.allots,
        guards=guarding.guards() if guarding else None,
        collectives=frozenset(provable.collectives),
        is_pure=graph.is_pure,
        changes_data=graph.changes_data,
        outline=outline,
    )
    return unit

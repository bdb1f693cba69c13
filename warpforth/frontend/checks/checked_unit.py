"""One checked piece of code: a definition's body, the top-level code, or a header's expression."""

from dataclasses import dataclass
from functools import cached_property

from warpforth.frontend.checks.constant_tests import ConstantTests
from warpforth.frontend.checks.divergence import Divergence
from warpforth.frontend.checks.kind_checker import KindChecker
from warpforth.frontend.checks.linear_forms import LinearForms
from warpforth.frontend.checks.provable_errors import ProvableErrors
from warpforth.frontend.checks.unit_kinds import CheckedKinds
from warpforth.frontend.kinds import UNKNOWN_KIND, Kinds
from warpforth.frontend.summary import Constraint, Output, Summary
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.messages import problem_for
from warpforth.frontend.walk.stack_diagrams import StackDiagrams
from warpforth.ir.analysis.cost import operations_in
from warpforth.ir.nodes import Value, allow_nesting, integer_of, walk
from warpforth.limits import Dim3
from warpforth.meter import ExhaustedError

# The analyses go over the code until they settle. Only what takes more passes than this counts towards the limit.
_FREE_PASSES = 12


@dataclass(eq=False)
class CheckedUnit:
    parse: Parse
    graph: UnitGraph
    kinds: Kinds
    problems: list[Problem]
    summary: Summary | None
    constraints: tuple[Constraint, ...]
    live_callees: set[tuple[str, str]]  # by identity: those that no constant condition rules out

    @cached_property
    def diagrams(self) -> StackDiagrams:
        return StackDiagrams(self.graph, self.kinds, self.constraints)

    @cached_property
    def operations(self) -> int:
        """Its own, without its callees', so an edit elsewhere in the file does not change it."""
        return sum(map(operations_in, walk(self.graph.body)))


def check_unit(parse: Parse, graph: UnitGraph, block: Dim3 | None = None) -> CheckedUnit:
    """`block` is the one that the header fixes."""
    allow_nesting(parse.nesting)
    graph.cost.credit = _FREE_PASSES * (len(parse.resolved) + graph.cost.spent)
    try:
        return _check(parse, graph, block)
    except ExhaustedError:
        return _check(parse, graph.abandoned(parse.resolved[-1].token), block)


def _check(parse: Parse, graph: UnitGraph, block: Dim3 | None) -> CheckedUnit:
    depths = {value: depth for depth, value in enumerate(reversed(graph.inputs))}
    kinds, forms = CheckedKinds(graph), LinearForms(graph)
    mismatches, divergence = KindChecker(graph, kinds), Divergence(graph, forms, block)
    provable = ProvableErrors(graph, forms)
    unit = CheckedUnit(
        parse, graph, kinds, list(parse.problems), None, tuple(mismatches.constraints.values()), provable.callees
    )
    unit.problems += [problem_for(error, unit.diagrams) for error in graph.errors]
    unit.problems += mismatches.problems + divergence.problems
    marked = {problem.span for problem in mismatches.problems if problem.code == "type-mismatch"}
    unit.problems += [problem for problem in provable.problems if problem.span not in marked]
    tests = ConstantTests(graph, kinds)
    unit.problems += () if any(problem.is_error for problem in unit.problems) else tests.problems()

    def output(value: Value) -> Output:
        value = graph.resolve(value)
        kind = UNKNOWN_KIND if value in mismatches.suspect else unit.kinds.of(value)
        # Constants pass through one call only, so that editing a number never ripples through the file.
        constant, bounds = (None, None) if parse.calls else (integer_of(value), tests.range_for_callers(value))
        return Output(kind, divergence.varies[value], graph.names.get(value), depths.get(value), constant, bounds)

    if graph.effect_is_known:
        inputs = tuple(graph.names.get(value) for value in graph.inputs)
        unit.summary = Summary(
            inputs,
            tuple(map(output, graph.outputs)),
            unit.constraints,
            divergence.barrier,
            divergence.warp_word,
            graph.shows_stack,
        )
    return unit

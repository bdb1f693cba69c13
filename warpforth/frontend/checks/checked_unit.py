"""One checked piece of code: a definition's body, the top-level code, or a header's expression."""

from dataclasses import dataclass
from functools import cached_property

from warpforth.frontend.checks.checked_kinds import CheckedKinds
from warpforth.frontend.checks.constant_tests import ConstantTests
from warpforth.frontend.checks.divergence import Divergence
from warpforth.frontend.checks.linear_forms import LinearForms
from warpforth.frontend.checks.mismatches import Mismatches
from warpforth.frontend.checks.provable_errors import Proofs
from warpforth.frontend.kinds import CELL, Kinds
from warpforth.frontend.summary import Demand, Output, Summary
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.graph import Trace
from warpforth.frontend.walk.messages import word_error
from warpforth.frontend.walk.stack_diagrams import Pictures
from warpforth.ir.analysis.cost import operations_in
from warpforth.ir.nodes import Value, allow_nesting, integer_of, walk
from warpforth.limits import Dim3
from warpforth.meter import ExhaustedError

# The analyses go over the code until they settle. Only what takes more passes than this counts towards the limit.
_FREE_PASSES = 12


@dataclass(eq=False)
class Unit:
    parse: Parse
    trace: Trace
    kinds: Kinds
    problems: list[Problem]
    summary: Summary | None
    demands: tuple[Demand, ...]
    live_callees: set[tuple[str, str]]  # by identity: those that no constant condition rules out

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.trace, self.kinds, self.demands)

    @cached_property
    def operations(self) -> int:
        """Its own, without its callees', so an edit elsewhere in the file does not change it."""
        return sum(map(operations_in, walk(self.trace.body)))


def check_code(parse: Parse, trace: Trace, block: Dim3 | None = None) -> Unit:
    """`block` is the one that the header fixes."""
    allow_nesting(parse.nesting)
    trace.cells.credit = _FREE_PASSES * (len(parse.steps) + trace.cells.spent)
    try:
        return _check(parse, trace, block)
    except ExhaustedError:
        return _check(parse, trace.abandoned(parse.steps[-1].token), block)


def _check(parse: Parse, trace: Trace, block: Dim3 | None) -> Unit:
    depths = {value: depth for depth, value in enumerate(reversed(trace.inputs))}
    kinds, forms = CheckedKinds(trace), LinearForms(trace)
    mismatches, divergence = Mismatches(trace, kinds), Divergence(trace, forms, block)
    proofs = Proofs(trace, forms)
    unit = Unit(parse, trace, kinds, list(parse.problems), None, tuple(mismatches.demands.values()), proofs.callees)
    unit.problems += [word_error(error, unit.pictures) for error in trace.errors]
    unit.problems += mismatches.problems + divergence.problems
    marked = {problem.span for problem in mismatches.problems if problem.code == "type-mismatch"}
    unit.problems += [problem for problem in proofs.problems if problem.span not in marked]
    tests = ConstantTests(trace, kinds)
    unit.problems += () if any(problem.is_error for problem in unit.problems) else tests.problems()

    def output(value: Value) -> Output:
        value = trace.resolve(value)
        kind = CELL if value in mismatches.suspect else unit.kinds.of(value)
        # Constants pass through one call only, so that editing a number never ripples through the file.
        constant, bounds = (None, None) if parse.calls else (integer_of(value), tests.range_for_callers(value))
        return Output(kind, divergence.varies[value], trace.names.get(value), depths.get(value), constant, bounds)

    if trace.effect_is_known:
        inputs = tuple(trace.names.get(value) for value in trace.inputs)
        unit.summary = Summary(
            inputs,
            tuple(map(output, trace.outputs)),
            unit.demands,
            divergence.barrier,
            divergence.warp_word,
            trace.shows_stack,
        )
    return unit

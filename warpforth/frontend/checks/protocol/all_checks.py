"""Runs the checks of the protocol on one unit, and stops at the first mistake."""

from collections.abc import Sequence
from contextlib import suppress

from warpforth import limits
from warpforth.frontend.block_rules import OPERATIONS
from warpforth.frontend.checks.protocol.agreement import first_disagreement
from warpforth.frontend.checks.protocol.each_regions import check_each_regions
from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.frontend.checks.protocol.findings import Finding, ProtocolError, ProtocolProblem
from warpforth.frontend.checks.protocol.operands import check_operands
from warpforth.frontend.checks.protocol.ownership import check_ownership
from warpforth.frontend.checks.protocol.pipes import check_pipes
from warpforth.frontend.checks.protocol.registers import check_registers
from warpforth.frontend.checks.protocol.slicing import make_outline
from warpforth.frontend.checks.protocol.terms import Terms
from warpforth.frontend.kinds import Kinds
from warpforth.frontend.outline import OPAQUE_OUTLINE, Outline
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir.block_tiles import Declarations
from warpforth.ir.nodes import allow_nesting
from warpforth.meter import ExhaustedError

_LARGEST_OUTLINE = 20_000  # nodes, with those of its callees


def check_protocol(
    parse: Parse, graph: UnitGraph, kinds: Kinds, earlier: Sequence[Problem], kernel: Declarations | None
) -> tuple[Outline, Sequence[Token], list[Problem]]:
    """Returns a unit's outline, the token of each of its steps, and at most one problem."""
    is_known = all(word.summary and word.summary.is_inferred for _, word, _ in parse.calls)
    if not is_known or parse.has_placeholders or parse.unknown or any(problem.is_error for problem in earlier):
        return OPAQUE_OUTLINE, (), []
    last = parse.resolved[-1].token
    outline, steps = make_outline(graph, kinds, last.chunk.tokens[-1] if last.chunk.is_definition else last)
    if outline.size > _LARGEST_OUTLINE or outline.nesting > limits.NESTING:
        return OPAQUE_OUTLINE, (), []
    graph.cost.spend(outline.size * max(len(kernel.roles) if kernel else 1, 1))
    allow_nesting(outline.nesting)
    finding, has_undecided = _first_finding(outline, graph, kernel, takes_undecided=False)
    if has_undecided and finding:
        # It is a mistake only if it is one whichever way those branches go.
        other, _ = _first_finding(outline, graph, kernel, takes_undecided=True)
        finding = finding if other and (other.code, other.place) == (finding.code, finding.place) else None
    if finding is None:
        return outline, steps, []
    message = f"{finding.place.name} {finding.complaint}"
    problem = ProtocolProblem(finding.code, steps[finding.place.path[0]], message, finding=finding, steps=steps)
    return OPAQUE_OUTLINE if problem.is_error else outline, steps, [problem]


def _first_finding(
    outline: Outline, graph: UnitGraph, kernel: Declarations | None, *, takes_undecided: bool
) -> tuple[Finding | None, bool]:
    """Also returns whether any branch was undecided."""
    expansions: list[Expansion] = []
    finding = None
    try:
        with suppress(ExhaustedError):
            roles = kernel.roles if kernel and kernel.roles else [None]
            expansions += (Expansion(outline, graph, role, takes_undecided) for role in roles)
            finding = _check(expansions, kernel)
    except ProtocolError as error:
        finding = error.finding
    return finding, any(each.has_undecided for each in expansions)


def _check(expansions: Sequence[Expansion], kernel: Declarations | None) -> Finding | None:
    """Raises `ProtocolError` for an error, and returns any warning."""
    if kernel and not kernel.roles:
        for op in expansions[0].operations:
            if op.opcode in OPERATIONS:
                note = "block tiles belong to a role's warpgroups: add `\\! role NAME GROUPS`"
                raise ProtocolError("wrong-role", op.site, "needs a kernel with roles", help=note, blames_caller=True)
    terms = Terms()
    for expansion in expansions:
        check_each_regions(expansion.graph.body, is_whole=kernel is not None)
        check_operands(expansion)
        terms.add(expansion)
    by_role = {each.role: each for each in expansions if each.role}
    warning = None
    for role, expansion in by_role.items():
        if (finding := first_disagreement(expansion, role)) and finding.code == "wrong-role":
            return finding
        warning = warning or finding
    for expansion in expansions:
        check_ownership(expansion, terms)
    if kernel and by_role:
        check_registers(by_role)
        check_pipes(by_role, kernel.pipes, terms)
    return warning

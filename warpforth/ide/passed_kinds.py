"""Finds the stages, panels and sums that a kernel passes to each of its words, so that an editor can show them there.

The checker takes a word's inputs to be generic. Here each has the kinds of its arguments at all of the kernel's calls.
"""

from weakref import WeakKeyDictionary

from warpforth.cancellation import checkpoint
from warpforth.frontend.block_kinds import BlockKind
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.kinds import Kind, substitute
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.nodes import Call, Value

Passed = tuple[Kind, ...]  # for each of a word's inputs, with the top last

_known: WeakKeyDictionary[Analysis, dict[CheckedUnit, Passed]] = WeakKeyDictionary()


def passed_to(analysis: Analysis, unit: CheckedUnit) -> Passed | None:
    """Returns the kinds of a word's inputs, or None if the kernel never passes it a value of block tiles."""
    if not analysis.header.roles:
        return None
    if analysis not in _known:
        _known[analysis] = _follow_calls(analysis)
    passed = _known[analysis].get(unit, ())
    return passed if any(isinstance(each, BlockKind) for kind in passed for each in kind) else None


def kind_in(analysis: Analysis, unit: CheckedUnit, value: Value) -> Kind:
    """Returns the kind that one of a unit's values has in a kernel."""
    kind, passed = unit.kinds.of(value), passed_to(analysis, unit)
    return substitute(kind, passed) if passed else kind


def _follow_calls(analysis: Analysis) -> dict[CheckedUnit, Passed]:
    units = {word: body.unit for part in (*analysis.libraries, analysis) for word, body in part.bodies.items()}
    passed: dict[CheckedUnit, Passed] = {analysis.main: ()}
    pending = {analysis.main: None}
    while pending:
        checkpoint()
        del pending[caller := next(iter(pending))]
        for call in (node for node in caller.graph.nodes if isinstance(node, Call)):
            callee = units.get(call.callee.identity)
            # After an error, a word's declared effect stands in for its body's, and may have other inputs.
            if callee is None or len(callee.graph.inputs) != len(call.args):
                continue
            given = [substitute(caller.kinds.of(arg), passed[caller]) for arg in call.args]
            joined = tuple(old | new for old, new in zip(passed.get(callee, given), given, strict=True))
            if joined != passed.get(callee):
                passed[callee], pending[callee] = joined, None
    return passed

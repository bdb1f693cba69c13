"""Checks that each word gets values of the kinds that it needs, within a unit and across its calls.

It reports `type-mismatch`, `tile-mismatch`, `record-mismatch`, `address-space` and `unknown-array`.
"""

from collections.abc import Hashable, Iterable, Sequence

from warpforth.frontend.checks import access_types, record_rules, tile_rules
from warpforth.frontend.checks.access_types import Contradiction
from warpforth.frontend.checks.kind_messages import KindMessages, mismatch_message
from warpforth.frontend.checks.kind_rules import at_call, depends_on_callers, requirements, violation
from warpforth.frontend.kinds import MERGING_OPCODES, Kinds, is_mixed
from warpforth.frontend.summary import Constraint, UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.graph import Merge, UnitGraph, Use
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, Value, is_op
from warpforth.text import quoted
from warpforth.words import tiles
from warpforth.words.word import ELEMENTS_AT_ONCE, Need, Word

_TILE_WORDS = frozenset(tiles.WORDS)


class KindChecker:
    """Checks each use and merge in a graph, and collects the constraints that only a caller can check."""

    def __init__(self, graph: UnitGraph, kinds: Kinds) -> None:
        self.problems: list[Problem] = []
        # The constraints that callers must check. The key lacks the word's name, so each is kept only once.
        self.constraints: dict[Hashable, Constraint] = {}
        # Values whose kind results from a reported error. Their uses are not reported again.
        self.poisoned: set[Value] = set()
        self._has_fatal_error = False
        self._graph = graph
        self._kinds = kinds
        self._messages = KindMessages(graph, kinds)
        for event in graph.uses_and_merges:
            if isinstance(event, Merge):
                self._check_merge(event)
            elif isinstance(event.word, UserWord):
                self._check_call(event, event.word)
            else:
                self._check_use(event, event.word)
                if event.results and isinstance(event.results[0], Op) and event.results[0].opcode in MERGING_OPCODES:
                    self._check_merge(Merge(event.token, event.results[0], event.args[:2], is_loop=False))

    def _is_poisoned(self, value: Value) -> bool:
        return bool(self.poisoned) and self._graph.resolve(value) in self.poisoned

    def _report(self, problem: Problem) -> None:
        self.problems.append(problem)
        self._has_fatal_error |= problem.is_fatal

    def _defer(self, constraint: Constraint) -> None:
        """Leaves a constraint to the callers, if their inputs could violate it."""
        if depends_on_callers(constraint):
            key = constraint.kind, constraint.need, constraint.address, constraint.moved
            self.constraints.setdefault(key, constraint)

    def _check_use(self, use: Use, word: Word) -> None:
        """Checks the inputs of a built-in word."""
        if word in _TILE_WORDS and not self._graph.precision.is_single:
            self._report_tile(use, f"{quoted(use.token.text)} needs `\\! precision f32`, as a tile's sums have")
            return
        required = requirements(word, tuple(map(self._kinds.of, use.args)), self._graph.precision)
        if required.are_settled and not self.poisoned:
            return
        # Fatal errors are checked first, and reported even on poisoned values. Otherwise lowering would fail later.
        if self._violates_tile_rules(use, required.inputs[::-1]):
            return
        if self._violates_record_rules(use, filter(None, (*required.inputs, required.access))):
            return
        pairs = list(zip(use.args, required.inputs, strict=True))
        starts_with_an_array = pairs and required.inputs[0].need in ELEMENTS_AT_ONCE
        for arg, constraint in pairs if starts_with_an_array else reversed(pairs):
            need = constraint.need
            if self._is_poisoned(arg) and need in ELEMENTS_AT_ONCE and self._has_fatal_error:
                self.poisoned.update(use.results)
                return
            if self._is_poisoned(arg) and need not in ELEMENTS_AT_ONCE:
                self.poisoned.update(r for r in use.results if is_op(r, opcodes.ADD) or is_op(r, opcodes.SUB))
            elif need and (code := violation(constraint.kind, need, self._graph.precision)):
                self._report(self._messages.for_use(code, use, word, arg, need))
                self.poisoned.update(use.results)
                return
            else:
                self._defer(constraint)
        if required.access and not any(map(self._is_poisoned, use.args)):
            self._check_declared_type(use, required.access)

    def _check_declared_type(self, use: Use, constraint: Constraint) -> bool:
        """Checks an access against its array's type. Returns False if it reported a problem."""
        found = access_types.contradiction(constraint, self._graph.precision)
        if found is None:
            self._defer(constraint)
        else:
            self._report_contradiction("type-mismatch", use, constraint, found)
        return found is None

    def _violates_record_rules(self, use: Use, constraints: Iterable[Constraint]) -> bool:
        """Reports the first of a use's constraints that breaks a rule on records. Returns whether there was one."""
        for constraint in constraints:
            if found := record_rules.mismatch(constraint):
                self._report_contradiction("record-mismatch", use, constraint, found)
                return True
        return False

    def _report_contradiction(self, code: str, use: Use, constraint: Constraint, found: Contradiction) -> None:
        message = f"{quoted(use.token.text)} {found.mismatch}"
        if isinstance(use.word, UserWord):
            message = f"inside {quoted(use.word.name)}, {quoted(constraint.word)} {found.mismatch}"
        self._report(Problem(code, use.token, message, help=found.help))
        self.poisoned.update(use.results)

    def _violates_tile_rules(self, use: Use, constraints: Sequence[Constraint]) -> bool:
        """Reports the first of a use's constraints that breaks a rule on tiles. Returns whether there was one."""
        for constraint in constraints:
            if mismatch := tile_rules.mismatch(constraint):
                is_call = isinstance(use.word, UserWord)
                message = mismatch.format(word=quoted(constraint.word if is_call else use.token.text))
                message = f"inside {quoted(use.word.name)}, {message}" if is_call else message
                self._report_tile(use, message, tile_rules.advice(constraint))
                return True
            if constraint.need in tile_rules.NEEDS or constraint.need in ELEMENTS_AT_ONCE:
                self._defer(constraint)  # callers must check it, even if a milder problem is found here
        return False

    def _report_tile(self, event: Use | Merge, message: str, help: str = "") -> None:
        inputs, results = (event.args, event.results) if isinstance(event, Use) else (event.incoming, [event.value])
        may_follow_from_another = not self._graph.precision.is_single or any(map(self._is_poisoned, inputs))
        if not (self._has_fatal_error and may_follow_from_another):
            self._report(Problem("tile-mismatch", event.token, message, help=help))
        self.poisoned.update(results)

    def _check_call(self, use: Use, word: UserWord) -> None:
        """Checks the constraints in a callee's summary against the kinds that this call passes."""
        assert word.summary
        inputs = [self._kinds.of(arg) for arg in use.args]
        # Those whose violation is fatal come first.
        ordered = sorted(word.summary.constraints, key=lambda constraint: constraint.need not in ELEMENTS_AT_ONCE)
        constraints = [at_call(constraint, inputs) for constraint in ordered]
        if self._violates_tile_rules(use, constraints) or self._violates_record_rules(use, constraints):
            return
        if any(map(self._is_poisoned, use.args)):
            self.poisoned.update(use.results)
            constraints = [each for each in constraints if each.need in ELEMENTS_AT_ONCE and not self._has_fatal_error]
        for constraint in constraints:
            kind = constraint.kind
            if constraint.need is None and any(map(is_mixed, inputs)):
                continue
            if constraint.need is Need.DECLARED_TYPE:
                if self._check_declared_type(use, constraint):
                    continue
                return
            if code := violation(kind, constraint.need, self._graph.precision):
                message = mismatch_message(quoted(constraint.word), kind, constraint.need)
                note = self._messages.one_stack_note(use, kind, constraint.need)
                self._report(Problem(code, use.token, f"inside {quoted(word.name)}, {message}", help=note))
                self.poisoned.update(use.results)
                return
            self._defer(constraint)

    def _check_merge(self, merge: Merge) -> None:
        """Checks that the paths that meet bring values of compatible kinds."""
        kind = self._kinds.of(merge.value)
        if len(kind) == 1 and not self.poisoned:  # the paths agree
            return
        # The value on a back edge may be mixed only because the loop's param is, so it cannot be the cause.
        causes = merge.incoming[:1] if merge.is_loop else merge.incoming
        if mismatch := tile_rules.mismatch(Constraint(kind, None, "")):
            self._report_tile(merge, mismatch.format(word=f"this {quoted(merge.token.text)}"))
        elif any(map(self._is_poisoned, merge.incoming)):
            self.poisoned.add(merge.value)
        elif not is_mixed(kind):
            self._defer(Constraint(kind, None, merge.token.text.upper()))
        elif not any(is_mixed(self._kinds.of(value)) for value in causes):
            self._report(self._messages.for_merge(merge))
            self.poisoned.add(merge.value)

"""Checks the limits on a program's size after inlining, without inlining it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.summary import Identity, UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.analysis.cost import ADVICE, operations_in
from warpforth.ir.nodes import Block, Call, Node, walk
from warpforth.text import quoted


class InlinedSize(NamedTuple):
    """The size that a unit would have with all its calls inlined."""

    words: int = 0
    operations: int = 0
    nesting: int = 0
    # The first word that takes the code past a limit.
    first_past_limit: Token | None = None


_NOTHING = InlinedSize()
SizeOf = Callable[[UserWord], InlinedSize]


class InlinedSizes:
    """The inlined size of each word of a kernel or a library, measured when first needed.

    `included` has each library's sizes, by its origin. The `previous` sizes that no edit reached are kept.
    """

    def __init__(
        self,
        bodies: Mapping[Identity, Definition],
        included: Mapping[str, "InlinedSizes"],
        previous: "InlinedSizes | None",
    ) -> None:
        self._bodies = bodies
        self._included = included
        # Each word's size and callees. A word comes after its callees, unless hooks make a cycle.
        self._measured: dict[Identity, tuple[InlinedSize, list[Identity]]] = {}
        self._has_cycle = False
        if previous and previous._measured and previous._included == included and not previous._has_cycle:
            self._measured = previous._untouched_in(bodies)

    def _untouched_in(
        self, bodies: Mapping[Identity, Definition]
    ) -> dict[Identity, tuple[InlinedSize, list[Identity]]]:
        measured = self._measured.copy()
        stale = {each.word.identity for each in set(self._bodies.values()).difference(bodies.values())}
        for identity, (_, callees) in measured.items() if not stale.isdisjoint(measured) else ():
            if not stale.isdisjoint(callees):
                stale.add(identity)
        for identity in stale:
            measured.pop(identity, None)
        return measured

    def measure(self, unit: CheckedUnit) -> InlinedSize:
        """Returns the inlined size of the top-level code."""
        size = InlinedSize(*self._inlined(unit, self._of))
        if size.first_past_limit is None and size.operations > limits.OPERATIONS:
            return size._replace(first_past_limit=_first_operation_past(unit.graph.body, self._of))
        return size

    def _of(self, word: UserWord) -> InlinedSize:
        owner = self._included.get(word.origin, self)
        if word.identity not in owner._bodies:  # an includer's code for a hook, which that includer measures
            return _NOTHING
        if word.identity not in owner._measured:
            owner._measure_word(word.identity)
        return owner._measured[word.identity][0]

    def _measure_word(self, first: Identity) -> None:
        """Measures a word after its callees, with no recursion, since a chain of calls may be long."""

        def of_callee(word: UserWord) -> InlinedSize:
            self._has_cycle |= word.identity in pending  # which is reported elsewhere
            return _NOTHING if word.identity in pending else self._of(word)

        pending = {first: iter(self._bodies[first].unit.parse.calls)}
        while pending:
            identity = next(reversed(pending))
            for _, word, _ in pending[identity]:
                callee = word.identity
                if callee not in self._measured and callee not in pending and callee in self._bodies:
                    pending[callee] = iter(self._bodies[callee].unit.parse.calls)
                    break
            else:
                unit = self._bodies[identity].unit
                callees = [word.identity for _, word, _ in unit.parse.calls]
                self._measured[identity] = self._as_callee(unit, of_callee), callees
                pending.popitem()

    def _as_callee(self, unit: CheckedUnit, size_of: SizeOf) -> InlinedSize:
        """Returns what a call to a word adds to its caller, capped just past the limits so that numbers stay small."""
        words, operations, nesting, _ = self._inlined(unit, size_of)
        if unit.parse.has_exit:  # the code that an `EXIT` can skip is one more structure
            nesting += 1
        if words > limits.EXPANSION or operations > limits.OPERATIONS:
            words, operations = min(words, limits.EXPANSION + 1), min(operations, limits.OPERATIONS + 1)
        return InlinedSize(words, operations, nesting)

    def _inlined(self, unit: CheckedUnit, size_of: SizeOf) -> tuple[int, int, int, Token | None]:
        """Returns the fields of a unit's `InlinedSize`."""
        parse = unit.parse
        words, operations, nesting = len(parse.resolved), unit.operations, parse.nesting
        first_past_limit = parse.resolved[limits.EXPANSION].token if words > limits.EXPANSION else None
        for token, word, depth in parse.calls:
            callee = size_of(word)
            words, operations = words + callee.words, operations + callee.operations
            nesting = max(nesting, depth + callee.nesting)
            if first_past_limit is None and (words > limits.EXPANSION or nesting > limits.NESTING):
                first_past_limit = token
        return words, operations, nesting, first_past_limit


def _first_operation_past(body: Sequence[Node], size_of: SizeOf) -> Token | None:
    """Finds the token at which the operations pass their limit. None if the excess is all in unreachable calls."""
    total = 0
    for node in walk(body):
        total += operations_in(node) + (size_of(node.callee).operations if isinstance(node, Call) else 0)
        if total > limits.OPERATIONS and not isinstance(node, Block):
            token: Token = node.site
            return token
    return None


def own_size_problem(body: Sequence[Node]) -> Problem | None:
    """Reports code that has too many operations even without its callees', and so is not worth checking."""
    return size_problem(InlinedSize(first_past_limit=_first_operation_past(body, lambda _: _NOTHING)))


def size_problem(size: InlinedSize) -> Problem | None:
    """Reports the limit that an inlined size has passed, if any."""
    token = size.first_past_limit
    if token is None:
        return None
    if size.words > limits.EXPANSION:
        growth = f"{limits.EXPANSION:,} words"
    elif size.nesting > limits.NESTING:
        message = f"once {quoted(token.text)} is inlined, control structures nest more than {limits.NESTING} deep"
        return Problem("limit-exceeded", token, message)
    else:
        growth = f"{limits.OPERATIONS:,} operations"
    return Problem("limit-exceeded", token, f"with {quoted(token.text)}, the kernel grows past {growth}", help=ADVICE)

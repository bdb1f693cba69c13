"""Checks the limits on a program's size after inlining, without inlining it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.summary import UserWord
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


class InlinedSizes:
    """The inlined size of each of a file's own words. `included` has each library's, by the name of its file."""

    def __init__(self, words: Sequence[Definition], included: Mapping[str, "InlinedSizes"]) -> None:
        self._included = included
        self._by_identity: dict[tuple[str, str], InlinedSize] = {}
        unmeasured = {word.word.identity: word.unit for word in words}
        for identity in list(unmeasured):
            if identity in unmeasured:
                self._measure_word(identity, unmeasured)

    def _measure_word(self, first: tuple[str, str], unmeasured: dict[tuple[str, str], CheckedUnit]) -> None:
        """Measures a word after its callees, which a hook may put later in the file. Cycles are reported elsewhere."""
        unit = unmeasured.pop(first)
        pending = [(first, unit, reversed(unit.parse.calls))]
        while pending:
            identity, unit, calls = pending[-1]
            for _, word, _ in calls:
                if callee := unmeasured.pop(word.identity, None):
                    pending.append((word.identity, callee, reversed(callee.parse.calls)))
                    break
            else:
                pending.pop()
                self._by_identity[identity] = self._as_callee(unit)

    def measure(self, unit: CheckedUnit) -> InlinedSize:
        """Returns the inlined size of the top-level code."""
        size = InlinedSize(*self._inlined(unit))
        if size.first_past_limit is None and size.operations > limits.OPERATIONS:
            return size._replace(first_past_limit=_first_operation_past(unit.graph.body, self._of))
        return size

    def _of(self, word: UserWord) -> InlinedSize:
        return self._included.get(word.origin, self)._by_identity.get(word.identity, _NOTHING)

    def _as_callee(self, unit: CheckedUnit) -> InlinedSize:
        """Returns what a call to a word adds to its caller, capped just past the limits so that numbers stay small."""
        words, operations, nesting, _ = self._inlined(unit)
        if unit.parse.has_exit:  # the code that an `EXIT` can skip is one more structure
            nesting += 1
        if words > limits.EXPANSION or operations > limits.OPERATIONS:
            words, operations = min(words, limits.EXPANSION + 1), min(operations, limits.OPERATIONS + 1)
        return InlinedSize(words, operations, nesting)

    def _inlined(self, unit: CheckedUnit) -> tuple[int, int, int, Token | None]:
        """Returns the fields of a unit's `InlinedSize`."""
        parse = unit.parse
        words, operations, nesting = len(parse.resolved), unit.operations, parse.nesting
        first_past_limit = parse.resolved[limits.EXPANSION].token if words > limits.EXPANSION else None
        for token, word, depth in parse.calls:
            callee = self._of(word)
            words, operations = words + callee.words, operations + callee.operations
            nesting = max(nesting, depth + callee.nesting)
            if first_past_limit is None and (words > limits.EXPANSION or nesting > limits.NESTING):
                first_past_limit = token
        return words, operations, nesting, first_past_limit


def _first_operation_past(body: Sequence[Node], size_of: Callable[[UserWord], InlinedSize]) -> Token | None:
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

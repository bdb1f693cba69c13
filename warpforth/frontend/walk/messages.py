"""Turns the walk's error records into problems, with their messages."""

from warpforth import limits
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Span
from warpforth.frontend.walk.stack_diagrams import StackDiagrams, diagram, top_slots
from warpforth.frontend.walk.stack_errors import (
    AssignedInEach,
    BadCount,
    CostExceeded,
    DynamicIndex,
    HiddenIndex,
    Path,
    ReturnsLeft,
    ReturnUnderflow,
    StackError,
    Underflow,
    UnequalEach,
    UnequalIteration,
    UnequalPaths,
)
from warpforth.text import count, quoted
from warpforth.words import control

_ONLY_THE_RESULT = "only the element's result leaves an `EACH`: to combine elements, use `ROW-SUM` or `ROW-MAX`"


def problem_for(error: StackError, diagrams: StackDiagrams) -> Problem:
    """Writes the message for one of the walk's errors."""
    name = quoted(error.token.text)
    if isinstance(error, Underflow):
        return _underflow(error, diagrams)
    if isinstance(error, UnequalPaths):
        return _unequal_paths(error, diagrams)
    if isinstance(error, UnequalIteration):
        return _unequal_iteration(error, diagrams)
    if isinstance(error, UnequalEach):
        return _unequal_each(error, diagrams)
    if isinstance(error, AssignedInEach):
        message = f"{name} is from outside the `EACH`, so `TO` cannot change it here"
        related = [Label(error.opener, "this runs for each element, in any thread")]
        return Problem("bad-each", error.token, message, related=related, help=_ONLY_THE_RESULT)
    if isinstance(error, ReturnUnderflow):
        return _return_underflow(error, diagrams)
    if isinstance(error, ReturnsLeft):
        return _returns_left(error, diagrams)
    if isinstance(error, HiddenIndex):
        return Problem(
            "bad-control-flow",
            error.token,
            f"{name} cannot reach its loop's index, because a value on the return stack lies above it",
            related=[Label(error.pusher, "put there here")],
            help=f"read {name} before the {quoted(error.pusher.text)}, or keep the value in a local: `{{ x }}`",
        )
    if isinstance(error, CostExceeded):
        return cost_limit_problem(error.token)
    where = " within this definition" if error.token.chunk.is_definition else ""
    if isinstance(error, DynamicIndex):
        return Problem(
            "dynamic-index",
            error.token,
            f"{name} needs an index that is constant{where}",
            label="the index is known only at run time",
            help="the stack lives in registers, which cannot be indexed: choose with `IF`, or use an array",
        )
    if isinstance(error, BadCount) and error.number is None:
        return Problem(
            "dynamic-index", error.token, f"{name} needs a count that is constant{where}", help="use a `const`"
        )
    if isinstance(error, BadCount):
        return Problem("limit-exceeded", error.token, f"{name} {error.rule}, not {error.number:,}")
    return Problem("limit-exceeded", error.token, f"the stack grows past {limits.STACK_DEPTH:,} values")


def cost_limit_problem(where: Span) -> Problem:
    """Reports that checking has passed `limits.STACK_CELLS` at this span."""
    message = f"the branches, loops and calls up to here pass on more than {limits.STACK_CELLS:,} values in all"
    note = "each passes on the stack and the locals that it changes: keep many values in a `private` array"
    return Problem("limit-exceeded", where, message, help=note)


def _underflow(error: Underflow, diagrams: StackDiagrams) -> Problem:
    name = "this list of locals" if error.token.text in control.LOCALS else quoted(error.token.text)
    if error.needed <= 0:
        message = f"{name} cannot reach {error.needed - 1} places down"
        return Problem("stack-underflow", error.token, message, help="0 is the top of the stack, 1 the value below")
    held = f"holds {len(error.stack):,}" if error.stack else "is empty"
    wanted = f"needs {diagram(*top_slots(error.wanted))}, " if error.wanted else ""
    return Problem(
        "stack-underflow",
        error.token,
        f"{name} needs {count(error.needed, 'value')}{'' if error.wanted else ' below its index'}, "
        f"but the stack {held}",
        label=f"{wanted}finds {diagrams.of(error.stack)}",
    )


def _return_underflow(error: ReturnUnderflow, diagrams: StackDiagrams) -> Problem:
    held = f"holds {len(error.returns):,}" if error.returns else "is empty"
    message = f"{quoted(error.token.text)} needs {count(error.needed, 'value')}, but the return stack {held}"
    label = f"finds {diagrams.of_returns(error.returns)}"
    if error.loop is None:
        note = "a word takes back only what it has put there with `>R`: `EXIT` leaves a word, and `I` is a loop's index"
        return Problem("stack-underflow", error.token, message, label=label, help=note)
    note = "keep a value from outside the loop in a local, `{ x }`, and write `I` for the index"
    related = [Label(error.loop, "this loop hides what was put there before it")]
    return Problem("stack-underflow", error.token, f"{message} in this loop", label, related, help=note)


def _returns_left(error: ReturnsLeft, diagrams: StackDiagrams) -> Problem:
    values, is_exit = count(len(error.returns), "value"), error.token is not error.pusher
    end = "the word" if error.token.chunk.is_definition else "the code"
    return Problem(
        "unbalanced-return-stack",
        error.token,
        f"{f'this {quoted(error.token.text)} leaves' if is_exit else f'{end} ends with'} {values} on the return stack",
        label=f"leaves {diagrams.of_returns(error.returns)}",
        related=[Label(error.pusher, "put there here")] if is_exit else [],
        help="take each value back with `R>`, or discard it with `RDROP`",
    )


def _unequal_paths(error: UnequalPaths, diagrams: StackDiagrams) -> Problem:
    def drawn(path: Path) -> str:
        return diagrams.of_returns(path.returns) if error.of_returns else diagrams.of(path.stack)

    def leaves(path: Path) -> str:
        return f"{path.description} leaves {drawn(path)}"

    name, path, other = quoted(error.token.text), error.path, error.other
    difference = len(path.returns) - len(other.returns) if error.of_returns else len(path.stack) - len(other.stack)
    where = " on the return stack" if error.of_returns else ""
    if path.origin is error.token:
        return Problem(
            "unbalanced-branches",
            error.token,
            f"this {name} leaves {count(abs(difference), 'value')} {'more' if difference > 0 else 'fewer'}{where} "
            f"than {other.description.replace('this', 'the other')}",
            label=leaves(path),
            related=[Label(other.origin, leaves(other))],
            help="every way out must leave the same depth",
        )
    return Problem(
        "unbalanced-branches",
        error.token,
        f"the two paths to this {name} leave different depths{where}: {drawn(path)} and {drawn(other)}",
        related=[Label(each.origin, leaves(each)) for each in (path, other)],
        help="the stack's depth cannot depend on a value: make both paths leave the same number",
    )


def _unequal_iteration(error: UnequalIteration, diagrams: StackDiagrams) -> Problem:
    growth = len(error.after) - len(error.before)
    change = f"{'adds' if growth > 0 else 'removes'} {count(abs(growth), 'value')}"
    draw = diagrams.of_returns if error.of_returns else diagrams.of
    if error.of_returns:
        change += f" {'to' if growth > 0 else 'from'} the return stack"
    return Problem(
        "unbalanced-loop",
        error.token,
        f"each time round, this loop {change}",
        label=f"goes back with {draw(error.after)}",
        related=[Label(error.opener, f"starts with {draw(error.before)}")],
        help="a loop's body must leave the depth as it found it",
    )


def _unequal_each(error: UnequalEach, diagrams: StackDiagrams) -> Problem:
    growth, draw = len(error.after) - len(error.before), diagrams.of_returns if error.of_returns else diagrams.of
    change, note = "changes a value beneath its element", _ONLY_THE_RESULT
    if error.of_returns:
        change = "changes the return stack"
    elif growth:
        change = f"{'adds' if growth > 0 else 'removes'} {count(abs(growth), 'value')}"
        note = "its effect must be `( x -- x )`: it takes an element, and gives that element's result"
    return Problem(
        "bad-each",
        error.token,
        f"the code of this `EACH` {change}",
        label=f"ends with {draw(error.after)}",
        related=[Label(error.opener, f"starts with {draw(error.before)}")],
        help=note,
    )

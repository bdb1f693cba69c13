"""The `type-mismatch` and `address-space` warnings, and the demands that carry them across calls."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.events import Merge, Trace, Use
from warpforth.frontend.kinds import (
    ZERO,
    Input,
    Kind,
    Kinds,
    arrays_of,
    is_float,
    is_generic,
    is_integer,
    is_integral,
    is_mixed,
    space_of,
    substitute,
)
from warpforth.frontend.lexer import Token
from warpforth.frontend.problems import Label, Problem, Replacement, one_of
from warpforth.frontend.source import quoted
from warpforth.frontend.summary import Demand, UserWord
from warpforth.ir import opcodes
from warpforth.ir.nodes import Value, integer_of, is_op
from warpforth.ir.types import Array, Space
from warpforth.words.entry import Need, Primitive, Word

_MOST_DEMANDS = 256
_SPACES = {Need.GLOBAL_ADDRESS: Space.GLOBAL, Need.SHARED_ADDRESS: Space.SHARED, Need.ADDRESS: None}
_WANTED = {Need.INTEGER: "an integer", Need.NUMBER: "an integer", Need.FLOAT: "a float"}


def _objection(kind: Kind, need: Need | None) -> str | None:
    """The code of the warning, if a value of this kind will not do."""
    if need is None:
        wrong = is_mixed(kind)
    elif need is Need.FLOAT:
        wrong = is_integral(kind) and kind != ZERO
    elif need in _SPACES:
        if (_SPACES[need] and space_of(kind) not in (None, _SPACES[need])) or _is_in_either_space(kind):
            return "address-space"
        wrong = is_float(kind) or is_integer(kind)
    else:
        wrong = need is not Need.ANY and (is_float(kind) or (need is Need.NUMBER and bool(arrays_of(kind))))
    return "type-mismatch" if wrong else None


def _is_in_either_space(kind: Kind) -> bool:
    return len({each.space for each in kind if isinstance(each, Array)}) > 1


def _described(kind: Kind) -> str:
    if _is_in_either_space(kind):
        return "one that is global on some paths and shared on others"
    if arrays := arrays_of(kind):
        names = one_of(sorted(quoted(array.name) for array in arrays))
        return f"an address in the {space_of(kind)} array {names}"
    return "a float" if is_float(kind) else "an integer"


def _complaint(word: str, kind: Kind, need: Need | None) -> str:
    if need is None:
        return f"an integer and a float meet at {word}"
    wanted = f"a {need}" if _SPACES.get(need) and arrays_of(kind) else _WANTED.get(need, "an address")
    return f"{word} needs {wanted}, but gets {_described(kind)}"


class Mismatches:
    def __init__(self, trace: Trace, kinds: Kinds) -> None:
        self.problems: list[Problem] = []
        self.demands: dict[tuple[Kind, Need | None], Demand] = {}
        # Values whose kind comes of a mistake that has been reported.
        self.suspect: set[Value] = set()
        self._trace = trace
        self._kinds = kinds
        for event in trace.events:
            if isinstance(event, Merge):
                self._check_merge(event)
            elif isinstance(event.word, UserWord):
                self._check_call(event, event.word)
            else:
                self._check_use(event, event.word)
                if event.results and is_op(event.results[0], opcodes.SELECT):
                    self._check_merge(Merge(event.token, event.results[0], event.args[:2], is_loop=False))

    def _is_suspect(self, value: Value) -> bool:
        return bool(self.suspect) and self._trace.resolve(value) in self.suspect

    def _defer(self, kind: Kind, need: Need | None, word: str) -> None:
        if not is_generic(kind) or need is Need.ANY or len(self.demands) >= _MOST_DEMANDS:
            return
        if need is Need.INTEGER and not any(isinstance(each, Input) for each in kind):
            return
        if need is not None or len(kind) > 1:
            self.demands.setdefault((kind, need), Demand(kind, need, word))

    def _check_use(self, use: Use, word: Word) -> None:
        needs = word.needs if isinstance(word, Primitive) else [Need.INTEGER] * len(use.args)
        for arg, need in zip(reversed(use.args), reversed(needs), strict=True):
            kind = self._kinds.of(arg)
            if self._is_suspect(arg):
                self.suspect.update(r for r in use.results if is_op(r, opcodes.ADD) or is_op(r, opcodes.SUB))
            elif code := _objection(kind, need):
                self._report_use(code, use, word, arg, need)
                self.suspect.update(use.results)
                return
            else:
                self._defer(kind, need, word.name)

    def _report_use(self, code: str, use: Use, word: Word, arg: Value, need: Need) -> None:
        kinds = [self._kinds.of(each) for each in use.args]
        kind, literal = self._kinds.of(arg), self._literal(arg)
        counterpart = word.counterpart if isinstance(word, Primitive) else None
        other_word = [Replacement(f"Change to `{counterpart}`", use.token, counterpart)] if counterpart else []
        fixes: Sequence[Replacement] = ()
        if _is_in_either_space(kind):
            note = "an access has one space: make it inside each path"
        elif code == "address-space":
            note, fixes = f"write `{counterpart}`", other_word
        elif need in _SPACES:
            swapped = len(kinds) == 2 and arrays_of(kinds[0])
            note = "the address goes on top: `value address !`" if swapped else "add it to an array's address"
        elif is_float(kind) and counterpart and all(is_float(each) or each == ZERO for each in kinds):
            note, fixes = f"for floats, write `{counterpart}`", other_word
        elif is_float(kind):
            note = "its bits would be read as an integer: convert it with `F>S`"
        elif need is Need.NUMBER:
            note = "scale the index, then add the address: `index CELLS ARRAY +`"
        elif counterpart and len(use.results) == 1 and all(map(is_integral, kinds)):
            note, fixes = f"for integers, write `{counterpart}`", other_word
        elif fixes := list(self._float_literals([arg])):
            note = f"write {quoted(fixes[0].text)}"
        else:
            note = "its bits would be read as a float: convert it with `S>F`"
        related = [Label(literal, f"this is {_described(kind)}")] if literal else []
        message = _complaint(quoted(use.token.text), kind, need)
        self.problems.append(Problem(code, use.token, message, "", related, note, fixes))

    def _check_call(self, use: Use, word: UserWord) -> None:
        assert word.summary
        if any(map(self._is_suspect, use.args)):
            self.suspect.update(use.results)
            return
        inputs = [self._kinds.of(arg) for arg in use.args]
        for demand in word.summary.demands:
            kind = substitute(demand.kind, inputs)
            if demand.need is None and any(map(is_mixed, inputs)):
                continue
            if code := _objection(kind, demand.need):
                message = f"inside {quoted(word.name)}, {_complaint(quoted(demand.word), kind, demand.need)}"
                self.problems.append(Problem(code, use.token, message))
                self.suspect.update(use.results)
                return
            self._defer(kind, demand.need, demand.word)

    def _check_merge(self, merge: Merge) -> None:
        kind = self._kinds.of(merge.value)
        # What comes round a loop is mixed because the loop's own param is.
        causes = merge.incoming[:1] if merge.is_loop else merge.incoming
        if any(map(self._is_suspect, merge.incoming)):
            self.suspect.add(merge.value)
        elif not is_mixed(kind):
            self._defer(kind, None, merge.token.text.upper())
        elif not any(is_mixed(self._kinds.of(value)) for value in causes):
            literals = [(self._literal(value), self._kinds.of(value)) for value in merge.incoming]
            related = [Label(token, f"this is {_described(kind)}") for token, kind in literals if token]
            message = _complaint(f"this {quoted(merge.token.text)}", kind, None)
            note = "nothing is converted where paths meet: make both floats, or both integers"
            fixes = list(self._float_literals(merge.incoming))
            self.problems.append(Problem("type-mismatch", merge.token, message, "", related, note, fixes))
            self.suspect.add(merge.value)

    def _literal(self, value: Value) -> Token | None:
        return self._trace.literals.get(self._trace.resolve(value))

    def _float_literals(self, values: Sequence[Value]) -> Iterator[Replacement]:
        for value in values:
            number, token = integer_of(self._trace.resolve(value)), self._literal(value)
            if number and token:
                yield Replacement(f"Change to `{number}.0`", token, f"{number}.0")

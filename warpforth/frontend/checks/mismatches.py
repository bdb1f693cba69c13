"""`type-mismatch`, `address-space` and `unknown-array`, and the demands that carry them across calls."""

from collections.abc import Iterator, Sequence

from warpforth import limits
from warpforth.dtypes import I64, TILES, to_f32
from warpforth.frontend.checks import accesses, tile_rules
from warpforth.frontend.kinds import (
    CELL,
    ZERO,
    Element,
    Input,
    Kind,
    Kinds,
    Plain,
    arrays_of,
    dtype_of,
    is_float,
    is_generic,
    is_integer,
    is_integral,
    is_mixed,
    space_of,
    substitute,
)
from warpforth.frontend.summary import Demand, UserWord
from warpforth.frontend.syntax.lexer import Token
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.walk.events import Merge, Trace, Use
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, Value, integer_of, is_op
from warpforth.ir.types import Array, Precision, Space
from warpforth.text import one_of, quoted
from warpforth.words import tiles
from warpforth.words.arrays import ArrayWord
from warpforth.words.entry import ELEMENTS_AT_ONCE, Need, Primitive, RawAccess, Word

_TILE_WORDS = frozenset(tiles.WORDS)
# A private array has no spelling of its own, and takes the plain one.
_SPACES: dict[Need | None, tuple[Space, ...]] = {
    Need.GLOBAL_ADDRESS: (Space.GLOBAL, Space.PRIVATE),
    Need.SHARED_ADDRESS: (Space.SHARED,),
    Need.ADDRESS: tuple(Space),
}
_WANTED = {Need.INTEGER: "an integer", Need.NUMBER: "an integer", Need.FLOAT: "a float"}
_MERGING = {opcodes.SELECT, *opcodes.INT_AND_FLOAT_FORMS}
_KEEP_THE_ARRAY = "start from an array's name or `X[]`, and only add to that; or use a word with a type, such as `F32@`"


def _objection(kind: Kind, need: Need | None, precision: Precision) -> str | None:
    """The code of the diagnostic, if a value of this kind will not do."""
    if need is None:
        wrong = is_mixed(kind)
    elif need is Need.FLOAT:
        wrong = (is_integral(kind) and kind != ZERO) or (precision.is_single and Plain.BITS in kind)
    elif need in ELEMENTS_AT_ONCE:
        if dtype := dtype_of(kind):
            return (
                "limit-exceeded"
                if dtype not in TILES and dtype.size * ELEMENTS_AT_ONCE[need] > limits.WIDEST_ACCESS
                else None
            )
        return None if is_generic(kind) or Plain.CELL in kind else "unknown-array"
    elif need in _SPACES:
        if space_of(kind) not in (None, *_SPACES[need]) or _is_in_either_space(kind):
            return "address-space"
        wrong = is_float(kind) or is_integer(kind)
    elif need in (Need.ANY, Need.ELEMENT) or need in tile_rules.NEEDS:
        wrong = False
    else:
        wrong = is_float(kind) or (need is Need.NUMBER and bool(arrays_of(kind)))
    return "type-mismatch" if wrong else None


def _settled(demand: Demand) -> Demand:
    """Once an address's array is known, so is what must be stored through it."""
    if demand.need is not Need.ELEMENT or is_generic(demand.address) or dtype_of(demand.address) in TILES:
        return demand
    dtype = dtype_of(demand.address)
    return Demand(
        demand.kind, Need.ANY if dtype is None else Need.FLOAT if dtype.is_float else Need.INTEGER, demand.word
    )


def _is_in_either_space(kind: Kind) -> bool:
    return len({each.space for each in kind if isinstance(each, Array)}) > 1


def _described(kind: Kind) -> str:
    if _is_in_either_space(kind):
        first, second, *_ = sorted({each.space for each in kind if isinstance(each, Array)})
        return f"one that is {first} on some paths and {second} on others"
    if arrays := arrays_of(kind):
        names = one_of(sorted(quoted(array.name) for array in arrays))
        return f"an address in the {space_of(kind)} array {names}"
    return "a float" if is_float(kind) else "a 64-bit cell" if Plain.BITS in kind else "an integer"


def _complaint(word: str, kind: Kind, need: Need | None) -> str:
    if need is None:
        return f"an integer and a float meet at {word}"
    if need in ELEMENTS_AT_ONCE:
        return _complaint_of_array(word, kind, ELEMENTS_AT_ONCE[need])
    wanted = f"a {need}" if need in _SPACES and need is not Need.ADDRESS and arrays_of(kind) else _WANTED.get(need)
    return f"{word} needs {wanted or 'an address'}, but gets {_described(kind)}"


def _complaint_of_array(word: str, kind: Kind, elements: int) -> str:
    if dtype := dtype_of(kind):
        return (
            f"{word} would move {elements} of {dtype}, which is {elements * dtype.size} bytes, "
            f"and an access has at most {limits.WIDEST_ACCESS}"
        )
    if arrays := arrays_of(kind):
        choices = one_of(sorted(f"{quoted(array.name)} ({array.dtype})" for array in arrays))
        return f"{word} needs one element type, but its address may be in {choices}"
    is_described = is_float(kind) or is_integer(kind) or _is_in_either_space(kind)
    found = _described(kind) if is_described else "one whose array cannot be told"
    return f"{word} needs an address into a known array, but gets {found}"


class Mismatches:
    def __init__(self, trace: Trace, kinds: Kinds) -> None:
        self.problems: list[Problem] = []
        self.demands: dict[Demand, Demand] = {}
        # Values whose kind comes of a mistake that has been reported.
        self.suspect: set[Value] = set()
        self._fatal = False
        self._trace = trace
        self._kinds = kinds
        for event in trace.events:
            if isinstance(event, Merge):
                self._check_merge(event)
            elif isinstance(event.word, UserWord):
                self._check_call(event, event.word)
            else:
                self._check_use(event, event.word)
                if event.results and isinstance(event.results[0], Op) and event.results[0].opcode in _MERGING:
                    self._check_merge(Merge(event.token, event.results[0], event.args[:2], is_loop=False))

    def _is_suspect(self, value: Value) -> bool:
        return bool(self.suspect) and self._trace.resolve(value) in self.suspect

    def _report(self, problem: Problem) -> None:
        self.problems.append(problem)
        self._fatal |= problem.is_fatal

    def _defer(self, demand: Demand) -> None:
        kind, need = demand.kind, demand.need
        if need is Need.TILE_OR_ANY or not is_generic(kind | demand.address):
            return
        if need in (Need.INTEGER, Need.ANY) and not any(isinstance(each, (Input, Element)) for each in kind):
            return
        if need is not None or len(kind) > 1:
            self.demands.setdefault(demand._replace(word=""), demand)

    def _check_use(self, use: Use, word: Word) -> None:
        needs = word.needs if isinstance(word, Primitive) else [Need.INTEGER] * len(use.args)
        if word in _TILE_WORDS and not self._trace.precision.is_single:
            self._report_tile(use, f"{quoted(use.token.text)} needs `\\! precision f32`, as a tile's sums have")
            return
        pairs = [
            (arg, _settled(Demand(self._kinds.of(arg), need, word.name, self._partner(use, need))))
            for arg, need in zip(reversed(use.args), reversed(needs), strict=True)
        ]
        # A fatal error comes first, and is given even if a milder one has led to it: or compiling would fail later.
        if self._refuses_tiles(use, [demand for _, demand in pairs]):
            return
        for arg, demand in pairs[::-1] if needs and needs[0] in ELEMENTS_AT_ONCE else pairs:
            need = demand.need
            if self._is_suspect(arg) and need in ELEMENTS_AT_ONCE and self._fatal:
                self.suspect.update(use.results)
                return
            if self._is_suspect(arg) and need not in ELEMENTS_AT_ONCE:
                self.suspect.update(r for r in use.results if is_op(r, opcodes.ADD) or is_op(r, opcodes.SUB))
            elif demand.need and (code := _objection(demand.kind, demand.need, self._trace.precision)):
                self._report_use(code, use, word, arg, demand.need)
                self.suspect.update(use.results)
                return
            else:
                self._defer(demand)
        if isinstance(word, RawAccess) and not any(map(self._is_suspect, use.args)):
            *given, address = map(self._kinds.of, use.args)
            # Only for `!` and a copy does the kind of what is stored matter here.
            kind = frozenset() if not given else given[0] if word.moved in (None, I64) else CELL
            self._check_declared_type(use, Demand(kind, Need.DECLARED_TYPE, word.name, address, word.moved))

    def _check_declared_type(self, use: Use, demand: Demand) -> bool:
        """Returns whether it is met, as far as can be told here."""
        found = accesses.contradiction(demand, self._trace.precision)
        if found is None:
            self._defer(demand)
            return True
        message = f"{quoted(use.token.text)} {found.complaint}"
        if isinstance(use.word, UserWord):
            message = f"inside {quoted(use.word.name)}, {quoted(demand.word)} {found.complaint}"
        self._report(Problem("type-mismatch", use.token, message, help=found.help))
        self.suspect.update(use.results)
        return False

    def _refuses_tiles(self, use: Use, demands: Sequence[Demand]) -> bool:
        for demand in demands:
            if complaint := tile_rules.complaint(demand):
                is_call = isinstance(use.word, UserWord)
                message = complaint.format(word=quoted(demand.word if is_call else use.token.text))
                self._report_tile(use, f"inside {quoted(use.word.name)}, {message}" if is_call else message)
                return True
            if demand.need in tile_rules.NEEDS or demand.need in ELEMENTS_AT_ONCE:
                self._defer(demand)  # whatever warning may follow
        return False

    def _partner(self, use: Use, need: Need) -> Kind:
        """The kind that decides what will do for an input."""
        if need is Need.ELEMENT:
            return frozenset({use.word.array}) if isinstance(use.word, ArrayWord) else self._kinds.of(use.args[-1])
        return self._kinds.of(use.args[-2]) if need is Need.TILE_B else frozenset()

    def _report_tile(self, event: Use | Merge, message: str) -> None:
        values = (event.args, event.results) if isinstance(event, Use) else (event.incoming, [event.value])
        if not (self._fatal and (not self._trace.precision.is_single or any(map(self._is_suspect, values[0])))):
            self._report(Problem("tile-mismatch", event.token, message))
        self.suspect.update(values[1])

    def _report_use(self, code: str, use: Use, word: Word, arg: Value, need: Need) -> None:
        kinds = [self._kinds.of(each) for each in use.args]
        kind, literal = self._kinds.of(arg), self._literal(arg)
        counterpart = word.counterpart if isinstance(word, Primitive) else None
        other_word = [Replacement(f"Change to `{counterpart}`", use.token, counterpart)] if counterpart else []
        fixes: Sequence[Replacement] = ()
        if _is_in_either_space(kind):
            note = "an access has one space: make it inside each path"
        elif code == "address-space":
            note, fixes = f"write `{counterpart}`" if counterpart else word.description, other_word
        elif code == "limit-exceeded":
            note = "move fewer elements at a time"
        elif code == "unknown-array":
            swapped = len(kinds) > 1 and arrays_of(kinds[0] if arg is use.args[-1] else kinds[-1])
            note = f"its effect is `( {word.effect} )`" if swapped else _KEEP_THE_ARRAY
        elif need is Need.FLOAT and Plain.BITS in kind:
            note = "`@` moves 64 bits, and a float now has 32: load it with `[]@` or `F@`, or use `BITS>F`"
        elif need in _SPACES:
            swapped = len(kinds) == 2 and arrays_of(kinds[0])
            note = "the address goes on top: `value address !`" if swapped else "add it to an array's address"
        elif is_float(kind) and counterpart and all(is_float(each) or each == ZERO for each in kinds):
            note, fixes = f"for floats, write `{counterpart}`", other_word
        elif is_float(kind) and word.inputs[-1:] == ["flag"]:
            note = "a float is no flag: compare it, as in `0.0 F<>`"
        elif is_float(kind) and counterpart and len(kinds) == 2:
            note = f"convert the integer with `S>F`, and write `{counterpart}`"
        elif is_float(kind):
            note = "its bits would be read as an integer: `F>S` truncates it, and `F>BITS` gives the bits"
        elif need is Need.NUMBER and not (isinstance(word, Primitive) and word.pure):
            note = "it takes an index, which counts elements"
        elif need is Need.NUMBER:
            note = "scale the index, then add the address: `index CELLS ARRAY +`"
        elif counterpart == "/" and all(map(is_integral, kinds)):  # which would give another quotient
            note = "make both floats, with a point or with `S>F`; or write `/`, which truncates"
        elif counterpart and len(use.results) == 1 and all(map(is_integral, kinds)):
            note, fixes = f"for integers, write `{counterpart}`; or convert them with `S>F`", other_word
        elif fixes := list(self._float_literals([arg])):
            note = f"write {quoted(fixes[0].text)}"
        else:
            note = "its bits would be read as a float: convert it with `S>F`"
        related = [Label(literal, f"this is {_described(kind)}")] if literal else []
        message = _complaint(quoted(use.token.text), kind, need)
        self._report(Problem(code, use.token, message, "", related, note, fixes))

    def _check_call(self, use: Use, word: UserWord) -> None:
        assert word.summary
        inputs = [self._kinds.of(arg) for arg in use.args]
        demands = [
            _settled(inner._replace(kind=substitute(inner.kind, inputs), address=substitute(inner.address, inputs)))
            for inner in sorted(word.summary.demands, key=lambda demand: demand.need not in ELEMENTS_AT_ONCE)
        ]
        if self._refuses_tiles(use, demands):
            return
        if any(map(self._is_suspect, use.args)):
            self.suspect.update(use.results)
            demands = [demand for demand in demands if demand.need in ELEMENTS_AT_ONCE and not self._fatal]
        for demand in demands:
            kind = demand.kind
            if demand.need is None and any(map(is_mixed, inputs)):
                continue
            if demand.need is Need.DECLARED_TYPE:
                if self._check_declared_type(use, demand):
                    continue
                return
            if code := _objection(kind, demand.need, self._trace.precision):
                message = f"inside {quoted(word.name)}, {_complaint(quoted(demand.word), kind, demand.need)}"
                self._report(Problem(code, use.token, message))
                self.suspect.update(use.results)
                return
            self._defer(demand)

    def _check_merge(self, merge: Merge) -> None:
        kind = self._kinds.of(merge.value)
        # What comes round a loop is mixed because the loop's own param is.
        causes = merge.incoming[:1] if merge.is_loop else merge.incoming
        if complaint := tile_rules.complaint(Demand(kind, None, "")):
            self._report_tile(merge, complaint.format(word=f"this {quoted(merge.token.text)}"))
        elif any(map(self._is_suspect, merge.incoming)):
            self.suspect.add(merge.value)
        elif not is_mixed(kind):
            self._defer(Demand(kind, None, merge.token.text.upper()))
        elif not any(is_mixed(self._kinds.of(value)) for value in causes):
            literals = [(self._literal(value), self._kinds.of(value)) for value in merge.incoming]
            related = [Label(token, f"this is {_described(kind)}") for token, kind in literals if token]
            message = _complaint(f"this {quoted(merge.token.text)}", kind, None)
            note = "nothing is converted where paths meet: make both floats, or both integers"
            fixes = list(self._float_literals(merge.incoming))
            self._report(Problem("type-mismatch", merge.token, message, "", related, note, fixes))
            self.suspect.add(merge.value)

    def _literal(self, value: Value) -> Token | None:
        return self._trace.literals.get(self._trace.resolve(value))

    def _is_exact(self, number: int) -> bool:
        return number == (to_f32(number) if self._trace.precision.is_single else float(number))

    def _float_literals(self, values: Sequence[Value]) -> Iterator[Replacement]:
        for value in values:
            number, token = integer_of(self._trace.resolve(value)), self._literal(value)
            # Digits in another base may be a float's bits, and a long number would be rounded.
            if number and token and token.text.lstrip("+-").isdecimal() and self._is_exact(number):
                yield Replacement(f"Change to `{number}.0`", token, f"{number}.0")

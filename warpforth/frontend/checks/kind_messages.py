"""Writes the messages, the advice and the fixes for values of the wrong kind."""

from collections.abc import Iterator, Sequence

from warpforth import limits
from warpforth.dtypes import to_f32
from warpforth.frontend.checks.kind_rules import SPACES, is_in_either_space
from warpforth.frontend.kinds import (
    ZERO,
    BaseKind,
    Kind,
    Kinds,
    arrays_of,
    dtype_of,
    is_float,
    is_integer,
    is_integral,
    space_of,
)
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import Merge, UnitGraph, Use
from warpforth.ir.nodes import Value, integer_of
from warpforth.ir.types import Array
from warpforth.text import one_of, quoted
from warpforth.words.stack import FloatShuffle
from warpforth.words.word import ELEMENTS_AT_ONCE, Need, Primitive, Word

_WANTED = {Need.INTEGER: "an integer", Need.PLAIN_INTEGER: "an integer", Need.FLOAT: "a float"}
_KEEP_THE_ARRAY = "start from an array's name or `X[]`, and only add to that; or use a word with a type, such as `F32@`"
_FROM_A_RECORD = "it takes the address of a record, such as `i X[]` gives for an array of them"
_ONE_STACK = "floats have no stack of their own: if a value below is meant, reorder them or name them, `{ n F: x }`"


def _describe_kind(kind: Kind) -> str:
    if is_in_either_space(kind):
        first, second, *_ = sorted({each.space for each in kind if isinstance(each, Array)})
        return f"one that is {first} on some paths and {second} on others"
    if arrays := arrays_of(kind):
        names = one_of(sorted(quoted(array.name) for array in arrays))
        return f"an address in the {space_of(kind)} array {names}"
    return "a float" if is_float(kind) else "a 64-bit cell" if BaseKind.BITS in kind else "an integer"


def mismatch_message(word: str, kind: Kind, need: Need | None) -> str:
    """Says what a word needs and what it gets. `word` is quoted already."""
    if need is None:
        return f"an integer and a float meet at {word}"
    if need is Need.INTEGER_ARRAY and (dtype := dtype_of(kind)):
        return f"{word} needs an array of integers, but gets one of {dtype}"
    if need in ELEMENTS_AT_ONCE:
        return _array_message(word, kind, ELEMENTS_AT_ONCE[need])
    wanted = f"a {need}" if need in SPACES and need is not Need.ADDRESS and arrays_of(kind) else _WANTED.get(need)
    return f"{word} needs {wanted or 'an address'}, but gets {_describe_kind(kind)}"


def _array_message(word: str, kind: Kind, elements: int) -> str:
    if dtype := dtype_of(kind):
        return (
            f"{word} would move {elements} of {dtype}, which is {elements * dtype.size} bytes, "
            f"and an access has at most {limits.WIDEST_ACCESS}"
        )
    if arrays := arrays_of(kind):
        choices = one_of(sorted(f"{quoted(array.name)} ({array.dtype})" for array in arrays))
        return f"{word} needs one element type, but its address may be in {choices}"
    is_described = is_float(kind) or is_integer(kind) or is_in_either_space(kind)
    found = _describe_kind(kind) if is_described else "one whose array cannot be told"
    return f"{word} needs an address into a known array, but gets {found}"


class KindMessages:
    """Makes the problems for one unit's kind errors, with advice and fixes that suit the values involved."""

    def __init__(self, graph: UnitGraph, kinds: Kinds) -> None:
        self._graph = graph
        self._kinds = kinds

    def for_use(self, code: str, use: Use, word: Word, arg: Value, need: Need) -> Problem:
        """Reports that `arg` does not meet a built-in word's need, with the advice most likely to apply."""
        kinds = [self._kinds.of(each) for each in use.args]
        kind, literal = self._kinds.of(arg), self._literal(arg)
        counterpart = word.counterpart if isinstance(word, Primitive) else None
        other_word = [Replacement(f"Change to `{counterpart}`", use.token, counterpart)] if counterpart else []
        fixes: Sequence[Replacement] = ()
        if is_in_either_space(kind):
            note = "an access has one space: make it inside each path"
        elif code == "address-space":
            note, fixes = f"write `{counterpart}`" if counterpart else word.description, other_word
        elif code == "limit-exceeded":
            note = "move fewer elements at a time"
        elif code == "unknown-array":
            swapped = len(kinds) > 1 and arrays_of(kinds[0] if arg is use.args[-1] else kinds[-1])
            note = f"its effect is `( {word.effect} )`" if swapped else _KEEP_THE_ARRAY
            note = _FROM_A_RECORD if need is Need.RECORD else note
        elif need is Need.INTEGER_ARRAY:
            note = "to change a float's bits, repeat an `ATOMIC-CAS`, or keep them in an array of integers"
        elif need is Need.FLOAT and BaseKind.BITS in kind:
            note = "`@` moves 64 bits, and a float now has 32: load it with `[]@` or `F@`, or use `BITS>F`"
        elif need in SPACES:
            swapped = len(kinds) == 2 and arrays_of(kinds[0])
            note = "the address goes on top: `value address !`" if swapped else "add it to an array's address"
        elif is_float(kind) and counterpart and all(is_float(each) or each == ZERO for each in kinds):
            note, fixes = f"for floats, write `{counterpart}`", other_word
        elif is_float(kind) and word.inputs[-1:] == ["flag"]:
            note = "a float is no flag: compare it, as in `0.0 F<>`"
        elif is_float(kind) and counterpart and len(kinds) == 2:
            note = f"convert the integer with `S>F`, and write `{counterpart}`"
        elif is_float(kind) and use.beneath and literal and literal.key.endswith("e"):
            note = _ONE_STACK  # `0e` is the spelling of Forths with a float stack, and nobody writes it to convert it
        elif is_float(kind):
            note = "its bits would be read as an integer: `F>S` truncates it, and `F>BITS` gives the bits"
        elif need is Need.PLAIN_INTEGER and not (isinstance(word, Primitive) and word.pure):
            note = "it takes an index, which counts elements"
        elif need is Need.PLAIN_INTEGER:
            note = "scale the index, then add the address: `index CELLS ARRAY +`"
        elif counterpart == "/" and all(map(is_integral, kinds)):  # no fix, since `/` gives another quotient
            note = "make both floats, with a point or with `S>F`; or write `/`, which truncates"
        elif counterpart and len(use.results) == 1 and all(map(is_integral, kinds)):
            note, fixes = f"for integers, write `{counterpart}`; or convert them with `S>F`", other_word
        elif fixes := list(self._float_literals([arg])):
            note = f"write {quoted(fixes[0].text)}"
        else:
            note = "its bits would be read as a float: convert it with `S>F`"
        if (reminder := self.one_stack_note(use, kind, need)) and isinstance(word, FloatShuffle):
            note, fixes = reminder, ()
        elif reminder and not fixes and note != reminder:
            note = f"{note}; and {reminder}"
        related = [Label(literal, f"this is {_describe_kind(kind)}")] if literal else []
        message = mismatch_message(quoted(use.token.text), kind, need)
        return Problem(code, use.token, message, related=related, help=note, fixes=fixes)

    def one_stack_note(self, use: Use, kind: Kind, need: Need | None) -> str:
        """Returns advice if a word would have got the kind that it needs, had floats a stack of their own."""
        others = [use.beneath, *(use.args if isinstance(use.word, UserWord) else ())]
        kinds = [self._kinds.of(value) for value in others if value]
        if need is Need.FLOAT:
            return _ONE_STACK if any(map(is_float, kinds)) else ""
        return _ONE_STACK if need and is_float(kind) and any(map(is_integral, kinds)) else ""

    def for_merge(self, merge: Merge) -> Problem:
        """Reports that an integer and a float meet."""
        literals = [(self._literal(value), self._kinds.of(value)) for value in merge.incoming]
        related = [Label(token, f"this is {_describe_kind(kind)}") for token, kind in literals if token]
        message = mismatch_message(f"this {quoted(merge.token.text)}", self._kinds.of(merge.value), None)
        note = "nothing is converted where paths meet: make both floats, or both integers"
        fixes = list(self._float_literals(merge.incoming))
        return Problem("type-mismatch", merge.token, message, related=related, help=note, fixes=fixes)

    def _literal(self, value: Value) -> Token | None:
        return self._graph.literals.get(self._graph.resolve(value))

    def _is_exact(self, number: int) -> bool:
        """Whether a float of the kernel's precision holds this integer exactly."""
        return number == (to_f32(number) if self._graph.precision.is_single else float(number))

    def _float_literals(self, values: Sequence[Value]) -> Iterator[Replacement]:
        """Yields a fix for each of the values that is an integer literal, which makes it a float."""
        for value in values:
            number, token = integer_of(self._graph.resolve(value)), self._literal(value)
            # Digits in another base may be a float's bits, and a long number would be rounded.
            if number and token and token.text.lstrip("+-").isdecimal() and self._is_exact(number):
                yield Replacement(f"Change to `{number}.0`", token, f"{number}.0")

"""Integers and addresses as sums of terms, which is how the checker proves things about them."""

from collections.abc import Hashable
from functools import lru_cache, reduce
from typing import NamedTuple

from warpforth.dtypes import wrap
from warpforth.frontend.walk.events import Trace
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import Counter, counter_of
from warpforth.ir.attributes import LANE, WARP_ID, Register, RegisterKind
from warpforth.ir.nodes import Loop, Op, Value, integer_of, is_op, walk
from warpforth.ir.types import Array

_MOST_TERMS = 16
# What a value depends on, where that cannot be told.
ANYTHING = "anything"


class BlockStart(NamedTuple):
    """`BID-X BDIM-X *`, the other half of `GLOBAL-ID`."""

    axis: int


class Linear(NamedTuple):
    """A term is a register, a param, an array's start, a loop (its count of iterations so far) or a value."""

    constant: int
    terms: dict[Hashable, int]
    # The terms that count up from 0 (see `counts_up`) and that have a say in this, linearly or not.
    depends: frozenset[Hashable] = frozenset()

    @property
    def array(self) -> Array | None:
        """The one that this is an address into."""
        arrays = [term for term in self.terms if isinstance(term, Array)]
        return arrays[0] if len(arrays) == 1 and self.terms[arrays[0]] == 1 else None

    def plus(self, other: "Linear", factor: int = 1) -> "Linear":
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = wrap(terms.get(term, 0) + coefficient * factor)
        kept = {term: coefficient for term, coefficient in terms.items() if coefficient}
        return Linear(wrap(self.constant + other.constant * factor), kept, _union(self.depends, other.depends))


_ZERO = Linear(0, {})
_ON_ANYTHING = frozenset[Hashable]({ANYTHING})


def _union(a: frozenset[Hashable], b: frozenset[Hashable]) -> frozenset[Hashable]:
    """Makes no new set if one of the two will do, as it nearly always will."""
    return a if b <= a else b if a <= b else a | b


@lru_cache(maxsize=1024)
def _of_source(source: Hashable) -> Linear:
    """Of a register, a param or an array's start."""
    if source in (LANE, WARP_ID):
        return Linear(0, {source: 1}, _ON_ANYTHING)  # a test of one may single out any threads
    return Linear(0, {source: 1}, frozenset({source} if counts_up(source) else ()))


def counts_up(term: Hashable) -> bool:
    """Whether the term is 0 for the first thread or iteration, and grows from there."""
    return isinstance(term, (Loop, BlockStart)) or (
        isinstance(term, Register) and term.kind in (RegisterKind.TID, RegisterKind.BID)
    )


def _element_address(array: Array, indices: list[Linear]) -> Linear | None:
    position = indices[0]
    for extent, index in zip(array.shape[1:], indices[1:], strict=True):
        if not isinstance(extent, int):
            return None
        position = index.plus(position, extent)
    return Linear(0, {array: 1}).plus(position, array.dtype.size)


class LinearForms:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._forms: dict[Value, Linear] = {}
        self.counters: dict[Hashable, Counter] = {}  # by each one's variable
        for node in walk(trace.body):
            if isinstance(node, Op):
                form = self._of_op(node)
                self._forms[node] = form if len(form.terms) <= _MOST_TERMS else Linear(0, {node: 1}, form.depends)
            elif isinstance(node, Loop) and (counter := counter_of(node)):
                self.counters[counter.variable] = counter
                step = self.of(counter.step)
                if not step.terms:
                    iterations = Linear(0, {node: 1}, frozenset({node}))
                    self._forms[counter.variable] = self.of(counter.start).plus(iterations, step.constant)

    def of(self, value: Value) -> Linear:
        value = self._trace.resolve(value)
        if (number := integer_of(value)) is not None:
            return Linear(number, {})
        return self._forms.get(value) or Linear(0, {value: 1}, _ON_ANYTHING)

    def _of_op(self, op: Op) -> Linear:
        opcode = op.opcode
        if opcode in (opcodes.REGISTER, opcodes.PARAM, opcodes.ADDRESS):
            return _of_source(op.attribute)
        args = [self.of(arg) for arg in op.args]
        if opcode is opcodes.REINTERPRET:
            return args[0]
        if opcode is opcodes.ADD or opcode is opcodes.SUB:
            return args[0].plus(args[1], 1 if opcode is opcodes.ADD else -1)
        if opcode is opcodes.SHL and not args[1].terms and 0 <= args[1].constant < 64:
            return _ZERO.plus(args[0], 1 << args[1].constant)
        depends = reduce(_union, [arg.depends for arg in args], _ZERO.depends)
        if opcode is opcodes.ADVANCE and (array := args[0].array):
            return args[0].plus(args[1], array.dtype.size)
        if opcode is opcodes.INDEX and (address := _element_address(op.attribute_as(Array), args)):
            return address
        if opcode is opcodes.MUL:
            for scaled, factor in (args, reversed(args)):
                if not factor.terms:
                    return _ZERO.plus(scaled, factor.constant)
            registers = {arg.attribute for arg in op.args if isinstance(arg, Op) and is_op(arg, opcodes.REGISTER)}
            for axis in range(3):
                if registers == {Register(RegisterKind.BID, axis), Register(RegisterKind.BDIM, axis)}:
                    return Linear(0, {BlockStart(axis): 1}, depends | {BlockStart(axis)})
        return Linear(0, {op: 1}, depends)

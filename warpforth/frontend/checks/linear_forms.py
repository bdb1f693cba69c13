"""Writes integers and addresses as linear combinations of terms, from which the checker proves facts about them."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from warpforth.dtypes import wrap
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import Counter, counter_of
from warpforth.ir.attributes import LANE, WARP_ID, Member, Register, RegisterKind
from warpforth.ir.nodes import Loop, Op, Value, integer_of, is_op, loops_in
from warpforth.ir.types import Array

_MAX_TERMS = 16
# In `depends`: the value may depend on any term.
ANYTHING = "anything"


class BlockStart(NamedTuple):
    """The term `BID-X BDIM-X *`, along an axis: the global index of the block's first thread."""

    axis: int


class LinearForm(NamedTuple):
    """A constant plus a sum of terms, each with a coefficient.

    A term is a register, a param, an array's start, a loop (standing for its iterations so far), or any other value.
    """

    constant: int
    terms: dict[Hashable, int]
    # The terms that count up from 0 (see `counts_up`) and on which this depends, linearly or not.
    depends: frozenset[Hashable] = frozenset()

    @property
    def array(self) -> Array | None:
        """The array that this is an address into, if there is exactly one."""
        arrays = [term for term in self.terms if isinstance(term, Array)]
        return arrays[0] if len(arrays) == 1 and self.terms[arrays[0]] == 1 else None

    @property
    def field(self) -> Op | None:
        """The operation that gave the start of the field that this is an address into, if there is exactly one."""
        starts = [term for term in self.terms if isinstance(term, Op) and term.opcode is opcodes.FIELD]
        return starts[0] if len(starts) == 1 and self.terms[starts[0]] == 1 else None

    def plus(self, other: "LinearForm", factor: int = 1) -> "LinearForm":
        """Returns `self + factor * other`, wrapping at 64 bits."""
        terms = dict(self.terms) if other.terms else self.terms
        for term, coefficient in other.terms.items():
            if total := wrap(terms.get(term, 0) + coefficient * factor):
                terms[term] = total
            else:
                terms.pop(term, None)
        return LinearForm(wrap(self.constant + other.constant * factor), terms, _union(self.depends, other.depends))


_ZERO = LinearForm(0, {})
_ON_ANYTHING = frozenset[Hashable]({ANYTHING})


def _union(a: frozenset[Hashable], b: frozenset[Hashable]) -> frozenset[Hashable]:
    """Joins two sets, reusing one of them if it holds the other, as it nearly always does."""
    return a if b <= a else b if a <= b else a | b


@lru_cache(maxsize=1024)
def _of_source(source: Hashable) -> LinearForm:
    """Returns the form of a register, a param or an array's start."""
    if source in (LANE, WARP_ID):
        return LinearForm(0, {source: 1}, _ON_ANYTHING)  # a test of one may single out any threads
    return LinearForm(0, {source: 1}, frozenset({source} if counts_up(source) else ()))


def counts_up(term: Hashable) -> bool:
    """Whether the term is 0 for the first thread or iteration, and grows from there."""
    if isinstance(term, Register):
        return term.kind in (RegisterKind.TID, RegisterKind.BID)
    return isinstance(term, (Loop, BlockStart))


def _element_address(array: Array, indices: list[LinearForm]) -> LinearForm | None:
    """Returns the address of an element, or None if a stride is not known when compiling."""
    position = indices[0]
    for extent, index in zip(array.shape[1:], indices[1:], strict=True):
        if not isinstance(extent, int):
            return None
        position = index.plus(position, extent)
    return LinearForm(0, {array: 1}).plus(position, array.dtype.size)


class LinearForms:
    """The linear form of every value in a unit's graph. They are worked out when the first is asked for."""

    def __init__(self, graph: UnitGraph) -> None:
        self._graph = graph
        self._forms: dict[Value, LinearForm] = {}
        self._is_filled = False
        counters = filter(None, map(counter_of, loops_in(graph.body)))
        self.counters: dict[Hashable, Counter] = {each.variable: each for each in counters}

    def _fill(self) -> None:
        self._is_filled = True
        for node in self._graph.nodes:
            if isinstance(node, Op):
                form = self._of_op(node)
                self._forms[node] = form if len(form.terms) <= _MAX_TERMS else LinearForm(0, {node: 1}, form.depends)
            elif isinstance(node, Loop) and (counter := counter_of(node)):
                step = self.of(counter.step)
                if not step.terms:
                    iterations = LinearForm(0, {node: 1}, frozenset({node}))
                    self._forms[counter.variable] = self.of(counter.start).plus(iterations, step.constant)

    def of(self, value: Value) -> LinearForm:
        if type(value) is Op and (form := self._forms.get(value)):
            return form
        if not self._is_filled:
            self._fill()
        value = self._graph.resolve(value)
        if (number := integer_of(value)) is not None:
            return LinearForm(number, {})
        return self._forms.get(value) or LinearForm(0, {value: 1}, _ON_ANYTHING)

    def _of_op(self, op: Op) -> LinearForm:
        opcode = op.opcode
        if opcode in (opcodes.REGISTER, opcodes.PARAM, opcodes.ADDRESS):
            return _of_source(op.attribute)
        if opcode is opcodes.IN_ROLE:
            return LinearForm(0, {op: 1}, frozenset({Register(RegisterKind.TID, 0)}))
        args = list(map(self.of, op.args))
        if opcode is opcodes.REINTERPRET and not args[0].field:
            return args[0]
        if opcode is opcodes.ADD or opcode is opcodes.SUB:
            return args[0].plus(args[1], 1 if opcode is opcodes.ADD else -1)
        if opcode is opcodes.SHL and not args[1].terms and 0 <= args[1].constant < 64:
            return _ZERO.plus(args[0], 1 << args[1].constant)
        depends = _ZERO.depends
        for arg in args:
            depends = _union(depends, arg.depends)
        if opcode is opcodes.ADVANCE and (array := args[0].array):
            return args[0].plus(args[1], array.dtype.size)
        if opcode is opcodes.ADVANCE and (start := args[0].field):
            return args[0].plus(args[1], start.attribute_as(Member).field.dtype.size)
        if opcode is opcodes.INDEX and (address := _element_address(op.attribute_as(Array), args)):
            return address
        if opcode is opcodes.MUL:
            for scaled, factor in (args, reversed(args)):
                if not factor.terms:
                    return _ZERO.plus(scaled, factor.constant)
            registers = {arg.attribute for arg in op.args if isinstance(arg, Op) and is_op(arg, opcodes.REGISTER)}
            for axis in range(3):
                if registers == {Register(RegisterKind.BID, axis), Register(RegisterKind.BDIM, axis)}:
                    return LinearForm(0, {BlockStart(axis): 1}, depends | {BlockStart(axis)})
        return LinearForm(0, {op: 1}, depends)

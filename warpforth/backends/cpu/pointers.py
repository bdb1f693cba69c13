"""Turns every address into an offset, and gives every access the start and size of its array.

Afterwards a load takes (base, size, offset), a store takes a value and those three, and no value is
a pointer. An address is checked against the array that it came from, whatever lies next to that.
"""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Function, Node, Op, Value
from warpforth.ir.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Pointer


class Reach(NamedTuple):
    """The attribute of a load or store."""

    dtype: DType
    arrays: tuple[Array, ...]


def split_pointers(function: Function) -> list[Node]:
    return _Splitter(function).rewrite(function.body)


def _has_many_arrays(value: Value) -> bool:
    return isinstance(value.type, Pointer) and len(value.type.arrays) > 1


class _Splitter(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self._function = function
        # The base and size that travel with an address whose array is chosen at run time.
        self._carried: dict[Value, list[Value]] = {}

    def declare(self, old: Value) -> list[Value]:
        count = 3 if _has_many_arrays(old) else 1
        parts = [Value(Basic.INT if isinstance(old.type, Pointer) else old.type) for _ in range(count)]
        self.forward(old, iter(parts))
        return parts

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return [self.value(arg), *(self._bounds(arg) if _has_many_arrays(bound) else ())]

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        self.values[old] = next(supplied)
        if _has_many_arrays(old):
            self._carried[old] = [next(supplied), next(supplied)]

    def _bounds(self, address: Value) -> list[Value]:
        assert isinstance(address.type, Pointer)
        return self._carried.get(address) or self._bounds_of(*address.type.arrays)

    def _bounds_of(self, array: Array) -> list[Value]:
        return [self.op(opcodes.ADDRESS, attribute=array, type=Basic.INT), Const(array.size)]

    def rewrite_op(self, old: Op) -> Value:
        args = [self.value(arg) for arg in old.args]
        match old.opcode:
            case opcodes.ADDRESS:
                return Const(0)
            case opcodes.OFFSET:
                if _has_many_arrays(old):
                    self._carried[old] = self._bounds(old.args[0])
                return self.op(opcodes.ADD, *args)
            case opcodes.SELECT if isinstance(old.type, Pointer):
                if _has_many_arrays(old):
                    pairs = zip(*map(self._bounds, old.args[1:]), strict=True)
                    self._carried[old] = [self.op(opcodes.SELECT, args[0], *pair) for pair in pairs]
                return self.op(opcodes.SELECT, *args)
            case opcodes.ADDRESS_BITS:
                return self.op(opcodes.ADD, self._bounds(old.args[0])[0], args[0])
            case opcodes.BITS_ADDRESS:
                return args[0]
            case opcodes.LOAD | opcodes.STORE:
                address = old.args[-1]
                assert isinstance(address.type, Pointer)
                reach = Reach(old.attribute.dtype, self._function.reached_by(address.type))
                place = [*self._bounds(address), args[-1]] if address.type.arrays else self._find(args[-1], reach)
                return self.op(old.opcode, *args[:-1], *place, attribute=reach, type=old.type)
        return super().rewrite_op(old)

    def _find(self, address: Value, reach: Reach) -> list[Value]:
        """Looks for an array that holds the access. With none, the size is 0."""
        found: list[Value] = [Const(0), Const(0)]
        for array in reach.arrays:
            bounds = self._bounds_of(array)
            offset = self.op(opcodes.SUB, address, bounds[0])
            fits = self.op(opcodes.ULT, offset, max(array.size - reach.dtype.size + 1, 0))
            found = [self.op(opcodes.SELECT, fits, new, old) for new, old in zip(bounds, found, strict=True)]
        return [*found, self.op(opcodes.SUB, address, found[0])]

"""Emulates `mma.sync` and `ldmatrix` on the registers that a GPU would use, through a buffer with a row for each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.elements import Elements
from warpforth.backends.cpu.emit.warp import Form, Lanes, Warp
from warpforth.backends.cpu.math.multiply_add import multiply_add
from warpforth.backends.llvm.text import FLOAT, I16, I32, I64, PTR, VOID, Code, Operand, Variable
from warpforth.dtypes import DType
from warpforth.limits import WARP

_SIDE = 16
_REGISTER_BYTES = 4 * WARP
_BUFFER = Operand(PTR, "%buffer")


def _place(register: int, lane: int, half: int) -> tuple[int, int]:
    """The row and the column of a left operand's half, or of element `2 * register + half` of an accumulator."""
    return lane // 4 + 8 * (register % 2), 2 * (lane % 4) + half + 8 * (register // 2)


# For each half in a buffer of four registers, in memory's order.
_HALVES = [(register, lane, half) for register in range(4) for lane in range(WARP) for half in range(2)]
_LEFT = {_place(*each): n for n, each in enumerate(_HALVES)}
# A right operand is laid out as its transpose would be, but for its second and third registers changing places.
_RIGHT = {_place((0, 2, 1, 3)[register], *rest)[::-1]: n for n, (register, *rest) in enumerate(_HALVES)}


class Tiles:
    def __init__(self, warp: Warp, elements: Elements, *, has_fma: bool) -> None:
        self._warp = warp
        self._code = warp.code
        self._elements = elements
        self._has_fma = has_fma

    @cached_property
    def _buffer(self) -> Variable:
        return self._code.variable(I32.times(16 * WARP))

    def pack(self, dtype: DType, low: Operand, high: Operand) -> Operand:
        """Rounds two numbers to 16-bit floats, and packs them into one register."""
        code = self._code
        low, high = (code.cast("zext", self._elements.encode(code, each, dtype), I32) for each in (low, high))
        return code.cast("sext", code.binary("or", low, code.binary("shl", high, 16)), I64)

    def multiply(self, dtype: DType, args: Sequence[Form]) -> list[Form]:
        """Writes a product of tiles, and returns the accumulator's eight registers."""
        code, buffer = self._code, self._buffer.address
        for row, register in enumerate(map(self._warp.vector, args)):
            register = code.cast("trunc", register, I32) if register.type.element == "i64" else register
            code.store(register, code.offset(buffer, row * _REGISTER_BYTES))
        code.call(VOID, self._multiplier(dtype), buffer)
        return [Lanes(code.load(FLOAT.times(WARP), code.offset(buffer, row * _REGISTER_BYTES))) for row in range(8)]

    def distribute(self, rows: Operand, *, transposes: bool) -> list[Form]:
        """Turns the rows that the lanes have loaded into four registers, as `ldmatrix` does.

        Each lane's 16 bytes are a row, so eight lanes' are a matrix, already in the order of a register's lanes.
        """
        code = self._code
        places = [code.offset(rows, n * _REGISTER_BYTES) for n in range(4)]
        for place in places if transposes else ():
            code.call(VOID, lane_loops.transposer(code.module, 2, 8, 8), place)
        return [Lanes(code.cast("sext", code.load(I32.times(WARP), place), I64)) for place in places]

    @contextmanager
    def _function(self, name: str) -> Iterator[Code]:
        code = Code(self._code.module, name, f"internal void @{name}(ptr noalias {_BUFFER.name}) noinline nounwind")
        yield code
        code.do("ret void")

    def _multiplier(self, dtype: DType) -> str:
        """Defines the function that multiplies tiles a row at a time, and returns its name.

        Its buffer holds the accumulator, the left operand and the right operand.
        """
        name = f"mma.{dtype}"
        if name in self._code.module.functions:
            return name
        with self._function(name) as code:
            left, right = (self._decoded(code, first, dtype) for first in (8, 12))
            rows = [
                code.pack([code.load(FLOAT, code.offset(right, 4 * _RIGHT[k, column]), 4) for column in range(_SIDE)])
                for k in range(_SIDE)
            ]
            with code.counting(0, _SIDE) as row:
                # A row of the accumulator is four lanes of each of four registers, and so is one of the left operand.
                lanes, lower = code.binary("mul", code.binary("and", row, 7), 16), code.binary("lshr", row, 3)
                sums = code.offset(_BUFFER, code.binary("add", lanes, code.binary("mul", lower, 2 * _REGISTER_BYTES)))
                factors = code.offset(
                    left,
                    code.binary("add", code.binary("mul", lanes, 2), code.binary("mul", lower, 2 * _REGISTER_BYTES)),
                )
                quarters = [code.offset(sums, register * _REGISTER_BYTES) for register in (0, 1, 4, 5)]
                order = [_place(register // 2, lane, register % 2)[1] for register in (0, 1, 4, 5) for lane in range(4)]
                total = code.concatenate([code.load(FLOAT.times(4), each) for each in quarters])
                for k, right_row in enumerate(rows):
                    factor = code.splat(code.load(FLOAT, code.offset(factors, 4 * _LEFT[0, k]), 4), _SIDE)
                    total = multiply_add(code, factor, code.pick(right_row, order), total, fuses=self._has_fma)
                for n, quarter in enumerate(quarters):
                    code.store(code.slice(total, 4 * n, 4), quarter)
        return name

    def _decoded(self, code: Code, first_register: int, dtype: DType) -> Operand:
        """Converts an operand's halves to f32, in which their products are exact, and returns their address."""
        floats = code.variable(FLOAT.times(_SIDE * _SIDE)).address
        with code.counting(0, _SIDE) as run:
            place = code.offset(
                _BUFFER, code.binary("add", code.binary("mul", run, 2 * _SIDE), first_register * _REGISTER_BYTES)
            )
            decoded = self._elements.decode(code, code.load(I16.times(_SIDE), place), dtype)
            code.store(decoded, code.offset(floats, code.binary("mul", run, 4 * _SIDE)))
        return floats

"""Emits one thread's atomic access to one element. Operands and results are the element's bits, as integers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from warpforth.backends.llvm.text import I1, Code, Operand, Type, integer
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode

_BITWISE = {opcodes.ATOMIC_AND: "and", opcodes.ATOMIC_OR: "or", opcodes.ATOMIC_XOR: "xor"}


class Floats(Protocol):
    """How a device reads and writes the bits of a float element."""

    # The elements that LLVM can add atomically by itself, with its types for them.
    addable: Mapping[DType, Type]

    def decode(self, code: Code, bits: Operand, dtype: DType) -> Operand:
        """The exact value of an element's bits: an f64 for an f64, and otherwise an f32."""

    def encode(self, code: Code, number: Operand, dtype: DType) -> Operand:
        """The bits of a number that is rounded to the element type."""


class Ordering(NamedTuple):
    """How an atomic is ordered against other threads' accesses, in LLVM's terms."""

    of_updates: str  # a load always acquires, and a store always releases
    scope: str = ""  # a `syncscope`, or empty for the whole system


def access(
    code: Code,
    opcode: Opcode,
    dtype: DType,
    address: Operand,
    values: Sequence[Operand],
    floats: Floats,
    order: Ordering | None,
) -> Operand:
    """Emits the access, and returns the element's old bits, or for a store its new ones.

    `order` is None where no other thread can come between a load and a store.
    """
    bits, alignment = integer(dtype.size), f"align {dtype.size}"
    if order is None:
        old = code.load(bits, address, dtype.size)
        if opcode is not opcodes.ATOMIC_LOAD:
            code.store(_combined(code, opcode, dtype, old, values, floats), address, dtype.size)
        return values[0] if opcode is opcodes.ATOMIC_STORE else old
    if opcode is opcodes.ATOMIC_LOAD:
        return code.value(bits, f"load atomic {bits}, {address} {order.scope} acquire, {alignment}")
    if opcode is opcodes.ATOMIC_STORE:
        code.do(f"store atomic {values[0]}, {address} {order.scope} release, {alignment}")
        return values[0]
    ordering = f"{order.scope} {order.of_updates}"

    def exchange(expected: Operand, new: Operand) -> tuple[Operand, Operand]:
        pair = code.value(
            Type(f"{{{bits}, i1}}"), f"cmpxchg {address}, {expected}, {new} {ordering} monotonic, {alignment}"
        )
        return code.value(bits, f"extractvalue {pair}, 0"), code.value(I1, f"extractvalue {pair}, 1")

    def modify(operation: str, value: Operand) -> Operand:
        return code.value(value.type, f"atomicrmw {operation} {address}, {value} {ordering}, {alignment}")

    if opcode is opcodes.ATOMIC_CAS:
        return exchange(*values)[0]
    if opcode is opcodes.ATOMIC_SWAP:
        return modify("xchg", values[0])
    if opcode in _BITWISE:
        return modify(_BITWISE[opcode], values[0])
    if not dtype.is_float:
        if opcode is opcodes.ATOMIC_ADD:
            return modify("add", values[0])
        return modify(f"u{_extreme(opcode)}" if dtype.is_unsigned else _extreme(opcode), values[0])
    if opcode is opcodes.ATOMIC_ADD and dtype in floats.addable:
        return code.cast("bitcast", modify("fadd", code.cast("bitcast", values[0], floats.addable[dtype])), bits)
    # The first guess need not be right, and so need not be atomic; `freeze` keeps a race from making it poison.
    guess, retry = code.phi(bits), code.label("retry")
    code.jump(retry, [(guess, code.value(bits, f"freeze {code.load(bits, address, dtype.size)}"))])
    code.place(retry, [guess])
    old, succeeded = exchange(guess.result, _combined(code, opcode, dtype, guess.result, values, floats))
    code.jump_if(code.binary("xor", succeeded, True), retry, [(guess, old)])
    return old


def _extreme(opcode: Opcode) -> str:
    return "min" if opcode is opcodes.ATOMIC_MIN else "max"


def _combined(
    code: Code, opcode: Opcode, dtype: DType, old: Operand, values: Sequence[Operand], floats: Floats
) -> Operand:
    if opcode is opcodes.ATOMIC_CAS:
        return code.select(code.compare("eq", old, values[0]), values[1], old)
    if opcode is opcodes.ATOMIC_SWAP or opcode is opcodes.ATOMIC_STORE:
        return values[0]
    if opcode in _BITWISE:
        return code.binary(_BITWISE[opcode], old, values[0])
    if not dtype.is_float:
        if opcode is opcodes.ATOMIC_ADD:
            return code.binary("add", old, values[0])
        return code.intrinsic(("u" if dtype.is_unsigned else "s") + _extreme(opcode), old, values[0])
    left, right = (floats.decode(code, each, dtype) for each in (old, values[0]))
    if opcode is opcodes.ATOMIC_ADD:
        return floats.encode(code, code.binary("fadd", left, right), dtype)
    return floats.encode(code, code.intrinsic(f"{_extreme(opcode)}imum", left, right), dtype)

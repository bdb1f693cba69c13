"""A declared table has the layout of the same C struct, in Python and in generated code alike."""

import ctypes
import struct

from warpforth.backends.cpu import jit
from warpforth.backends.cpu.abi.table import Integer, Integers, Pointer, Table
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.processor import host
from warpforth.backends.llvm.text import PTR, Code, Module, Operand


class Base(Table):
    signed = Integer(signed=True)
    three = Integers(3)


class Derived(Base):
    following = Pointer()
    apart = Integer(alignment=64)


def test_fields_lie_in_order_after_those_of_the_base():
    table = Derived.new()
    table.signed, table.three, table.following, table.apart = -2, (1, 2, 2**64 - 1), 5, 6
    assert bytes(table) == struct.pack("=q4Q24xQ56x", -2, 1, 2, 2**64 - 1, 5, 6)
    assert bytes(Base(table.address)) == bytes(table)[:32]
    copy, table.signed = table.copy(), 0
    assert (copy.signed, copy.three) == (-2, [1, 2, 2**64 - 1])


def test_generated_code_reaches_the_fields_that_python_does():
    module, tables = Module(), Operand(PTR, "%tables")
    code = Code(module, "f", f"void @f({tables})")
    second = TableRef.in_array(code, tables, Derived, 1)
    TableRef(code, second[Derived.following]).add(Derived.apart, second.array(Base.three)[2])
    second[Base.signed] = -7
    code.do("ret void")
    library = jit.link(jit.compile_object(str(module), host(), 0), {}, ["f"])

    first, second, third = Derived.new_array(3)
    second.three, second.following, third.apart = (0, 0, 40), third.address, 2
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["f"])(first.address)
    assert (second.signed, third.apart, third.address % 64, bytes(first)) == (-7, 42, 0, bytes(128))

"""The operations that only this back end has. `pointers` introduces them."""

from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.opcodes import CELL, INT, VOID, Opcode


class VectorAccess(NamedTuple):
    """The attribute of an access to a private array that is kept as vectors."""

    start: int  # of the array, among one lane's bytes
    dtype: DType


# The checks of an access, without the access. Attribute: a ArrayAccess.
CHECK = Opcode("check", (INT, INT, INT), VOID, pure=False)
# For a private array that is kept as vectors. The last operand is an offset; attribute: a VectorAccess.
VECTOR_LOAD = Opcode("vector_load", (INT,), CELL, pure=False)
VECTOR_STORE = Opcode("vector_store", (CELL, INT), VOID, pure=False)
# What `ldmatrix` does with the rows that the lanes have just loaded. Attribute: whether it transposes.
DISTRIBUTE = Opcode("distribute", (), INT, pure=False)
ON_TILES = (DISTRIBUTE, opcodes.MMA)

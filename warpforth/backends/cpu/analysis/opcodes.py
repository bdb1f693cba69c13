"""The operations that only this back end has. `pointers` introduces them."""

from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.opcodes import CELL, INT, VOID, Opcode
from warpforth.ir.stages import Stage


class VectorAccess(NamedTuple):
    """The attribute of an access to a private array that is kept as vectors."""

    start: int  # of the array, among one lane's bytes
    dtype: DType


# The checks of an access, without the access.
CHECK = Opcode("check", (INT, INT, INT), VOID, pure=False, attribute=Access, stages=Stage.FLAT)
# For a private array that is kept as vectors. The last operand is an offset.
VECTOR_LOAD = Opcode("vector_load", (INT,), CELL, pure=False, attribute=VectorAccess, stages=Stage.FLAT)
VECTOR_STORE = Opcode("vector_store", (CELL, INT), VOID, pure=False, attribute=VectorAccess, stages=Stage.FLAT)
# What `ldmatrix` does with the rows that the lanes have just loaded. Attribute: whether it transposes.
DISTRIBUTE = Opcode("distribute", (), INT, pure=False, results=4, attribute=bool, stages=Stage.FLAT)
ON_TILES = (DISTRIBUTE, opcodes.MMA)
ON_PIPES = (opcodes.PIPE_WAIT, opcodes.PIPE_ARRIVE)

"""The operations that only this back end has, which `pointers` brings in."""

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
OWN_LOAD = Opcode("own_load", (INT,), CELL, pure=False)
OWN_STORE = Opcode("own_store", (CELL, INT), VOID, pure=False)
# What `ldmatrix` does with the rows that the lanes have just loaded. Attribute: whether it transposes.
DEAL = Opcode("deal", (), INT, pure=False)
ON_TILES = (DEAL, opcodes.MMA)

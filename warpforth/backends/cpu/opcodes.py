"""The operations that only this back end has, which `pointers` brings in."""

from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.opcodes import CELL, INT, VOID, Opcode
from warpforth.ir.stages import Stage


class Slot(NamedTuple):
    """The attribute of an access to a private array: where the array starts among one lane's bytes."""

    start: int
    dtype: DType


# The checks of an access, without the access.
CHECK = Opcode("check", (INT, INT, INT), VOID, pure=False, attribute=Access, stages=Stage.FLAT)
# For a private array that is kept as vectors. The last operand is an offset.
OWN_LOAD = Opcode("own_load", (INT,), CELL, pure=False, attribute=Slot, stages=Stage.FLAT)
OWN_STORE = Opcode("own_store", (CELL, INT), VOID, pure=False, attribute=Slot, stages=Stage.FLAT)
# What `ldmatrix` does with the rows that the lanes have just loaded. Attribute: whether it transposes.
DEAL = Opcode("deal", (), INT, pure=False, results=4, attribute=bool, stages=Stage.FLAT)
ON_TILES = (DEAL, opcodes.MMA)

"""The operations into which block tiles are expanded. Every address that they take is an integer."""

from enum import StrEnum
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir.block_tiles import ROWS_OF_A_WARPGROUP, WARPGROUP, BlockRole, Panel
from warpforth.ir.nodes import Op
from warpforth.ir.opcodes import BOOL, CELL, INT, VOID, Opcode
from warpforth.ir.stages import FOR_A_TARGET
from warpforth.ir.types import Basic
from warpforth.limits import WARP

ROWS_OF_A_WARP = ROWS_OF_A_WARPGROUP * WARP // WARPGROUP  # in a sum
ELEMENT_BYTES = 4  # of a sum, and of a packed panel, which holds f32 whatever its type


class Packing(NamedTuple):
    """A packed panel: `lines` of `length` adjacent elements, `pitch` bytes apart. `dtype` is the panel's own."""

    dtype: DType
    lines: int
    length: int
    pitch: int
    has_terms_in_lines: bool  # whether a product's sums run along each line, and not from one line to the next


class Fill(NamedTuple):
    packing: Packing  # of the part that is filled
    source: DType  # of the matrix
    is_band: bool


class Multiplication(NamedTuple):
    """A warp's part of a product. The lines of `right` are its rows."""

    left: Packing
    right: Packing
    sum_pitch: int  # in bytes
    is_left_a_sum: bool  # which has only the warp's own rows, and no `PackedRecord`
    adds: bool  # to an earlier sum
    is_integer: bool


class Run(NamedTuple):
    """The elements of a sum that a warp's lanes have at one time."""

    dtype: DType
    length: int


class Reducer(StrEnum):
    MAX = "max"
    SUM = "sum"


class Reduction(NamedTuple):
    reducer: Reducer
    columns: int
    pitch: int
    is_integer: bool


def _effect(name: str, operands: tuple[Basic, ...], result: Basic, attribute: type) -> Opcode:
    return Opcode(name, operands, result, pure=False, attribute=attribute, stages=FOR_A_TARGET)


# Checks that a whole role is here, with one hash of its operands. It takes the `RoleRecord` and that hash, and tells
# whether this is the first warp to come.
TOGETHER = _effect("together", (INT, INT), BOOL, BlockRole)
# Checks that a warp which ends has skipped no word of its role, and tells whether it is the first to end.
LEAVE_ROLE = _effect("leave_role", (INT,), BOOL, BlockRole)
# Counts the warps that send a stage, in the word at an address, and tells whether this is the last.
LAST_TO_SEND = _effect("last_to_send", (INT,), BOOL, BlockRole)

# These take a `PanelRecord`. The second also takes the byte that marks each lane's element. The third takes the first
# of those bytes, or 0 if there are none, starts the record again, and tells whether `PANEL!` has filled the panel.
NOTE_LOAD = _effect("note_load", (INT, INT), VOID, Panel)  # it also takes a bit for each band that is loaded
NOTE_STORE = _effect("note_store", (INT, INT), VOID, Panel)
CHECK_FILLED = _effect("check_filled", (INT, INT), BOOL, Panel)
# These take a `PairRecord`, and then the hash of a window, or a key that only the other block of the pair has too.
NOTE_PAIRED = _effect("note_paired", (INT, INT), VOID, Panel)
CHECK_PAIRED = _effect("check_paired", (INT, INT), VOID, Panel)

# It takes the `PackedRecord`, the first element to fill, and a matrix. Then, for the lines and for a line's elements:
# the first index, the matrix's extent, and its stride in elements.
PACK_PANEL = _effect("pack_panel", (INT,) * 9, VOID, Fill)
# It takes the result, the sum to add to, which may be the same, the left and the right operand, and the first of the
# warp's rows in the left. A panel is given by its `PackedRecord`.
PRODUCT = _effect("product", (INT,) * 5, VOID, Multiplication)
REDUCE_ROWS = _effect("reduce_rows", (INT, INT), VOID, Reduction)  # it takes the column, and then the sum

# These reach the elements of a sum that follow an address, one for each lane. A store rounds them to its type.
SUM_VECTOR_LOAD = _effect("sum_vector_load", (INT,), CELL, Run)
SUM_VECTOR_STORE = _effect("sum_vector_store", (CELL, INT), VOID, Run)
SUM_SCALAR_LOAD = _effect("sum_scalar_load", (INT,), CELL, DType)

SAME_IN_EVERY_LANE = frozenset({TOGETHER, LEAVE_ROLE, LAST_TO_SEND, CHECK_FILLED, SUM_SCALAR_LOAD})
EVERY_OPCODE = SAME_IN_EVERY_LANE | {
    *(NOTE_LOAD, NOTE_STORE, NOTE_PAIRED, CHECK_PAIRED),
    *(PACK_PANEL, PRODUCT, REDUCE_ROWS, SUM_VECTOR_LOAD, SUM_VECTOR_STORE),
}


def hidden_work(op: Op) -> int:
    """How many operations on a whole warp the loops inside this one are worth."""
    match op.attribute:
        case Multiplication(right=right):
            return ROWS_OF_A_WARP * right.lines * right.length // WARP
        case Fill(packing=packing):
            return packing.lines * packing.length // WARP
        case Reduction(columns=columns):
            return ROWS_OF_A_WARP * columns // WARP
    return 0

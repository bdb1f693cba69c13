"""The types that an operation must take and give, given its attribute and its stage. The verifier uses them."""

from collections.abc import Sequence
from enum import StrEnum

from warpforth.dtypes import ACCUMULATOR, HALVES, Role, Tile
from warpforth.ir import opcodes, windows
from warpforth.ir.attributes import Access, Instruction, TileLoad
from warpforth.ir.block_tiles import Panel, Product, WideSum
from warpforth.ir.inline_ptx import InlinePtx
from warpforth.ir.nodes import Op
from warpforth.ir.opcodes import BOOL, CELL, FLOAT, INT, VOID
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Pointer, Scalar, Space, Type, value_type


class AnyOf(StrEnum):
    """Stands for several types in a signature. So does CELL, for all that an untyped cell can be."""

    NUMBER = "an int or a float"
    ADDRESS = "an address"
    SHARED_ADDRESS = "a shared address"
    SUM = "a sum"


Pattern = Type | AnyOf
Signature = tuple[Sequence[Pattern], Pattern]  # the operands, and the result


def matches(type: Type, pattern: Pattern) -> bool:
    """Whether a value of this type may stand where `pattern` is wanted. An address may be known better than asked."""
    if pattern is CELL:
        return type is CELL or type is INT or type is FLOAT
    if pattern is AnyOf.NUMBER:
        return type is INT or type is FLOAT
    if pattern is AnyOf.SUM:
        return isinstance(type, WideSum)
    if not isinstance(type, Pointer):
        return type == pattern
    if isinstance(pattern, Pointer):
        return type.space is pattern.space and type.arrays <= pattern.arrays
    return pattern is AnyOf.ADDRESS or (pattern is AnyOf.SHARED_ADDRESS and type.space is Space.SHARED)


def number_of_results(op: Op) -> int:
    """How many parts can be taken from an operation."""
    if op.opcode is opcodes.LOAD or op.opcode in opcodes.MATRIX_LOADS:
        return op.attribute_as(Access).elements
    if op.opcode is opcodes.INSTRUCTION:
        return len(op.attribute_as(Instruction).outputs)
    return op.opcode.results


def signature_of(op: Op, stage: Stage, *, is_typed: bool) -> Signature:
    """The operation's attribute must be of its opcode's class."""
    return _typed_signature(op, stage) if is_typed else _untyped_signature(op)


def _untyped_signature(op: Op) -> Signature:
    """Any cell may stand for any other, so only the number of operands and the conditions are checked."""
    opcode = op.opcode
    if opcode is opcodes.INDEX:
        return [CELL] * len(op.attribute_as(Array).shape), CELL
    if opcode is opcodes.PANEL_FILL or opcode is opcodes.SUM_STORE:
        return [CELL] * (len(windows.array_of(op).shape) + 1), VOID
    if opcode is opcodes.BAND_FILL:
        return [CELL] * (len(op.attribute_as(Array).shape) + 2), VOID
    if opcode is opcodes.STORE:
        return [CELL] * (op.attribute_as(Access).elements + 1), VOID
    if opcode is opcodes.PRINT or opcode is opcodes.PROBE:
        return [CELL] * len(op.args), VOID
    if opcode is opcodes.PTX:
        return [CELL] * len(op.attribute_as(InlinePtx).inputs), INT
    return [BOOL if operand is BOOL else CELL for operand in opcode.operands], opcode.result


def _typed_signature(op: Op, stage: Stage) -> Signature:
    opcode = op.opcode
    if opcode is opcodes.SELECT:
        return (BOOL, op.type, op.type), op.type
    if opcode is opcodes.PRINT:
        return [AnyOf.NUMBER] * len(op.args), VOID
    if opcode is opcodes.PROBE:
        return [AnyOf.ADDRESS if isinstance(arg.type, Pointer) else AnyOf.NUMBER for arg in op.args], VOID
    if opcode is opcodes.PTX:
        types = (each.type for each in op.attribute_as(InlinePtx).inputs)
        return [AnyOf.ADDRESS if isinstance(each, Space) else value_type(each) for each in types], INT
    if opcode is opcodes.PANEL_FILL or opcode is opcodes.SUM_STORE:
        held: Pattern = INT if opcode is opcodes.PANEL_FILL else AnyOf.SUM
        return [held, AnyOf.ADDRESS, *[INT] * (3 * len(windows.array_of(op).shape))], VOID
    if signature := _block_tile_signature(op):
        return signature
    if opcode is opcodes.INSTRUCTION:
        return [arg.type for arg in op.args[: len(op.attribute_as(Instruction).inputs)]], op.type
    if opcode.result is not CELL and CELL not in opcode.operands:
        return opcode.operands, opcode.result
    if opcode in opcodes.ACCESSES:
        return _access_signature(op, stage)
    first = op.args[0].type if op.args else VOID
    match opcode:
        case opcodes.PARAM:
            return (), value_type(op.attribute_as(Scalar).dtype)
        case opcodes.ADDRESS:
            array = op.attribute_as(Array)
            return (), INT if stage is Stage.FLAT else Pointer(array.space, frozenset({array}))
        case opcodes.OFFSET:
            return (AnyOf.ADDRESS, INT), first
        case opcodes.FIELD | opcodes.LEAVE_FIELD:
            return (AnyOf.ADDRESS,), AnyOf.ADDRESS
        case opcodes.ADDRESS_BITS:
            return (AnyOf.ADDRESS,), INT
        case opcodes.BITS_ADDRESS:
            return (INT,), AnyOf.ADDRESS
        case opcodes.PREFETCH:
            return (INT if stage is Stage.FLAT else AnyOf.ADDRESS,), VOID
        case opcodes.COPY_ASYNC:
            return (AnyOf.ADDRESS, AnyOf.ADDRESS), VOID
        case opcodes.PART:
            return (AnyOf.NUMBER,), first
        case _ if opcode in opcodes.SHUFFLES:
            return (AnyOf.NUMBER, INT), first
        case opcodes.TILE_LOAD:
            return (AnyOf.SHARED_ADDRESS, INT), _operand_tile(op.attribute_as(TileLoad).role, op.type)
        case opcodes.TILE_MMA:
            left = op.args[1].type if len(op.args) > 1 else VOID
            return (ACCUMULATOR, _operand_tile(Role.A, left), _operand_tile(Role.B, left)), ACCUMULATOR
        case opcodes.TILE_ROUND:
            return (ACCUMULATOR,), _operand_tile(Role.A, op.type)
        case opcodes.TILE_OF:
            return opcode.operands, ACCUMULATOR
        case opcodes.TILE_ELEMENT:
            return (ACCUMULATOR,), FLOAT
    # A back end's own opcode, in which a cell is an element of an array.
    operands = [AnyOf.NUMBER if operand is CELL else operand for operand in opcode.operands]
    return operands, AnyOf.NUMBER if opcode.result is CELL else opcode.result


def _block_tile_signature(op: Op) -> Signature | None:
    first = op.args[0].type if op.args else VOID
    match op.opcode:
        case opcodes.PANEL_LOAD:
            return (INT, INT, INT), value_type(op.attribute_as(Panel).dtype)
        case opcodes.PANEL_STORE:
            return (value_type(op.attribute_as(Panel).dtype), INT, INT, INT), VOID
        case opcodes.SUM_FILL:
            return (_element_of(op.type),), AnyOf.SUM
        case opcodes.MULTIPLY | opcodes.MULTIPLY_ADD:
            left = op.attribute_as(Product).left
            added = [op.type] if op.opcode is opcodes.MULTIPLY_ADD else []
            return [*added, left if isinstance(left, WideSum) else INT, INT], AnyOf.SUM
        case opcodes.SETTLE | opcodes.EACH:
            return (AnyOf.SUM,), first
        case opcodes.ROW_MAX | opcodes.ROW_SUM | opcodes.SUM_ROUND:
            return (AnyOf.SUM,), AnyOf.SUM
        case opcodes.END_EACH:
            return (AnyOf.SUM, _element_of(op.type)), AnyOf.SUM
        case opcodes.ELEMENT:
            return (AnyOf.SUM,), _element_of(first)
    return None


def _element_of(sum: Type) -> Type:
    return value_type(sum.dtype) if isinstance(sum, WideSum) else VOID


def _access_signature(op: Op, stage: Stage) -> Signature:
    access = op.attribute_as(Access)
    element = value_type(access.element_type)
    address: list[Pattern] = [INT] * 3 if stage is Stage.FLAT else [AnyOf.ADDRESS]
    if op.opcode in opcodes.MATRIX_LOADS:
        return [AnyOf.SHARED_ADDRESS], INT
    if op.opcode is opcodes.STORE:
        return [*[element] * access.values_stored, *address], VOID
    return [*[element] * (len(op.opcode.operands) - 1), *address], VOID if op.opcode.result is VOID else element


def _operand_tile(role: Role, model: Type) -> Tile:
    """The operand of a product that has the element type of `model`, if that is one."""
    return Tile(role, model.element if isinstance(model, Tile) and model.element in HALVES else HALVES[0])

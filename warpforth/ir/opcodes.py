"""The opcodes: what each takes and gives, its attribute, the stages where it is legal, and its value on constants."""

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any

from warpforth.dtypes import CELL_MAX, CELL_MIN, DType, unsigned, wrap
from warpforth.ir.attributes import (
    Access,
    Allotment,
    Axis,
    BarrierKind,
    Bound,
    Fault,
    Instruction,
    LaneGroup,
    Member,
    Move,
    OffsetKind,
    PanelFill,
    Part,
    Printout,
    Probe,
    Register,
    TileLoad,
)
from warpforth.ir.block_tiles import BlockRole, Panel, Pipe, PipeEnd, Product
from warpforth.ir.inline_ptx import InlinePtx
from warpforth.ir.stages import (
    EVERY_STAGE,
    FOR_A_TARGET,
    UNTYPED,
    WITH_POINTERS,
    WITH_SUMS,
    WITH_TILES,
    WITH_TYPES,
    Stage,
)
from warpforth.ir.types import Array, Basic, Scalar

INT, FLOAT, BOOL, VOID, CELL = Basic.INT, Basic.FLOAT, Basic.BOOL, Basic.VOID, Basic.CELL


BY_NAME: dict[str, "Opcode"] = {}  # every opcode, including those of a back end that has been imported


@dataclass(frozen=True, eq=False, slots=True)
class Opcode:
    """A kind of operation. CELL in its signature stands for a type that the attribute or the operands decide."""

    name: str
    operands: tuple[Basic, ...]
    result: Basic
    fold: Callable[..., Any] | None = None  # computes it on constants, and gives None where there is no value
    pure: bool = True  # whether it may be dropped if its result is unused
    results: int = 1  # `PART` takes each of several. A load has as many as its attribute says.
    attribute: type | UnionType = NoneType  # the class of its attribute
    stages: Stage = EVERY_STAGE  # those in which it is legal

    def __post_init__(self) -> None:
        assert self.name not in BY_NAME, self.name
        BY_NAME[self.name] = self


def _binary(name: str, operand: Basic, result: Basic, fold: Callable[[Any, Any], Any]) -> Opcode:
    return Opcode(name, (operand, operand), result, fold)


def _floor_divide(dividend: int, divisor: int) -> int | None:
    return dividend // divisor if divisor and CELL_MIN <= dividend // divisor <= CELL_MAX else None


def _divide(dividend: int, divisor: int) -> int | None:
    excess = abs(dividend) % abs(divisor) if divisor else 0
    return _floor_divide(dividend - excess if dividend >= 0 else dividend + excess, divisor)


def _divide_unsigned(low: int, high: int, divisor: int) -> int | None:
    return wrap(_double(low, unsigned(high)) // unsigned(divisor)) if unsigned(high) < unsigned(divisor) else None


def _double(low: int, high: int) -> int:
    return high << 64 | unsigned(low)


def _remainder(dividend: int, divisor: int) -> int | None:
    quotient = _divide(dividend, divisor)
    return None if quotient is None else dividend - quotient * divisor


def _crosses_limit(index: int, limit: int, step: int) -> bool:
    return unsigned(limit - 1 - index) < step if step >= 0 else unsigned(index - limit) < -step


def _within(index: int, extent: int) -> int | None:
    return index if 0 <= index < extent else None


def _rotate_low_half(cell: int, count: int) -> int:
    doubled = cell % 2**32 * (2**32 + 1)
    return (doubled >> -count % 32) % 2**32


def _dot_of_bytes(a: int, b: int) -> int:
    left, right = (struct.unpack("4b", struct.pack("<q", cell)[:4]) for cell in (a, b))
    return int(sum(map(operator.mul, left, right)))


def _to_whole(choose: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(choose(x), x) if math.isfinite(x) else x


def _divide_floats(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def _extreme(choose: Callable[..., float]) -> Callable[[float, float], float]:
    def fold(a: float, b: float) -> float:
        if math.isnan(a) or math.isnan(b):
            return math.nan
        return choose(a, b, key=lambda x: (x, math.copysign(1, x)))

    return fold


def _passing_over_nans(extreme: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda a, b: b if math.isnan(a) else a if math.isnan(b) else extreme(a, b)


def _truncate(value: float) -> int:
    return 0 if math.isnan(value) else int(max(CELL_MIN, min(CELL_MAX, value)))


def float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)


def bits_float(bits: int) -> float:
    return float(struct.unpack("<d", struct.pack("<q", bits))[0])


ADD = Opcode("add", (INT, INT), INT, lambda a, b: wrap(a + b), attribute=Bound | None)
SUB = _binary("sub", INT, INT, lambda a, b: wrap(a - b))
MUL = Opcode("mul", (INT, INT), INT, lambda a, b: wrap(a * b), attribute=Bound | None)
# Division is not pure, because dividing by zero is a fault even if nothing uses the result.
DIV = Opcode("div", (INT, INT), INT, _divide, pure=False)
REM = Opcode("rem", (INT, INT), INT, _remainder, pure=False)
UDIV = Opcode("udiv", (INT, INT), INT, lambda a, b: _divide_unsigned(a, 0, b), pure=False)
UREM = Opcode("urem", (INT, INT), INT, lambda a, b: wrap(unsigned(a) % unsigned(b)) if b else None, pure=False)
# The quotients of a double cell, from its low cell, its high cell and the divisor. Lowering leaves only the first.
WIDE_UDIV, WIDE_DIV, WIDE_FLOOR_DIV = WIDE_DIVISIONS = tuple(
    Opcode(name, (INT, INT, INT), INT, fold, pure=False, stages=stages)
    for name, fold, stages in (
        ("wide_udiv", _divide_unsigned, EVERY_STAGE),
        ("wide_div", lambda low, high, b: _divide(_double(low, high), b), UNTYPED | Stage.TYPED),
        ("wide_floor_div", lambda low, high, b: _floor_divide(_double(low, high), b), UNTYPED | Stage.TYPED),
    )
)
DIVISIONS = frozenset({DIV, REM, UDIV, UREM, *WIDE_DIVISIONS})
# What a quotient leaves over. Each takes the dividend's low cell, the quotient and the divisor. They differ only in
# their ranges: the first follows a truncated quotient, and the second a floored or an unsigned one.
REMAINDER, MODULUS = (
    Opcode(name, (INT, INT, INT), INT, lambda low, quotient, b: wrap(low - quotient * b))
    for name in ("remainder", "modulus")
)
AND = _binary("and", INT, INT, operator.and_)
OR = _binary("or", INT, INT, operator.or_)
XOR = _binary("xor", INT, INT, operator.xor)
SHL = _binary("shl", INT, INT, lambda a, by: wrap(a << by) if 0 <= by < 64 else 0)
SHR = _binary("shr", INT, INT, lambda a, by: wrap(unsigned(a) >> by) if 0 <= by < 64 else 0)
ASHR = _binary("ashr", INT, INT, lambda a, by: a >> min(unsigned(by), 63))
MIN = _binary("min", INT, INT, min)
MAX = _binary("max", INT, INT, max)
UMIN = _binary("umin", INT, INT, lambda a, b: min(a, b, key=unsigned))
UMAX = _binary("umax", INT, INT, lambda a, b: max(a, b, key=unsigned))
MULHI = _binary("mulhi", INT, INT, lambda a, b: a * b >> 64)
# These rotate the low 32 bits by a count modulo 32, and zero-extend them. `ir/passes/rotations.py` makes them.
ROTL32 = Opcode("rotl32", (INT, INT), INT, _rotate_low_half, stages=FOR_A_TARGET)
ROTR32 = Opcode("rotr32", (INT, INT), INT, lambda a, by: _rotate_low_half(a, -by), stages=FOR_A_TARGET)
UMULHI = _binary("umulhi", INT, INT, lambda a, b: wrap(unsigned(a) * unsigned(b) >> 64))
DOT4 = _binary("dot4", INT, INT, _dot_of_bytes)
ABS = Opcode("abs", (INT,), INT, lambda a: wrap(abs(a)))
POPCOUNT = Opcode("popcount", (INT,), INT, lambda a: unsigned(a).bit_count())
CLZ = Opcode("clz", (INT,), INT, lambda a: 64 - unsigned(a).bit_length())
BREV = Opcode("brev", (INT,), INT, lambda a: wrap(int(f"{unsigned(a):064b}"[::-1], 2)))
BSWAP = Opcode("bswap", (INT,), INT, lambda a: int.from_bytes(struct.pack("<q", a), "big", signed=True))

EQ = _binary("eq", INT, BOOL, operator.eq)
NE = _binary("ne", INT, BOOL, operator.ne)
LT = _binary("lt", INT, BOOL, operator.lt)
LE = _binary("le", INT, BOOL, operator.le)
GT = _binary("gt", INT, BOOL, operator.gt)
GE = _binary("ge", INT, BOOL, operator.ge)
ULT = _binary("ult", INT, BOOL, lambda a, b: unsigned(a) < unsigned(b))
# The test that ends a `DO` loop. It takes the index, the limit and the step, and tells whether adding the step
# takes the index across the line between limit-1 and limit.
CROSSES_LIMIT = Opcode("crosses_limit", (INT, INT, INT), BOOL, _crosses_limit)

BOOL_AND = _binary("bool_and", BOOL, BOOL, operator.and_)
BOOL_OR = _binary("bool_or", BOOL, BOOL, operator.or_)
NOT = Opcode("not", (BOOL,), BOOL, operator.not_)
# A condition as a Forth flag: -1 or 0.
FLAG = Opcode("flag", (BOOL,), INT, lambda truth: -1 if truth else 0)
# A select's two choices have the type of its result, whatever that is. Only integers are folded.
SELECT = Opcode("select", (BOOL, INT, INT), INT, lambda truth, a, b: a if truth else b)

FADD = _binary("fadd", FLOAT, FLOAT, operator.add)
FSUB = _binary("fsub", FLOAT, FLOAT, operator.sub)
FMUL = _binary("fmul", FLOAT, FLOAT, operator.mul)
FDIV = _binary("fdiv", FLOAT, FLOAT, _divide_floats)
FMAX = _binary("fmax", FLOAT, FLOAT, _extreme(max))
FMIN = _binary("fmin", FLOAT, FLOAT, _extreme(min))
FMAXNUM = _binary("fmaxnum", FLOAT, FLOAT, _passing_over_nans(_extreme(max)))
FMINNUM = _binary("fminnum", FLOAT, FLOAT, _passing_over_nans(_extreme(min)))
FNEG = Opcode("fneg", (FLOAT,), FLOAT, operator.neg)
FABS = Opcode("fabs", (FLOAT,), FLOAT, abs)
FSQRT = Opcode("fsqrt", (FLOAT,), FLOAT, lambda x: math.nan if x < 0 else math.sqrt(x))
FRSQRT = Opcode("frsqrt", (FLOAT,), FLOAT)
FLOOR = Opcode("floor", (FLOAT,), FLOAT, _to_whole(math.floor))
FCEIL = Opcode("ceil", (FLOAT,), FLOAT, _to_whole(math.ceil))
FROUND = Opcode("round", (FLOAT,), FLOAT, _to_whole(round))
FTRUNC = Opcode("trunc", (FLOAT,), FLOAT, _to_whole(math.trunc))
FMA = Opcode("fma", (FLOAT, FLOAT, FLOAT), FLOAT)
# The maths functions are named as in C. They are not folded, because each device rounds them in its own way.
FEXP, FEXP2, FEXPM1, FLOG, FLOG2, FLOG1P, FSINH, FCOSH, FTANH, FERF = _EXPONENTIAL = [
    Opcode(name, (FLOAT,), FLOAT)
    for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "sinh", "cosh", "tanh", "erf")
]
FSIN, FCOS, FTAN, FASIN, FACOS, FATAN = _TRIGONOMETRIC = [
    Opcode(name, (FLOAT,), FLOAT) for name in ("sin", "cos", "tan", "asin", "acos", "atan")
]
FPOW, FATAN2, FHYPOT, FMOD = _OF_TWO = [
    Opcode(name, (FLOAT, FLOAT), FLOAT) for name in ("pow", "atan2", "hypot", "fmod")
]
MATHS = (*_EXPONENTIAL, *_TRIGONOMETRIC, *_OF_TWO)

FEQ = _binary("feq", FLOAT, BOOL, operator.eq)
FNE = _binary("fne", FLOAT, BOOL, operator.ne)
FLT = _binary("flt", FLOAT, BOOL, operator.lt)
FLE = _binary("fle", FLOAT, BOOL, operator.le)
FGT = _binary("fgt", FLOAT, BOOL, operator.gt)
FGE = _binary("fge", FLOAT, BOOL, operator.ge)

INT_TO_FLOAT = Opcode("int_to_float", (INT,), FLOAT, float)
FLOAT_TO_INT = Opcode("float_to_int", (FLOAT,), INT, _truncate)
FLOAT_BITS = Opcode("float_bits", (FLOAT,), INT, float_bits)
BITS_FLOAT = Opcode("bits_float", (INT,), FLOAT, bits_float)

# These choose between integer and float arithmetic by their operands' kinds.
ANY_ADD, ANY_MAX, ANY_MIN = (
    Opcode(name, (CELL, CELL), CELL, stages=UNTYPED) for name in ("any_add", "any_max", "any_min")
)
INT_AND_FLOAT_FORMS = {ANY_ADD: (ADD, FADD), ANY_MAX: (MAX, FMAX), ANY_MIN: (MIN, FMIN)}
# The first operand's bits, as a value of the second's kind.
CAST_LIKE = Opcode("cast_like", (CELL, CELL), CELL, stages=UNTYPED)
# The same address, with its array hidden from the checker.
REINTERPRET = Opcode("reinterpret", (CELL,), CELL, stages=Stage.WORD)

REGISTER = Opcode("register", (), INT, attribute=Register)
PARAM = Opcode("param", (), CELL, attribute=Scalar)
# The flag of the optional param that the attribute names. Its operand is its value, which the checker must not fold.
PRESENT = Opcode("present", (INT,), INT, attribute=str, stages=UNTYPED)
ADDRESS = Opcode("address", (), CELL, attribute=Array)
# An array's number of elements. Only a target that checks bounds knows that of a `[]` param.
LENGTH = Opcode("length", (), INT, attribute=Array, stages=WITH_TYPES)
# An address plus a number of bytes.
OFFSET = Opcode("offset", (CELL, INT), CELL, attribute=OffsetKind | None, stages=WITH_POINTERS)
ADDRESS_BITS = Opcode("address_bits", (CELL,), INT, stages=WITH_POINTERS)
BITS_ADDRESS = Opcode("bits_address", (INT,), CELL, stages=WITH_POINTERS)
# The address of an element. It takes an index for each of the array's dimensions.
INDEX = Opcode("index", (), CELL, pure=False, attribute=Array, stages=UNTYPED)
# An address plus a number of elements.
ADVANCE = Opcode("advance", (CELL, INT), CELL, stages=UNTYPED)
# The address of a field, from that of its record. The second gives an address in a field as one in its whole array.
FIELD = Opcode("field", (CELL,), CELL, attribute=Member, stages=UNTYPED | Stage.TYPED)
LEAVE_FIELD = Opcode("leave_field", (CELL,), CELL, stages=Stage.INLINED | Stage.TYPED)
# An index, given that it is below an extent: the CPU checks that, and a GPU relies on it.
BOUNDED = Opcode("bounded", (INT, INT), INT, _within, pure=False, attribute=Axis, stages=WITH_TYPES)

# An access takes the values to store, and then the address.
LOAD = Opcode("load", (CELL,), CELL, pure=False, attribute=Access)
STORE = Opcode("store", (CELL, CELL), VOID, pure=False, attribute=Access)
# Adds to an element, though not atomically.
ACCUMULATE = Opcode("accumulate", (CELL, CELL), VOID, pure=False, attribute=Access, stages=UNTYPED)
ATOMIC_ADD, ATOMIC_MIN, ATOMIC_MAX, ATOMIC_SWAP = (
    Opcode(f"atomic_{name}", (CELL, CELL), CELL, pure=False, attribute=Access) for name in ("add", "min", "max", "swap")
)
ATOMIC_CAS = Opcode("atomic_cas", (CELL, CELL, CELL), CELL, pure=False, attribute=Access)
ATOMIC_AND, ATOMIC_OR, ATOMIC_XOR = (
    Opcode(f"atomic_{name}", (CELL, CELL), CELL, pure=False, attribute=Access) for name in ("and", "or", "xor")
)
# A load that acquires, and a store that releases.
ATOMIC_LOAD = Opcode("atomic_load", (CELL,), CELL, pure=False, attribute=Access)
ATOMIC_STORE = Opcode("atomic_store", (CELL, CELL), VOID, pure=False, attribute=Access)
_ATOMIC_UPDATES = (ATOMIC_ADD, ATOMIC_MIN, ATOMIC_MAX, ATOMIC_SWAP, ATOMIC_CAS, ATOMIC_AND, ATOMIC_OR, ATOMIC_XOR)
ATOMICS = frozenset({ATOMIC_LOAD, ATOMIC_STORE, *_ATOMIC_UPDATES})
WRITES = frozenset({STORE, ACCUMULATE, ATOMIC_STORE, *_ATOMIC_UPDATES})
# One of the several results of its operand. Only other parts of that operand stand between the two.
PART = Opcode("part", (CELL,), CELL, attribute=Part)
# Copies elements from the first address to the second, converting them.
MOVE = Opcode("move", (CELL, CELL), VOID, pure=False, attribute=Move, stages=UNTYPED)
# Adds to the data that is being defined. It is only ever evaluated, so the inliner drops it.
ALLOT = Opcode("allot", (CELL,), VOID, pure=False, attribute=Allotment, stages=Stage.WORD)

# A tile is one value until `lowering.for_target` expands these.
# Loads an operand of a product. It takes an address in shared memory, and the elements from one row to the next.
TILE_LOAD = Opcode("tile_load", (CELL, INT), CELL, pure=False, attribute=TileLoad, stages=WITH_TILES)
# Adds a product to an accumulator. It takes the accumulator, the left operand and the right.
TILE_MMA = Opcode("tile_mma", (CELL, CELL, CELL), CELL, pure=False, stages=WITH_TILES)
# Rounds an accumulator to a left operand. The first takes the element type from an address, the second from its type.
TILE_NARROW = Opcode("tile_narrow", (CELL, CELL), CELL, stages=UNTYPED)
TILE_ROUND = Opcode("tile_round", (CELL,), CELL, stages=Stage.TYPED)
# An accumulator from a lane's eight elements, and one of those elements from an accumulator.
TILE_OF = Opcode("tile_of", (FLOAT,) * 8, CELL, stages=WITH_TILES)
TILE_ELEMENT = Opcode("tile_element", (CELL,), FLOAT, attribute=Part, stages=WITH_TILES)

# These work on fragments: a lane's share of a tile as `mma.sync` has it, in eight floats or four pairs of halves.
# `ldmatrix.x4`, plain and transposed. Each lane supplies the address of one row, and gets four parts.
LOAD_MATRICES, LOAD_TRANSPOSED = MATRIX_LOADS = tuple(
    Opcode(name, (CELL,), INT, pure=False, attribute=Access, stages=Stage.LOWERED)
    for name in ("load_matrices", "load_transposed")
)
# `TILE_MMA` on fragments, with eight parts. The attribute is the operands' element type, as it is for `PACK`.
MMA = Opcode("mma", (FLOAT,) * 8 + (INT,) * 8, FLOAT, pure=False, results=8, attribute=DType, stages=FOR_A_TARGET)
# Rounds two floats to a pair of halves, or on a GPU of 8-bit floats, the first in the lowest bits.
PACK = Opcode("pack", (FLOAT, FLOAT), INT, attribute=DType, stages=FOR_A_TARGET)

# Block tiles, as the words emit them. `lowering/roles.py` replaces the first four.
IN_ROLE = Opcode("in_role", (), INT, attribute=BlockRole, stages=UNTYPED)
PIPE = Opcode("pipe", (), CELL, attribute=Pipe, stages=UNTYPED)
RESERVE, RECEIVE = (Opcode(name, (CELL,), CELL, pure=False, stages=UNTYPED) for name in ("reserve", "receive"))
SEND, RELEASE = (Opcode(name, (CELL,), VOID, pure=False, stages=UNTYPED) for name in ("send", "release"))
PANEL = Opcode("panel", (CELL,), CELL, pure=False, attribute=Panel, stages=UNTYPED)
TRANSPOSED = Opcode("transposed", (CELL,), CELL, pure=False, stages=UNTYPED)
# Each role has its own copy of the kernel, which starts with the first. The second comes before every way out of it.
ROLE_START, ROLE_END = (
    Opcode(name, (), VOID, pure=False, attribute=BlockRole, stages=Stage.INLINED | WITH_TYPES)
    for name in ("role_start", "role_end")
)
# A whole warp waits for a slot of a pipe, in a lap that counts from 0. The sender waits until the receiver's warps have
# all arrived there `lap` times, and the receiver until the sender's have `lap + 1` times.
PIPE_WAIT = Opcode("pipe_wait", (INT, INT), VOID, pure=False, attribute=PipeEnd, stages=Stage.INLINED | WITH_TYPES)
PIPE_ARRIVE = Opcode("pipe_arrive", (INT,), VOID, pure=False, attribute=PipeEnd, stages=WITH_TYPES)
# Gives its operand, the slot that has just been waited for. Once typed, a stage and its panels are all this one value.
STAGE = Opcode("stage", (INT,), INT, pure=False, attribute=PipeEnd, stages=Stage.INLINED | WITH_POINTERS)
# These two take the panel or the sum first, and then an index for each axis or, once typed, a `Window`.
PANEL_FILL = Opcode("panel_fill", (), VOID, pure=False, attribute=Array | PanelFill, stages=WITH_SUMS)
SUM_STORE = Opcode("sum_store", (), VOID, pure=False, attribute=Array, stages=WITH_SUMS)
# It takes the panel, the indices and a band's number. The typer makes it a `PANEL_FILL`.
BAND_FILL = Opcode("band_fill", (), VOID, pure=False, attribute=Array, stages=UNTYPED)
# These take any value to store, then the row, the column and the panel. The typer gives them their attribute.
PANEL_LOAD = Opcode("panel_load", (INT, INT, CELL), CELL, pure=False, attribute=Panel | None, stages=WITH_SUMS)
PANEL_STORE = Opcode("panel_store", (CELL, INT, INT, CELL), VOID, pure=False, attribute=Panel | None, stages=WITH_SUMS)
# It takes the value and, until it is typed, the rows and the columns.
SUM_FILL = Opcode("sum_fill", (CELL, INT, INT), CELL, pure=False, stages=WITH_SUMS)
MULTIPLY = Opcode("multiply", (CELL, CELL), CELL, pure=False, attribute=Product | None, stages=WITH_SUMS)
MULTIPLY_ADD = Opcode("multiply_add", (CELL, CELL, CELL), CELL, pure=False, attribute=Product | None, stages=WITH_SUMS)
SETTLE, ROW_MAX, ROW_SUM = (
    Opcode(name, (CELL,), CELL, pure=False, stages=WITH_SUMS) for name in ("settle", "row_max", "row_sum")
)
# Rounds a sum to be a left operand. Every sum that is one comes from this, even in f32.
SUM_ROUND = Opcode("sum_round", (CELL,), CELL, stages=WITH_POINTERS)
# The nodes between these two, which lie in one body, run for each element of a sum. No branch leaves them, and no value
# but the second operand of `END_EACH`. Its first is the `EACH`, which once typed has the type of its sum.
EACH = Opcode("each", (CELL,), CELL, pure=False, stages=WITH_SUMS)
END_EACH = Opcode("end_each", (CELL, CELL), CELL, pure=False, stages=WITH_SUMS)
ELEMENT = Opcode("element", (CELL,), CELL, pure=False, stages=WITH_SUMS)
THIS_ROW, THIS_COLUMN = (Opcode(name, (), INT, pure=False, stages=WITH_SUMS) for name in ("this_row", "this_column"))
TAKING_A_STAGE, PRODUCTS = (RESERVE, RECEIVE), (MULTIPLY, MULTIPLY_ADD)
OF_AN_ELEMENT = (ELEMENT, THIS_ROW, THIS_COLUMN)
# All the threads of a role must reach these together, with the same operands.
ROLE_WIDE = frozenset(
    {RESERVE, RECEIVE, SEND, RELEASE, PIPE_WAIT, PIPE_ARRIVE, PANEL_FILL, BAND_FILL, SUM_STORE}
    | {SUM_FILL, MULTIPLY, MULTIPLY_ADD, SETTLE, ROW_MAX, ROW_SUM, EACH, END_EACH}
)

# Starts a copy from the first address to the second.
COPY_ASYNC = Opcode("copy_async", (CELL, CELL), VOID, pure=False, attribute=Access, stages=UNTYPED | WITH_POINTERS)
COPY_COMMIT = Opcode("copy_commit", (), VOID, pure=False)
COPY_WAIT = Opcode("copy_wait", (INT,), VOID, pure=False)

PREFETCH = Opcode("prefetch", (CELL,), VOID, pure=False)  # a hint, which is no access
FENCE = Opcode("fence", (), VOID, pure=False)
BARRIER = Opcode("barrier", (), VOID, pure=False, attribute=BarrierKind | None)
SHFL, SHFL_UP, SHFL_DOWN, SHFL_XOR = SHUFFLES = tuple(
    Opcode(name, (CELL, INT), CELL, pure=False, attribute=LaneGroup | None)
    for name in ("shfl", "shfl_up", "shfl_down", "shfl_xor")
)
BALLOT = Opcode("ballot", (BOOL,), INT, pure=False, attribute=LaneGroup | None)
MATCH_ANY = Opcode("match_any", (INT,), INT, pure=False)
WARP_SYNC = Opcode("warp_sync", (), VOID, pure=False)
FULL_WARP = Opcode("full_warp", (), VOID, pure=False)
# Every live lane of the warp must reach these together, or with a `LaneGroup` every live lane of that.
WARP_WIDE = frozenset({*SHUFFLES, BALLOT, MATCH_ANY, WARP_SYNC, FULL_WARP, TILE_LOAD, TILE_MMA, *MATRIX_LOADS, MMA})
COLLECTIVES = WARP_WIDE | {BARRIER}
ACCESSES = WRITES | {LOAD, ATOMIC_LOAD, *MATRIX_LOADS}

# Whether the target must run a definition's Forth, in place of its inline PTX.
LACKS_PTX = Opcode("lacks_ptx", (), BOOL, attribute=InlinePtx, stages=UNTYPED | Stage.TYPED)
# Runs inline PTX, on an operand for each of its inputs. The result only lets the next two take its outputs.
PTX = Opcode("ptx", (), INT, pure=False, attribute=InlinePtx, stages=UNTYPED | WITH_POINTERS)
PTX_INTEGER = Opcode("ptx_integer", (INT,), INT, attribute=Part, stages=UNTYPED | WITH_POINTERS)
PTX_FLOAT = Opcode("ptx_float", (INT,), FLOAT, attribute=Part, stages=UNTYPED | WITH_POINTERS)
# PTX of the GPU back end's own, with an operand for each of its inputs. `PART` takes each of several outputs.
INSTRUCTION = Opcode("instruction", (), CELL, pure=False, attribute=Instruction, stages=WITH_POINTERS)

# A fault under a condition, which only the CPU reports. The integer goes into the report.
FAULT_IF = Opcode("fault_if", (BOOL, INT), VOID, pure=False, attribute=Fault, stages=WITH_TYPES)
ASSERT = Opcode("assert", (BOOL,), VOID, pure=False)
# An assertion whose fault gives a text, and the integer.
ASSERT_WITH_TEXT = Opcode("assert_with_text", (BOOL, INT), VOID, pure=False, attribute=Printout)
ASSERTIONS = (ASSERT, ASSERT_WITH_TEXT)
# Prints any number of operands.
PRINT = Opcode("print", (), VOID, pure=False, attribute=Printout)
# Records any number of operands, for a debugger. Only a traced kernel has it: see `ir/probes.py`.
PROBE = Opcode("trace", (), VOID, pure=False, attribute=Probe)

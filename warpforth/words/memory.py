"""The loads and stores that name their type, each in a version for global memory and one for shared, and sizes."""

from collections.abc import Iterator, Sequence

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Value
from warpforth.ir.types import Space
from warpforth.words.emitters import constant, operation, with_operand
from warpforth.words.word import Need, Primitive, RawAccess

_CELL = Access(dtypes.I64)
_STEMS = {
    "": dtypes.I64,
    "F": dtypes.F64,
    "I8": dtypes.I8,
    "I16": dtypes.I16,
    "I32": dtypes.I32,
    "HF": dtypes.F16,
    "BF": dtypes.BF16,
    "F32": dtypes.F32,
}


def _load_and_store(stem: str, dtype: DType, space: Space) -> Iterator[Primitive]:
    access = Access(dtype, space)
    name, other = (stem, f"S{stem}") if space is Space.GLOBAL else (f"S{stem}", stem)
    address = Need.GLOBAL_ADDRESS if space is Space.GLOBAL else Need.SHARED_ADDRESS
    if dtype.is_float:
        slot, need, widening, narrowing = "f", Need.FLOAT, "", ", rounding once to nearest even"
    elif dtype.size < dtypes.CELL_BYTES:
        slot, need, widening, narrowing = "n", Need.INTEGER, ", sign-extended", ": the low bits of `n`"
    else:
        slot, need, widening, narrowing = "x", Need.ANY, "", ""
    what = "a cell's 64 bits" if slot == "x" else f"one {dtype}"
    yield RawAccess(
        f"{name}@",
        f"addr -- {slot}",
        f"Loads {what} from {space} memory{widening}.",
        lambda build, addr: build.op(opcodes.LOAD, addr, attribute=access),
        [address],
        f"{other}@",
        pure=False,
        moved=dtype,
    )
    yield RawAccess(
        f"{name}!",
        f"{slot} addr --",
        f"Stores {what} to {space} memory{narrowing if dtype.size < dtypes.CELL_BYTES else ''}.",
        lambda build, value, addr: build.op(opcodes.STORE, value, addr, attribute=access),
        [need, address],
        f"{other}!",
        pure=False,
        moved=dtype,
    )


def _unsigned_load(name: str, dtype: DType) -> Primitive:
    access = Access(dtype, Space.GLOBAL)
    return RawAccess(
        name,
        "addr -- n",
        f"Loads one {dtype} from any memory, zero-extended.",
        lambda build, addr: build.op(opcodes.LOAD, addr, attribute=access),
        pure=False,
        moved=dtype,
    )


def _sizes(unit: str, noun: str, size: int) -> Iterator[Primitive]:
    """Makes the words that scale a count by a size, and that step an address by it."""
    description = f"The size of `count` {noun}s in bytes: multiplies by {size}."
    scale = with_operand(operation(opcodes.MUL), size)
    yield Primitive(f"{unit}S", "count -- bytes", description, scale, [Need.PLAIN_INTEGER])
    description = f"Adds the size of a {noun}, {size}."
    yield Primitive(f"{unit}+", "n1 -- n2", description, with_operand(operation(opcodes.ADD), size))


def _aligned(build: Builder, address: Value) -> Value:
    # Adding the padding, unlike masking the sum, keeps an address's array.
    padding = build.op(opcodes.AND, build.op(opcodes.SUB, 0, address), dtypes.CELL_BYTES - 1)
    return build.op(opcodes.ADD, address, padding)


def _load_pair(build: Builder, address: Value) -> Sequence[Value]:
    top = build.op(opcodes.LOAD, address, attribute=_CELL)
    return build.op(opcodes.LOAD, build.op(opcodes.ADD, address, dtypes.CELL_BYTES), attribute=_CELL), top


def _store_pair(build: Builder, below: Value, top: Value, address: Value) -> Value:
    build.op(opcodes.STORE, top, address, attribute=_CELL)
    return build.op(opcodes.STORE, below, build.op(opcodes.ADD, address, dtypes.CELL_BYTES), attribute=_CELL)


def _flag_store(name: str, flag: int) -> RawAccess:
    return RawAccess(
        name,
        "addr --",
        f"Stores {flag} in a cell.",
        lambda build, address: build.op(opcodes.STORE, Const(flag), address, attribute=_CELL),
        pure=False,
        moved=dtypes.I64,
    )


def _adding(name: str, slot: str, dtype: DType) -> RawAccess:
    return RawAccess(
        name,
        f"{slot} addr --",
        f"Adds `{slot}` to one {dtype} in any memory. It is not atomic.",
        lambda build, value, address: build.op(opcodes.ACCUMULATE, value, address, attribute=Access(dtype)),
        pure=False,
        moved=dtype,
    )


WORDS = [
    Primitive("CELL", "-- bytes", "The size of a cell, 8.", constant(dtypes.CELL_BYTES)),
    Primitive("FLOAT", "-- bytes", "The size of the f64 that `F@` and `F!` move, 8.", constant(dtypes.F64.size)),
    *_sizes("CELL", "cell", dtypes.CELL_BYTES),
    *_sizes("FLOAT", "stored float", dtypes.F64.size),
    *_sizes("CHAR", "character", 1),
    Primitive("ALIGNED", "n1 -- n2", "Rounds an address or a size up to a multiple of 8.", _aligned),
    Primitive(
        "BOUNDS",
        "start count -- limit start",
        "Turns an address and a number of bytes into the bounds of a `DO` loop over those bytes.",
        lambda build, start, count: (build.op(opcodes.ADD, start, count), start),
    ),
    Primitive(
        "REINTERPRET",
        "addr1 -- addr2",
        "The same address, for words such as `I32@` that are meant to ignore its array's element type.",
        operation(opcodes.REINTERPRET),
        pure=False,
    ),
    *(
        word
        for space in (Space.GLOBAL, Space.SHARED)
        for stem, dtype in _STEMS.items()
        for word in _load_and_store(stem, dtype, space)
    ),
    RawAccess(
        "2@",
        "addr -- x1 x2",
        "Loads `x2` from a cell, and `x1` from the next.",
        _load_pair,
        pure=False,
        moved=dtypes.I64,
    ),
    RawAccess(
        "2!", "x1 x2 addr --", "Stores `x2` in a cell, and `x1` in the next.", _store_pair, pure=False, moved=dtypes.I64
    ),
    _flag_store("ON", -1),
    _flag_store("OFF", 0),
    _adding("F+!", "f", dtypes.F64),
    _adding("C+!", "n", dtypes.U8),
    _unsigned_load("C@", dtypes.U8),
    RawAccess(
        "C!",
        "n addr --",
        "Stores the low byte of `n` to any memory.",
        lambda build, n, addr: build.op(opcodes.STORE, n, addr, attribute=Access(dtypes.U8, Space.GLOBAL)),
        pure=False,
        moved=dtypes.U8,
    ),
    *(_unsigned_load(f"{dtype.name.upper()}@", dtype) for dtype in (dtypes.U8, dtypes.U16, dtypes.U32)),
]

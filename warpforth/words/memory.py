"""The loads and stores that name their type, each in a version for global memory and one for shared."""

from collections.abc import Iterator

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.types import Space
from warpforth.words.emitters import operation, with_operand
from warpforth.words.word import Need, Primitive, RawAccess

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


WORDS = [
    Primitive(
        "CELLS",
        "count -- bytes",
        "The size of `count` cells in bytes: multiplies by 8.",
        lambda build, n: build.op(opcodes.MUL, n, dtypes.CELL_BYTES),
        [Need.PLAIN_INTEGER],
    ),
    Primitive(
        "CELL+", "n1 -- n2", "Adds the size of a cell, 8.", with_operand(operation(opcodes.ADD), dtypes.CELL_BYTES)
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

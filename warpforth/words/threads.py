"""The words that give a thread's position in the launch, and the barriers that synchronise a block."""

from warpforth.ir import opcodes
from warpforth.ir.attributes import BarrierKind, Register, RegisterKind
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.words.word import Primitive

_REGISTERS = {
    RegisterKind.TID: "The thread's index within its block",
    RegisterKind.BID: "The block's index within the grid",
    RegisterKind.BDIM: "The number of threads in a block",
    RegisterKind.GDIM: "The number of blocks in the grid",
}


def _register(kind: RegisterKind, axis: int) -> Primitive:
    letter = "xyz"[axis]
    return Primitive(
        f"{kind}-{letter}".upper(),
        "-- n",
        f"{_REGISTERS[kind]}, along {letter}.",
        lambda build: build.op(opcodes.REGISTER, attribute=Register(kind, axis)),
        pure=False,
    )


def _global_id(name: str, axis: int) -> Primitive:
    def emit(build: Builder) -> Value:
        kinds = (RegisterKind.BID, RegisterKind.BDIM, RegisterKind.TID)
        bid, bdim, tid = (build.op(opcodes.REGISTER, attribute=Register(kind, axis)) for kind in kinds)
        return build.op(opcodes.ADD, build.op(opcodes.MUL, bid, bdim), tid)

    letter = "XYZ"[axis]
    formula = f"BID-{letter} BDIM-{letter} * TID-{letter} +"
    description = f"The thread's index within the grid, along {letter.lower()}: `{formula}`."
    return Primitive(name, "-- n", description, emit, pure=False)


_COORDINATES = {kind: [_register(kind, axis) for axis in range(3)] for kind in _REGISTERS}
# A launch's block is chosen before its grid, so the grid's expression may use these.
BLOCK_EXTENTS = _COORDINATES[RegisterKind.BDIM]

WORDS = [
    *(word for words in _COORDINATES.values() for word in words),
    _global_id("GLOBAL-ID", 0),
    *(_global_id(f"GLOBAL-ID-{letter}", axis) for axis, letter in enumerate("XYZ")),
    Primitive(
        "BARRIER",
        "--",
        "Waits until every thread of the block that has not ended by `EXIT` is here, and makes their stores visible.",
        lambda build: build.op(opcodes.BARRIER),
        pure=False,
    ),
    Primitive(
        "FULL-BARRIER",
        "--",
        "A `BARRIER` that every launched thread of the block must reach: none may have ended.",
        lambda build: build.op(opcodes.BARRIER, attribute=BarrierKind.FULL),
        pure=False,
    ),
]

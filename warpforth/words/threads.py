"""The words that give a thread's position in the launch, and the barriers that synchronise a block."""

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Register
from warpforth.words.word import Primitive

_REGISTERS = {
    "tid": "The thread's index within its block",
    "bid": "The block's index within the grid",
    "bdim": "The number of threads in a block",
    "gdim": "The number of blocks in the grid",
}


def _register(name: str, axis: int) -> Primitive:
    letter = "xyz"[axis]
    return Primitive(
        f"{name}-{letter}".upper(),
        "-- n",
        f"{_REGISTERS[name]}, along {letter}.",
        lambda build: build.op(opcodes.REGISTER, attribute=Register(name, axis)),
        pure=False,
    )


def _global_id(build: Builder) -> Value:
    bid, bdim, tid = (build.op(opcodes.REGISTER, attribute=Register(name, 0)) for name in ("bid", "bdim", "tid"))
    return build.op(opcodes.ADD, build.op(opcodes.MUL, bid, bdim), tid)


_COORDINATES = {name: [_register(name, axis) for axis in range(3)] for name in _REGISTERS}
# A launch's block is chosen before its grid, so the grid's expression may use these.
BLOCK_EXTENTS = _COORDINATES["bdim"]

WORDS = [
    *(word for words in _COORDINATES.values() for word in words),
    Primitive(
        "GLOBAL-ID",
        "-- n",
        "The thread's index within the grid, along x: `BID-X BDIM-X * TID-X +`.",
        _global_id,
        pure=False,
    ),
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
        lambda build: build.op(opcodes.BARRIER, attribute=opcodes.EVERYONE),
        pure=False,
    ),
]

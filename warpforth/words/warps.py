"""The words by which the 32 threads of a warp exchange values and synchronise."""

from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, Register
from warpforth.ir.opcodes import Opcode
from warpforth.words.emitters import operation
from warpforth.words.word import Primitive


def _register(name: str, register: Register, description: str) -> Primitive:
    return Primitive(
        name, "-- n", description, lambda build: build.op(opcodes.REGISTER, attribute=register), pure=False
    )


def _shuffle(name: str, opcode: Opcode, operand: str, lane: str) -> Primitive:
    description = f"The `x1` of lane {lane}, or this lane's own if that is outside 0 to 31."
    return Primitive(name, f"x1 {operand} -- x2", description, operation(opcode), pure=False)


WORDS = [
    _register("LANE", LANE, "The thread's place in its warp, 0 to 31. A block's threads fill warps with x fastest."),
    _register("WARP-ID", WARP_ID, "The index of the thread's warp within its block."),
    _shuffle("SHFL", opcodes.SHFL, "source", "`source`"),
    _shuffle("SHFL-UP", opcodes.SHFL_UP, "distance", "`LANE distance -`"),
    _shuffle("SHFL-DOWN", opcodes.SHFL_DOWN, "distance", "`LANE distance +`"),
    _shuffle("SHFL-XOR", opcodes.SHFL_XOR, "mask", "`LANE mask XOR`"),
    Primitive(
        "BALLOT",
        "flag -- lanes",
        "A mask with a bit for each live lane whose `flag` is not zero.",
        lambda build, flag: build.op(opcodes.BALLOT, build.op(opcodes.NE, flag, 0)),
        pure=False,
    ),
    Primitive(
        "WARP-SYNC",
        "--",
        "Waits until every live lane of the warp is here, and makes their stores visible to each other.",
        operation(opcodes.WARP_SYNC),
        pure=False,
    ),
    Primitive(
        "FULL-WARP",
        "--",
        "States that every launched thread of the warp is here, and none has ended. Only the CPU checks it.",
        operation(opcodes.FULL_WARP),
        pure=False,
    ),
]

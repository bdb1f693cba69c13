"""The words by which the 32 threads of a warp exchange values and synchronise."""

from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, LaneGroup, Register
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value, integer_of
from warpforth.ir.opcodes import Opcode
from warpforth.limits import GROUP_SIZES, WARP
from warpforth.words.emitters import operation
from warpforth.words.word import Count, Primitive

_GROUP_SIZE = Count(GROUP_SIZES, "takes a group of 1, 2, 4, 8, 16 or 32 lanes")


def _register(name: str, register: Register, description: str) -> Primitive:
    return Primitive(
        name, "-- n", description, lambda build: build.op(opcodes.REGISTER, attribute=register), pure=False
    )


def _shuffle(name: str, opcode: Opcode, operand: str, lane: str) -> Primitive:
    description = f"The `x1` of lane {lane}, or this lane's own if that is outside 0 to 31."
    return Primitive(name, f"x1 {operand} -- x2", description, operation(opcode), pure=False)


def _group(size: Value) -> LaneGroup | None:
    """The attribute for a group of this constant size. A group of 32 is the warp, and needs none."""
    lanes = integer_of(size)
    return LaneGroup(lanes) if lanes and lanes < WARP else None


def _group_shuffle(name: str, opcode: Opcode, operand: str) -> Primitive:
    def emit(build: Builder, value: Value, selector: Value, size: Value) -> Value:
        return build.op(opcode, value, selector, attribute=_group(size))

    description = f"`{name}` within each aligned group of `size` lanes, numbered from 0. Only the group need be here."
    return Primitive(f"GROUP-{name}", f"x1 {operand} size -- x2", description, emit, pure=False, counts=[_GROUP_SIZE])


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
        "MATCH-ANY",
        "x -- lanes",
        "A mask with a bit for each live lane whose `x` has the same bits as this lane's.",
        operation(opcodes.MATCH_ANY),
        pure=False,
    ),
    _group_shuffle("SHFL", opcodes.SHFL, "source"),
    _group_shuffle("SHFL-UP", opcodes.SHFL_UP, "distance"),
    _group_shuffle("SHFL-DOWN", opcodes.SHFL_DOWN, "distance"),
    _group_shuffle("SHFL-XOR", opcodes.SHFL_XOR, "mask"),
    Primitive(
        "GROUP-BALLOT",
        "flag size -- lanes",
        "`BALLOT` within each aligned group of `size` lanes, whose first is bit 0. Only the group need be here.",
        lambda build, flag, size: build.op(opcodes.BALLOT, build.op(opcodes.NE, flag, 0), attribute=_group(size)),
        pure=False,
        counts=[_GROUP_SIZE],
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

"""The words that take the element type and the memory space from the array: typed, wide, atomic and asynchronous."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from warpforth import dtypes, limits
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Move
from warpforth.ir.block_tiles import BAND_ROWS
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Array
from warpforth.words.emitters import Emitter, operation
from warpforth.words.word import ELEMENTS_AT_ONCE, Count, Need, Primitive, RawAccess

_TYPED = Access(None)
_RAW_WORDS = Access(dtypes.U32, elements=4)
# What follows an array's name in the names of its words.
SUFFIXES = ("[]", "[]@", "[]!", "[]LOAD", "[]STORE", "[]LOAD-BAND")
SUFFIX_KEYS = tuple(suffix.casefold() for suffix in SUFFIXES)
FILLS_A_PANEL = "Starts to fill a reserved panel from this top left corner. Past an edge it gives zeros."
FILLS_A_BAND = f"Starts to fill one band of {BAND_ROWS} rows of a reserved panel, from this top left corner."
STORES_A_SUM = "Stores a sum at this top left corner. What lies past an edge is dropped."


@dataclass(eq=False, slots=True, kw_only=True)
class ArrayWord(Primitive):
    """One of the words that an array gets: `X[]`, `X[]@` and `X[]!`, and those of block tiles, such as `X[]LOAD`."""

    array: Array


@lru_cache(maxsize=4096)  # the same words after a header is read again, so their users need no new check
def words_of(array: Array) -> list[ArrayWord]:
    """Makes an array's words."""
    rank = len(array.shape)
    indices, needs = " ".join(f"i{n}" for n in range(1, rank + 1)) if rank > 1 else "i", [Need.PLAIN_INTEGER] * rank
    slot, need = ("f", Need.FLOAT) if array.dtype.is_float else ("n", Need.INTEGER)
    if tile := dtypes.TILES.get(array.dtype):
        slot, need = tile.role, Need.ELEMENT
    elif array.dtype.is_record:  # the checker refuses its load and its store, and lists the fields
        slot, need = "x", Need.ANY
    which = "the element at this index" if rank == 1 else "the element at these indices"

    def address(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.INDEX, *args, attribute=array)

    def load(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.LOAD, address(build, *args), attribute=_TYPED)

    def store(build: Builder, value: Value, *args: Value) -> Value:
        return build.op(opcodes.STORE, value, address(build, *args), attribute=_TYPED)

    def fill_panel(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.PANEL_FILL, args[-1], *args[:-1], attribute=array)

    def fill_band(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.BAND_FILL, args[-1], *args[:-1], attribute=array)

    def store_sum(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.SUM_STORE, *args, attribute=array)

    rows: list[tuple[str, str, Emitter, list[Need]]] = [
        (f"{indices} -- addr", f"The address of {which}.", address, needs),
        (f"{indices} -- {slot}", f"Loads {which}.", load, needs),
        (f"{slot} {indices} --", f"Stores {which}.", store, [need, *needs]),
    ]
    if array.has_windows:
        rows.append((f"{indices} panel --", FILLS_A_PANEL, fill_panel, [*needs, Need.BLOCK_TILE]))
        rows.append((f"sum {indices} --", STORES_A_SUM, store_sum, [Need.BLOCK_TILE, *needs]))
        rows.append(
            (f"{indices} band panel --", FILLS_A_BAND, fill_band, [*needs, Need.PLAIN_INTEGER, Need.BLOCK_TILE])
        )
    return [
        ArrayWord(array.name + end, *row, pure=False, array=array) for end, row in zip(SUFFIXES, rows, strict=False)
    ]


def _accessing(opcode: Opcode, access: Access = _TYPED) -> Emitter:
    return lambda build, *inputs: build.op(opcode, *inputs, attribute=access)


def _wide(stem: str, access: Access, slot: str, needs: tuple[Need, Need], what: str) -> Iterator[Primitive]:
    """Makes the load and the store that move several elements in one access."""
    slots = " ".join(f"{slot}{n}" for n in range(1, access.elements + 1))
    rule = "as one access of at most 16 bytes, which must be aligned to its whole width"

    def load(build: Builder, address: Value) -> Sequence[Value]:
        return build.parts(build.op(opcodes.LOAD, address, attribute=access), access.elements)

    yield Primitive(f"{stem}@", f"addr -- {slots}", f"Loads {what} {rule}.", load, needs[1:], pure=False)
    store, all_needs = _accessing(opcodes.STORE, access), [needs[0]] * access.elements + [needs[1]]
    yield Primitive(f"{stem}!", f"{slots} addr --", f"Stores {what} {rule}.", store, all_needs, pure=False)


def _typed(name: str, effect: str, description: str, opcode: Opcode, array: Need = Need.ARRAY) -> Primitive:
    values = len(effect.partition("--")[0].split()) - 1
    return Primitive(name, effect, description, _accessing(opcode), [Need.ELEMENT] * values + [array], pure=False)


def _atomic(name: str, opcode: Opcode, operand: str, what: str, array: Need = Need.ARRAY) -> Primitive:
    description = f"{what} in one indivisible step, and gives the element's old value."
    return _typed(name, f"{operand} addr -- old", description, opcode, array)


WORDS = [
    _typed("[]@", "addr -- x", "Loads an element of the array that `addr` points into.", opcodes.LOAD),
    _typed("[]!", "x addr --", "Stores an element of the array that `addr` points into.", opcodes.STORE),
    Primitive(
        "[]+",
        "addr1 count -- addr2",
        "The address `count` elements further on.",
        operation(opcodes.ADVANCE),
        [Need.ANY_ARRAY, Need.PLAIN_INTEGER],
        pure=False,
    ),
    _typed("+!", "x addr --", "Adds `x` to an element, of the array's type. It is not atomic.", opcodes.ACCUMULATE),
    *(
        word
        for need, n in ELEMENTS_AT_ONCE.items()
        if n > 1
        for word in _wide(f"[]{n}", Access(None, elements=n), "x", (Need.ELEMENT, need), f"{n} consecutive elements")
    ),
    Primitive(
        "[]MOVE",
        "source:addr target:addr count --",
        "Copies `count` elements, converting them. `count` is constant, and makes the accesses wide.",
        lambda build, source, target, n: build.op(opcodes.MOVE, source, target, attribute=Move(n.value)),
        [Need.ANY_ARRAY, Need.MOVE_TARGET, Need.PLAIN_INTEGER],
        pure=False,
        counts=[Count(range(limits.LONGEST_MOVE + 1), f"moves 0 to {limits.LONGEST_MOVE} elements")],
    ),
    *_wide("U32X4", _RAW_WORDS, "n", (Need.INTEGER, Need.ADDRESS), "four u32s, whatever the array's type,"),
]

ATOMIC_WORDS = [
    _typed(
        "ATOMIC@",
        "addr -- x",
        "Loads an element, and acquires: the thread then sees all that came before the `ATOMIC!` that stored `x`.",
        opcodes.ATOMIC_LOAD,
    ),
    _typed(
        "ATOMIC!",
        "x addr --",
        "Stores an element, and releases: a thread whose atomic reads `x` sees this thread's earlier accesses.",
        opcodes.ATOMIC_STORE,
    ),
    _atomic("ATOMIC+", opcodes.ATOMIC_ADD, "addend", "Adds `addend` to an element"),
    _atomic("ATOMIC-MIN", opcodes.ATOMIC_MIN, "x", "Keeps the lesser of `x` and an element"),
    _atomic("ATOMIC-MAX", opcodes.ATOMIC_MAX, "x", "Keeps the greater of `x` and an element"),
    _atomic("ATOMIC-AND", opcodes.ATOMIC_AND, "x", "Clears the bits of an element that `x` lacks", Need.INTEGER_ARRAY),
    _atomic("ATOMIC-OR", opcodes.ATOMIC_OR, "x", "Sets the bits of `x` in an element", Need.INTEGER_ARRAY),
    _atomic("ATOMIC-XOR", opcodes.ATOMIC_XOR, "x", "Flips the bits of `x` in an element", Need.INTEGER_ARRAY),
    _atomic("ATOMIC-SWAP", opcodes.ATOMIC_SWAP, "new", "Replaces an element by `new`"),
    _typed(
        "ATOMIC-CAS",
        "expected new addr -- old",
        "Replaces an element by `new` if it has `expected`'s bits, in one indivisible step, and gives its old value.",
        opcodes.ATOMIC_CAS,
    ),
    Primitive(
        "FENCE",
        "--",
        "Every thread of the launch sees this thread's accesses before the fence ahead of those after it.",
        operation(opcodes.FENCE),
        pure=False,
    ),
]

COPY_WORDS = [
    Primitive(
        "PREFETCH",
        "addr --",
        "Asks a CPU to bring the line at a warp's first `addr` into its caches. It may lie outside its array.",
        operation(opcodes.PREFETCH),
        [Need.ANY_ARRAY],
        pure=False,
    ),
    RawAccess(
        "COPY-ASYNC",
        "source:addr target:addr --",
        "Starts to copy 16 bytes from `source` in global memory to `target` in shared memory. Both are 16-aligned.",
        _accessing(opcodes.COPY_ASYNC, _RAW_WORDS),
        [Need.GLOBAL_ADDRESS, Need.SHARED_ADDRESS],
        pure=False,
        moved=None,
    ),
    Primitive(
        "COPY-COMMIT",
        "--",
        "Makes a group of the copies that this thread has started since the last `COPY-COMMIT`.",
        operation(opcodes.COPY_COMMIT),
        pure=False,
    ),
    Primitive(
        "COPY-WAIT",
        "count --",
        "Waits for all but the latest `count` of this thread's groups. Other threads see the data after a `BARRIER`.",
        operation(opcodes.COPY_WAIT),
        pure=False,
    ),
]

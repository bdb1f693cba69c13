"""Block tiles: the words of roles, pipes, panels and sums. See docs/block-tiles.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from warpforth.ir import opcodes
from warpforth.ir.block_tiles import (
    MOST_COLUMNS,
    MOST_WARPGROUPS,
    ROWS_OF_A_WARPGROUP,
    SIDE_STEP,
    BlockRole,
    Panel,
    Pipe,
)
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode
from warpforth.words import control
from warpforth.words.emitters import operation
from warpforth.words.word import Count, Need, Primitive

_ROWS = Count(
    range(ROWS_OF_A_WARPGROUP, (MOST_WARPGROUPS + 1) * ROWS_OF_A_WARPGROUP, ROWS_OF_A_WARPGROUP),
    f"takes {ROWS_OF_A_WARPGROUP} rows for each warpgroup of its role",
)
_COLUMNS = Count(
    (1, *range(SIDE_STEP, MOST_COLUMNS + 1, SIDE_STEP)),
    f"takes one column, or a multiple of {SIDE_STEP} up to {MOST_COLUMNS}",
)
_NEEDS = {
    **dict.fromkeys(("pipe", "stage", "panel", "left", "right", "sum"), Need.BLOCK_TILE),
    **dict.fromkeys(("row", "column", "rows", "columns"), Need.PLAIN_INTEGER),
    "x": Need.ANY,
}


@dataclass(eq=False, slots=True, kw_only=True)
class DeclaredWord(Primitive):
    """The name of a role, a pipe or a panel."""

    declared: BlockRole | Pipe | Panel


@lru_cache(maxsize=4096)  # the same word after a header is read again, so its users need no new check
def word_of(declared: BlockRole | Pipe | Panel) -> DeclaredWord:
    if isinstance(declared, BlockRole):
        opcode, effect, description = opcodes.IN_ROLE, "-- flag", "True in this role's threads. The test costs nothing."
    elif isinstance(declared, Pipe):
        opcode, effect, description = opcodes.PIPE, "-- pipe", "The pipe, for `RESERVE` or `RECEIVE`."
    else:
        opcode, effect, description = opcodes.PANEL, "stage -- panel", "This panel of a stage."

    def emit(build: Builder, *args: Value) -> Value:
        return build.op(opcode, *args, attribute=declared)

    return DeclaredWord(declared.name, effect, description, emit, _needs(effect), pure=False, declared=declared)


def _needs(effect: str) -> list[Need]:
    return [_NEEDS[name.rstrip("12")] for name in effect.partition("--")[0].split()]


def _word(name: str, effect: str, opcode: Opcode, description: str, counts: Sequence[Count] = ()) -> Primitive:
    return Primitive(name, effect, description, operation(opcode), _needs(effect), pure=False, counts=counts)


WORDS = [
    _word("RESERVE", "pipe -- stage", opcodes.RESERVE, "Waits until the pipe's next stage is free to fill."),
    _word("SEND", "stage --", opcodes.SEND, "Hands a reserved stage over. It is received once its loads have landed."),
    _word("RECEIVE", "pipe -- stage", opcodes.RECEIVE, "Waits for the pipe's next stage to be sent."),
    _word("RELEASE", "stage --", opcodes.RELEASE, "Waits for the products that read a received stage, and frees it."),
    _word("PANEL!", "x row column panel --", opcodes.PANEL_STORE, "Stores an element of a reserved panel."),
    _word("PANEL@", "row column panel -- x", opcodes.PANEL_LOAD, "Loads an element of a received panel."),
    _word("TRANSPOSED", "panel1 -- panel2", opcodes.TRANSPOSED, "The same panel, with its rows as columns."),
    _word(
        "SUM-FILL",
        "x rows columns -- sum",
        opcodes.SUM_FILL,
        "A sum of a constant shape whose every element is `x`: f32 for a float, and i32 for an integer.",
        (_ROWS, _COLUMNS),
    ),
    _word(
        "MULTIPLY", "left right -- sum", opcodes.MULTIPLY, "Starts a matrix product, which is pending until `SETTLE`."
    ),
    _word("MULTIPLY-ADD", "sum1 left right -- sum2", opcodes.MULTIPLY_ADD, "Starts to add a matrix product to a sum."),
    _word("SETTLE", "sum1 -- sum2", opcodes.SETTLE, "Waits until a sum has been computed."),
    _word("ROW-MAX", "sum -- column", opcodes.ROW_MAX, "The greatest element of each row. It passes over a NaN."),
    _word("ROW-SUM", "sum -- column", opcodes.ROW_SUM, "The total of each row."),
    _word(
        "ELEMENT",
        "sum -- x",
        opcodes.ELEMENT,
        "Inside `EACH`: the element at the same place in another sum, or in the same row of a column.",
    ),
    _word("THIS-ROW", "-- n", opcodes.THIS_ROW, "Inside `EACH`: the element's row."),
    _word("THIS-COLUMN", "-- n", opcodes.THIS_COLUMN, "Inside `EACH`: the element's column."),
]
KEYS = frozenset(word.name.casefold() for word in (*WORDS, control.EACH, control.ENDEACH))

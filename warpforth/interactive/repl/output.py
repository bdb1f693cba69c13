"""The words that act on the session when a phrase has run, and the text of what they print."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from warpforth import dtypes
from warpforth.debugger.phrases.cells import Address, Cell
from warpforth.debugger.phrases.code import Printed
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Notation, Printout
from warpforth.ir.builder import Builder
from warpforth.ir.loop_builder import for_each_offset
from warpforth.ir.nodes import Value
from warpforth.ir.types import Precision
from warpforth.words.word import Need, Primitive

Lanes = Sequence[Cell]  # one cell of each lane, or a single one that they all have

_SHORTEST_RUN = 4
_WIDEST_FIELD = 1000


class Action(Printout):
    """Marks a `PRINT` that stands for the word named by its `text`."""

    __slots__ = ()


def _acting(name: str, effect: str, description: str, *needs: Need) -> Primitive:
    def emit(build: Builder, *args: Value) -> Value:
        return build.op(opcodes.PRINT, *args, attribute=Action(text=name))

    return Primitive(name, effect, description, emit, needs, pure=False)


def _type(build: Builder, start: Value, length: Value) -> Sequence[Value]:
    def emit_one(offset: Value) -> None:
        _EMIT.emit(build, build.op(opcodes.LOAD, build.op(opcodes.ADD, start, offset), attribute=Access(dtypes.U8)))

    for_each_offset(build, length, 1, emit_one)
    return ()


_EMIT = _acting("EMIT", "n --", "Prints a byte of UTF-8.")
ALLOTTING = {
    word.name: word
    for word in (
        _acting("ALLOT", "bytes --", "Adds zeroed bytes to the latest data.", Need.PLAIN_INTEGER),
        _acting(",", "x --", "Adds a cell to the latest data."),
        _acting("C,", "n --", "Adds a byte to the latest data."),
        _acting("F,", "f --", "Adds an f64 to the latest data."),
        _acting("ALIGN", "--", "Pads the latest data to a whole cell."),
    )
}
# These hide the built-in words, with which a kernel prints whole lines and allots when compiling.
WORDS = [
    *ALLOTTING.values(),
    _EMIT,
    Primitive("TYPE", "addr count --", "Prints a string.", _type, pure=False),
    _acting("CR", "--", "Starts a new line."),
    _acting("SPACE", "--", "Prints a space."),
    _acting("SPACES", "n --", "Prints so many spaces."),
    _acting(".R", "n width --", "Prints an integer at the right of a field."),
    _acting("U.R", "u width --", "`.R` for an unsigned integer."),
]


def stack_text(stack: Sequence[Lanes], precision: Precision, depth: int | None = None) -> str:
    """Such as `<2> 1 [0..31]`. With a `depth`, `stack` may be only the top."""
    hidden = ["..."] if depth and depth > len(stack) else []
    return " ".join([f"<{depth or len(stack)}>", *hidden, *(lanes_text(each, precision) for each in stack)])


def cell_text(cell: Cell, precision: Precision, notation: Notation = Notation.SIGNED) -> str:
    if isinstance(cell, Address):
        whole = cell.array.whole.name
        field = f"({cell.array.name.removeprefix(whole)})" if cell.array.within else ""
        return f"{whole}{cell.offset:+}{field}" if cell.offset or field else whole
    if isinstance(cell, float):
        digits = f"{cell:.{7 if precision.is_single else 15}g}"
        return f"{digits}." if digits.lstrip("-").isdigit() else digits
    if notation is Notation.SIGNED:
        return str(cell)
    return hex(dtypes.unsigned(cell)) if notation is Notation.HEX else str(dtypes.unsigned(cell))


def lanes_text(cells: Lanes, precision: Precision, notation: Notation = Notation.SIGNED) -> str:
    """One value if the lanes agree, or else all in brackets, with `7*4` for `7 7 7 7` and `1..4` for `1 2 3 4`."""
    texts = [cell_text(cell, precision, notation) for cell in cells]
    return texts[0] if len(set(texts)) == 1 else f"[{' '.join(_shortened(cells, texts))}]"


def _shortened(cells: Lanes, texts: Sequence[str]) -> Iterator[str]:
    def run_from(start: int, step: int) -> int:
        first, end = cells[start], start + 1
        while end < len(cells) and (
            isinstance(first, int) and cells[end] == first + step * (end - start)
            if step
            else texts[end] == texts[start]
        ):
            end += 1
        return end - start

    start = 0
    while start < len(cells):
        length, step = max((run_from(start, step), step) for step in (0, 1, -1))
        if length < _SHORTEST_RUN:
            length = 1
            yield texts[start]
        else:
            yield f"{texts[start]}..{texts[start + length - 1]}" if step else f"{texts[start]}*{length}"
        start += length


def printed_text(lanes: Sequence[Sequence[Printed]], precision: Precision) -> str:
    """What the lanes printed: as one text if they ran the same words, and otherwise as a line for each that differs."""
    if all(_is_in_step(each, lanes[0]) for each in lanes[1:]):
        pieces = (_piece(each, precision) for each in zip(*lanes, strict=True))
        return b"".join(pieces).decode(errors="replace")
    lines = []
    for text, group in groupby(enumerate(printed_text([each], precision) for each in lanes), lambda pair: pair[1]):
        first, *others = (lane for lane, _ in group)
        if text:
            lines.append(f"lanes {first}..{others[-1]}: {text}\n" if others else f"lane {first}: {text}\n")
    return "".join(lines)


def _is_in_step(own: Sequence[Printed], other: Sequence[Printed]) -> bool:
    """Whether two lanes differ only in the numbers that they print."""
    return len(own) == len(other) and all(
        a.printout is b.printout and (a.values == b.values or not isinstance(a.printout, Action))
        for a, b in zip(own, other, strict=True)
    )


def _piece(lanes: Sequence[Printed], precision: Precision) -> bytes:
    printout, values = lanes[0]
    if isinstance(printout, Action):
        return _action_piece(printout.text, values, precision)
    operands = list(zip(*(each.values for each in lanes), strict=True))
    if printout.depth is not None:
        text = f"{stack_text(operands, precision, printout.depth)} "
    else:
        text = f"{lanes_text(operands[0], precision, printout.notation)} " if operands else printout.text
    return text.encode(errors="replace")


def _action_piece(word: str, values: Sequence[Cell], precision: Precision) -> bytes:
    number = values[-1] if values and isinstance(values[-1], int) else 0
    match word:
        case "EMIT":
            return bytes([number & 0xFF])
        case "CR":
            return b"\n"
        case "SPACE" | "SPACES":
            return b" " * (min(number, _WIDEST_FIELD) if values else 1)
        case ".R" | "U.R":
            text = cell_text(values[0], precision, Notation.SIGNED if word == ".R" else Notation.UNSIGNED)
            return text.rjust(min(number, _WIDEST_FIELD)).encode(errors="replace")
    return b""

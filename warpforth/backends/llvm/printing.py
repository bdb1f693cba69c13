"""The line that a debugging word prints, as a format that both `printf` and Python's `%` take."""

from pathlib import PurePath

from warpforth.diagnostics.sites import Site
from warpforth.ir.attributes import Printout
from warpforth.ir.nodes import Op
from warpforth.ir.types import Basic, Precision


def file_of(site: Site, own_file: str) -> str:
    return _text(PurePath(site.file or own_file).name)


def line_format(op: Op, own_file: str, precision: Precision, *, integer: str) -> str:
    """It takes the block's three indices, the thread's, and the operands. `integer` converts 64 bits."""
    printout = op.attribute_as(Printout)
    slots = []
    for arg, array in zip(op.args, printout.arrays, strict=True):
        if arg.type is Basic.FLOAT:
            slots.append("%.7g" if precision.is_single else "%.15g")
        else:
            slots.append(f"%{integer}" if array is None else f"{_escaped(_text(array))}%+{integer}")
    for position, role in enumerate(printout.tiles):
        slots[position:position] = [role] if role else []
    if printout.depth is not None:
        slots[:0] = [f"<{printout.depth}>", *[".."] * (printout.depth > len(slots))]
    place = f"{_escaped(file_of(op.site, own_file))}:{op.site.line}:{op.site.column}"
    return f"{place}: block (%d, %d, %d), thread (%d, %d, %d): {' '.join(slots)}\n"


def _text(name: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in name[:200])


def _escaped(text: str) -> str:
    return text.replace("%", "%%")

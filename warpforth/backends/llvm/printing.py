"""The line that a debugging word prints, as a format that both `printf` and Python's `%` take."""

from pathlib import PurePath

from warpforth.diagnostics.sites import Site
from warpforth.ir.attributes import Notation, Printout
from warpforth.ir.nodes import Op
from warpforth.ir.types import Basic, Precision

_INTEGERS = {Notation.SIGNED: "%{}d", Notation.UNSIGNED: "%{}u", Notation.HEX: "0x%{}x"}


def file_of(site: Site, own_file: str) -> str:
    """The printable name of the file that holds a site. `own_file` is the kernel's."""
    return _printable(PurePath(site.file or own_file).name)


def line_format(op: Op, own_file: str, precision: Precision, *, width: str) -> str:
    """The format for a `PRINT`. Its arguments are the block's three indices, the thread's three, and the operands.

    `width` is the length modifier for a 64-bit integer, such as "ll".
    """
    printout = op.attribute_as(Printout)
    integer, slots = _INTEGERS[printout.notation].format(width), []
    for arg, array in zip(op.args, printout.arrays, strict=True):
        if arg.type is Basic.FLOAT:
            slots.append("%.7g" if precision.is_single else "%.15g")
        else:
            slots.append(integer if array is None else f"{_escaped(_printable(array))}%+{width}d")
    for position, field in enumerate(printout.fields):
        if field:
            slots[position] += f"({_escaped(_printable(field))})"
    if printout.text:
        slots.append(_escaped(_printable(printout.text)))
    for position, role in enumerate(printout.tiles):
        if role:
            slots.insert(position, role)
    if printout.depth is not None:
        if printout.depth > len(slots):
            slots.insert(0, "..")
        slots.insert(0, f"<{printout.depth}>")
    place = f"{_escaped(file_of(op.site, own_file))}:{op.site.line}:{op.site.column}"
    return f"{place}: block (%d, %d, %d), thread (%d, %d, %d): {' '.join(slots)}\n"


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in name[:200])


def _escaped(text: str) -> str:
    return text.replace("%", "%%")

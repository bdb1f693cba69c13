"""The element types of arrays, and how a cell goes into one and comes out again."""

from dataclasses import dataclass

from tests.oracle.cells import BF16, F16, F32, NarrowFloat


@dataclass(frozen=True)
class Element:
    name: str
    width: int
    narrow_float: NarrowFloat | None = None

    @property
    def is_float(self) -> bool:
        return self.name[0] in "FB"

    def to_bits(self, cell: int) -> int:
        return (self.narrow_float.narrow(cell) if self.narrow_float else cell) % 256**self.width

    def to_cell(self, bits: int) -> int:
        if self.narrow_float:
            return self.narrow_float.widen(bits)
        is_negative = self.name[0] != "U" and bits >= 256**self.width // 2
        return bits - is_negative * 256**self.width


ELEMENTS = {
    element.name: element
    for element in [
        *(Element(f"{sign}{8 * width}", width) for width in (1, 2, 4) for sign in "IU"),
        Element("I64", 8),
        Element("F16", 2, F16),
        Element("BF16", 2, BF16),
        Element("F32", 4, F32),
        Element("F64", 8),
    ]
}

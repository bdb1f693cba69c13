"""A definition's PTX text, with its operands: the attribute of the operations that stand for it in a graph."""

from typing import NamedTuple

from warpforth.diagnostics.sites import Site
from warpforth.dtypes import DType
from warpforth.ir.types import Space

# Starts the name of an operand's register, which no register of LLVM's or special register can then have.
REGISTER_PREFIX = "%_"


class PtxOperand(NamedTuple):
    """An input or an output: a number of some type, or an address in some space."""

    name: str
    type: DType | Space

    @property
    def register(self) -> str:
        return REGISTER_PREFIX + self.name

    @property
    def is_float(self) -> bool:
        return isinstance(self.type, DType) and self.type.is_float


class PtxLine(NamedTuple):
    """One line of the text, with its place."""

    code: str  # printable ASCII with no comments, in which each operand is its register
    written: str  # as the source has it
    below: int  # how many lines of the source lie between the first `\\! ptx` and it
    indent: int  # its offset from the start of its line, or on that first line from the `\\!`

    def site(self, first: Site) -> Site:
        """Its own site, given that of the first `\\! ptx`."""
        column = self.indent + (1 if self.below else first.column)
        return Site(first.line + self.below, column, self.written, first.caller, first.source)


class InlinePtx(NamedTuple):
    """The text that takes the place of a definition's Forth, on a GPU of `architecture` or later."""

    inputs: tuple[PtxOperand, ...]
    outputs: tuple[PtxOperand, ...]
    lines: tuple[PtxLine, ...]
    architecture: int = 0  # such as 80
    version: int = 0  # the least version of PTX, such as 78
    # Lowering infers these two from the Forth.
    touches_memory: bool = True
    is_collective: bool = True
    is_standard: bool = False  # whether it is the standard library's, which a back end need not test with ptxas

    def __str__(self) -> str:
        return f"sm_{self.architecture}" if self.architecture else "any"


class RefusedPtxError(Exception):
    """NVIDIA's assembler has refused the line of inline PTX at `site`. The message says why."""

    def __init__(self, site: Site, message: str, help: str = "") -> None:
        super().__init__(message)
        self.site, self.help = site, help

"""What the runtime asks of any back end."""

from typing import Protocol, TypeVar

from warpforth.ir.nodes import Function
from warpforth.target import Target


class Code(Protocol):
    """A kernel's machine code, with all that loading it and explaining its faults needs.

    It is plain data that pickles, and refers to no graph, since the compile cache keeps it.
    """

    @property
    def size(self) -> int:
        """The bytes of machine code."""

    def is_current(self) -> bool:
        """Whether the outside files that went into it, such as a maths library, are still the same."""


_Code_co = TypeVar("_Code_co", bound=Code, covariant=True)


class Generator(Protocol[_Code_co]):
    """A back end with all of its settings. It is hashable, and its `repr` is part of the compile cache's key."""

    @property
    def target(self) -> Target: ...

    def generate(self, function: Function, file: str) -> _Code_co:
        """Compiles a graph that is lowered for `target`. `file` names the kernel's source."""

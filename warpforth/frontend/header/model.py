"""What the `\\!` lines declare, once a caller's overrides are applied. `header_reader` fills it in."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.frontend.header.declarations import WrittenType
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.expressions import Expression
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.types import Array, Precision, Scalar, Space
from warpforth.meter import Meter
from warpforth.target import LARGEST_LAUNCH

MAX_BYTES = {Space.SHARED: LARGEST_LAUNCH.shared_bytes, Space.PRIVATE: limits.PRIVATE_BYTES}


def budgeted_bytes(array: Array) -> int:
    """The bytes that it takes of `MAX_BYTES`. Each shared array is aligned for the widest access."""
    return array.size + (-array.size % limits.WIDEST_ACCESS if array.space is Space.SHARED else 0)


class Include(NamedTuple):
    directive: Directive
    target: str
    is_standard: bool  # `target` is then a library's name, and otherwise a path


class HookText(NamedTuple):
    name: Token
    code: Span
    replacement: Span | None  # the caller's, which stands in no file


@dataclass(eq=False)
class Header:
    """Tables of names are keyed by the casefolded name, but for `inputs` and `expects`."""

    precision: Precision
    directives: list[Directive] = field(default_factory=list)
    kernel: Directive | None = None
    name: str = ""
    includes: list[Include] = field(default_factory=list)
    constants: dict[str, Constant] = field(default_factory=dict)
    types: dict[str, DType | None] = field(default_factory=dict)  # None where the directive is wrong
    hooks: dict[str, HookText] = field(default_factory=dict)
    params: list[Scalar | Array] = field(default_factory=list)
    shared: list[Array] = field(default_factory=list)
    private: list[Array] = field(default_factory=list)
    # What each name means in code. A `type` means nothing there.
    scope: dict[str, Binding] = field(default_factory=dict)
    declarations: dict[str, Directive] = field(default_factory=dict)
    spelt_types: dict[str, WrittenType] = field(default_factory=dict)
    formulas: dict[str, Expression] = field(default_factory=dict)  # of the constants, as the file has them
    assertions: list[Expression] = field(default_factory=list)
    extents: dict[str, Expression] = field(default_factory=dict)  # "grid" and "block"
    inputs: dict[str, Sample] = field(default_factory=dict)
    expects: dict[str, Sample] = field(default_factory=dict)
    bytes: dict[Space, int] = field(default_factory=lambda: dict.fromkeys(MAX_BYTES, 0))  # that its arrays take
    problems: list[Problem] = field(default_factory=list)
    steps: Meter = field(default_factory=lambda: Meter(limits.FILE_STEPS))  # of checking and evaluating expressions
    # What is wrong with the overrides, which is the caller's fault and has no place in the file.
    bad_defines: list[str] = field(default_factory=list)

    @property
    def arrays(self) -> list[Array]:
        return [each for each in (*self.params, *self.shared, *self.private) if isinstance(each, Array)]

    @property
    def overridable(self) -> set[str]:
        return {*self.constants, *self.types, *self.hooks}

    @property
    def expressions(self) -> list[Expression]:
        return [*self.formulas.values(), *self.assertions, *self.extents.values()]

    @cached_property
    def only_block(self) -> limits.Dim3 | None:
        """The one that every launch has, if the header fixes it. The launch reports one that is impossible."""
        extent = self.extents.get("block")
        if extent is None or not extent.is_fixed or extent.scalars or not extent.is_sound:
            return None
        try:
            x, y, z = extent.as_dim3()
        except EvaluationError:
            return None
        is_possible = min(x, y, z) >= 1 and x * y * z <= LARGEST_LAUNCH.threads and z <= LARGEST_LAUNCH.block[2]
        return (x, y, z) if is_possible else None

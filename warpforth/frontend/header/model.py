"""What a file's directives declare, once the caller's overrides are applied. `reader` fills it in."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.frontend.header.declarations import WrittenType
from warpforth.frontend.header.dimension_formulas import DimensionFormula
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.expressions import Expression
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.header.syntax import ABSENT
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, Placeholder
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ir.block_tiles import BlockRole, Pipe
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.types import Array, Precision, Scalar, Space
from warpforth.meter import Meter
from warpforth.target import LARGEST_LAUNCH
from warpforth.words.presence import PresenceFlag

MAX_BYTES = {Space.SHARED: LARGEST_LAUNCH.shared_bytes, Space.PRIVATE: limits.PRIVATE_BYTES}


def budgeted_bytes(array: Array) -> int:
    """Returns the bytes that an array counts for against `MAX_BYTES`. A shared one is padded to 16 bytes."""
    return array.size + (-array.size % limits.WIDEST_ACCESS if array.space is Space.SHARED else 0)


class Include(NamedTuple):
    """An `include` directive."""

    directive: Directive
    target: str
    is_standard: bool  # `target` is then a library's name, and otherwise a path


class HookDeclaration(NamedTuple):
    """A `hook` directive's name and code, which are not checked yet."""

    name: Token
    code: tuple[Token, ...]
    replacement: Span | None  # the caller's code, which is in no file


@dataclass(eq=False)
class Header:
    """Everything that the directives declare.

    Each table of names is keyed by the casefolded name, except `inputs` and `expects`, which use the param's name as
    declared.
    """

    precision: Precision
    directives: list[Directive] = field(default_factory=list)
    kernel: Directive | None = None
    name: str = ""
    includes: list[Include] = field(default_factory=list)
    constants: dict[str, Constant] = field(default_factory=dict)
    types: dict[str, DType | None] = field(default_factory=dict)  # None where the directive is wrong
    records: dict[str, DType | None] = field(
        default_factory=dict
    )  # the same, with those of its libraries that it names
    hooks: dict[str, HookDeclaration] = field(default_factory=dict)
    params: list[Scalar | Array] = field(default_factory=list)
    absent: list[Scalar | Array] = field(default_factory=list)  # the optional params that are not among `params`
    flags: dict[str, PresenceFlag] = field(default_factory=dict)
    scratch: list[Array] = field(default_factory=list)
    shared: list[Array] = field(default_factory=list)
    private: list[Array] = field(default_factory=list)
    roles: list[BlockRole] = field(default_factory=list)
    pipes: list[Pipe] = field(default_factory=list)
    # What each name means in code. A `type` or a `record` means nothing there.
    scope: dict[str, Binding] = field(default_factory=dict)
    declarations: dict[str, Directive] = field(default_factory=dict)  # the directive that declares each name
    written_types: dict[str, WrittenType] = field(default_factory=dict)
    formulas: dict[str, Expression] = field(default_factory=dict)  # each constant's expression, before any override
    # Each dimension that is an expression, by its casefolded words.
    dimension_formulas: dict[str, DimensionFormula] = field(default_factory=dict)
    assertions: list[Expression] = field(default_factory=list)
    extents: dict[str, Expression] = field(default_factory=dict)  # "grid" and "block"
    inputs: dict[str, Sample] = field(default_factory=dict)
    expects: dict[str, Sample] = field(default_factory=dict)
    bytes: dict[Space, int] = field(default_factory=lambda: dict.fromkeys(MAX_BYTES, 0))  # used by its arrays
    problems: list[Problem] = field(default_factory=list)
    steps: Meter = field(default_factory=lambda: Meter(limits.FILE_STEPS))  # spent on its expressions
    # Messages about wrong overrides. They are not problems, since they have no place in the file.
    bad_defines: list[str] = field(default_factory=list)

    def inherited(self) -> "Header":
        """Starts a kernel's header from this one, which is shared. It has the names, and none of the directives.

        A name whose directive cannot be shared has been reported, and is only a placeholder for the kernel.
        """
        header = Header(
            self.precision,
            constants=self.constants.copy(),
            types=self.types.copy(),
            records=self.records.copy(),
            scope=self.scope.copy(),
            declarations=self.declarations.copy(),
            written_types=self.written_types.copy(),
            formulas=self.formulas.copy(),
            bad_defines=self.bad_defines.copy(),
        )
        for key, each in self.declarations.items() if self.problems else ():
            if each.syntax and not each.syntax.is_shareable:
                header.scope[key] = Placeholder.VALUE
                del header.declarations[key]  # a kernel that declares it too has made no mistake
                header.written_types.pop(key, None)
        return header

    @property
    def named_types(self) -> Mapping[str, DType | None]:
        """Every name that it gives to an element type."""
        return ChainMap(self.types, self.records)

    @property
    def arrays(self) -> list[Array]:
        declared = (*self.params, *self.absent, *self.scratch, *self.shared, *self.private)
        return [each for each in declared if isinstance(each, Array)]

    @property
    def left_out_of_samples(self) -> set[str]:
        """The names of the optional params whose `input` is `none`."""
        return {name for name, sample in self.inputs.items() if sample.pattern == ABSENT}

    def formula_of(self, extent: Scalar) -> DimensionFormula:
        """The expression whose value a hidden scalar holds."""
        return self.dimension_formulas[extent.name.casefold()]

    @property
    def overridable(self) -> set[str]:
        """The keys of the constants, types, hooks and flags, which a caller may override."""
        return {*self.constants, *self.types, *self.hooks, *self.flags}

    @property
    def expressions(self) -> list[Expression]:
        return [*self.formulas.values(), *self.assertions, *self.extents.values()]

    @cached_property
    def only_block(self) -> limits.Dim3 | None:
        """The block that every launch has, if the header fixes it.

        It is None for a block that no device allows, which the launch reports.
        """
        if self.roles:
            return self.roles[-1].threads.stop, 1, 1
        extent = self.extents.get("block")
        if extent is None or not extent.is_fixed or extent.scalars or not extent.is_sound:
            return None
        try:
            x, y, z = extent.as_dim3()
        except EvaluationError:
            return None
        is_possible = min(x, y, z) >= 1 and x * y * z <= LARGEST_LAUNCH.threads and z <= LARGEST_LAUNCH.block[2]
        return (x, y, z) if is_possible else None

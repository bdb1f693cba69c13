"""A kernel's interface: all that checking a call and packing its arguments needs to know about it.

It is plain data, with nothing of the front end or the graph in it, so the compile cache keeps it and a later process
launches from it alone.

A kernel receives its params in the header's order, and then its hidden arguments: those that the runtime works out.
Hidden arguments are ordered by kind, as `HiddenKind` lists them, and within a kind by the param that they are about.
"""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.dtypes import DType
from warpforth.ir import portable
from warpforth.ir.analysis.assumptions import Assumptions, ParamBounds
from warpforth.ir.evaluate import evaluate
from warpforth.ir.nodes import Number
from warpforth.ir.strides import StrideUse, layout_params
from warpforth.ir.types import Array, Precision, Scalar
from warpforth.limits import Dim3
from warpforth.meter import Meter
from warpforth.target import Feature, Target


class ArrayPattern(NamedTuple):
    """The names in an array param's declaration, which the array that is passed may decide."""

    array: Array
    type_name: str | None  # None for a plain element type
    dimension_names: tuple[str | None, ...]  # None for a number or an expression
    formulas: tuple["HostFormula | None", ...]  # for each dimension that is an expression


class Signature(NamedTuple):
    """The params, and what else the header lets a caller decide. Names are as the header declares them."""

    name: str
    precision: Precision
    params: tuple[Scalar | Array, ...]
    patterns: Mapping[str, ArrayPattern]  # for each array param, in order
    inferable: Mapping[str, str]  # each `const` and `type` that an array may decide, with its present value
    overridable: tuple[str, ...]  # every `const`, `type` and `hook`, casefolded
    optional: tuple[str, ...] = ()  # the params that a call may leave out
    absent: tuple[str, ...] = ()  # the optional params that this kernel is compiled without
    zero_by_default: tuple[str, ...] = ()  # the dimensions that only absent arrays have
    scratch: tuple[Array, ...] = ()
    scratch_patterns: tuple[ArrayPattern, ...] = ()
    scratch_dimensions: tuple[str, ...] = ()  # those that no param has, and so that a caller must pass
    records: tuple[DType, ...] = ()  # all that the header can name


def defines_without(params: Iterable[str]) -> dict[str, str]:
    """The defines that compile a kernel without some of its optional params."""
    return {f"{name}?": "FALSE" for name in params}


class ArrayUse(NamedTuple):
    """What the kernel's code does with an array param."""

    is_written: bool
    alignment: int  # of its widest access, in bytes
    strides: StrideUse | None = None  # if it is `strided`


@dataclass(frozen=True)
class HostExpression:
    """The Forth of a `grid`, `block` or `assert` line, which the host evaluates before a launch."""

    text: str
    graph: Any  # as `ir.portable` has it
    scalars: tuple[str, ...]  # the params that it reads
    constants: Mapping[str, int | float]  # that it reads
    documentation: str

    def evaluate(
        self, precision: Precision, scalars: Mapping[str, Number], block: Dim3 | None = None, steps: Meter | None = None
    ) -> list[Number]:
        """The values that it leaves. A `grid` may read the `block`. Raises `EvaluationError`."""
        return evaluate(self._loaded, precision, scalars, block=block, steps=steps)

    @functools.cached_property
    def _loaded(self) -> portable.LoadedGraph:
        return portable.load(self.graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return HostExpression, tuple(getattr(self, field.name) for field in fields(self))


class HostFormula(NamedTuple):
    """A dimension that is an expression. Its graph reads the integer constants as it does the params."""

    expression: HostExpression
    linear_form: tuple[int, Mapping[str, int]] | None  # a constant and each name's factor, if it is their sum

    def value(self, precision: Precision, known: Mapping[str, Any]) -> Any:
        """Takes integers, or PyTorch's symbolic ones, which a linear form keeps so. Raises `EvaluationError`."""
        values = {**self.expression.constants, **known}
        if self.linear_form:
            constant, factors = self.linear_form
            return constant + sum(factor * values[name] for name, factor in factors.items())
        read = (*self.expression.constants, *self.expression.scalars)
        return self.expression.evaluate(precision, {name: int(values[name]) for name in read})[0]


class HiddenKind(StrEnum):
    SCRATCH = "scratch"  # the address of a scratch array, which the device fills in
    LAYOUT = "layout"  # a stride, an extent or an origin, in the order of `layout_params`; `param` is its own name
    LENGTH = "length"  # the elements of an array that the kernel may reach, on a target that checks bounds


class HiddenArgument(NamedTuple):
    kind: HiddenKind
    param: str
    dtype: DType


class VariantFacts(NamedTuple):
    """What decides which variant of a kernel's GPU code a launch runs."""

    indexing_params: tuple[Scalar, ...]  # the integers whose size counts
    score_bounds: ParamBounds  # within which a variant keeps the scores of its loops in 32 bits
    # The names of the arrays that a variant can make more of, as `ir/analysis/array_accesses.py` finds them.
    joinable: tuple[str, ...]
    read_only: tuple[str, ...]


class KernelInterface(NamedTuple):
    """The description of one kernel, with each `const`, `type` and `hook` settled."""

    signature: Signature
    entry_name: str  # in its machine code
    documentation: Mapping[str, str]  # of each param
    uses: Mapping[str, ArrayUse]  # of each array param
    shared_bytes: int
    dynamic_shared_bytes: int
    grid: HostExpression | None
    block: HostExpression | None
    constant_block: Dim3 | None  # the block that the roles make up, or the value of `block` if that depends on no param
    has_fixed_block: bool  # which the caller cannot change
    assertions: tuple[HostExpression, ...]
    first_position_read: str | None  # where the code first asks for its thread or block, as a message says it
    diagnostics: tuple[Diagnostic, ...]  # its warnings and hints
    windowed: tuple[Array, ...] = ()  # the params and scratch arrays that fill a panel or take a sum
    has_paired_panels: bool = False
    joinable_records: tuple[str, ...] = ()  # the names of the arrays of records whose fields a GPU may access at once

    @property
    def usual_assumptions(self) -> Assumptions:
        """What its code assumes when it is compiled for no launch in particular."""
        windowed = frozenset(array.name for array in self.windowed)
        return Assumptions(aligned_rows=windowed, aligned=frozenset(self.joinable_records))

    def hidden_arguments(self, target: Target) -> list[HiddenArgument]:
        """The arguments that follow the params on a target, in order."""
        scratch = [array.name for array in self.signature.scratch]
        checks_bounds = Feature.BOUNDS_CHECKS in target.features
        scalars = layout_params((*self.signature.params, *self.signature.scratch), checks_bounds=checks_bounds)
        hidden = [HiddenArgument(HiddenKind.SCRATCH, name, dtypes.I64) for name in scratch]
        hidden += [HiddenArgument(HiddenKind.LAYOUT, each.name, each.dtype) for each in scalars]
        if checks_bounds:
            hidden += [HiddenArgument(HiddenKind.LENGTH, name, dtypes.I64) for name in (*self.uses, *scratch)]
        return hidden

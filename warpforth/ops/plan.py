"""What an op will do for given shapes, types and strides, as plain data, and the builder with which ops say so."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.text import one_of

FLOATS = (dtypes.F32, dtypes.F16, dtypes.BF16)
# Those that load as their own values, which the flags of bool and the upper half of u64 do not.
INTEGERS = (dtypes.I8, dtypes.U8, dtypes.I16, dtypes.U16, dtypes.I32, dtypes.U32, dtypes.I64)
# The most alignment that any kernel needs. New arrays and copies have it.
FULL_ALIGNMENT = limits.WIDEST_ACCESS
OUT, ERRORS = "out", "errors"  # the names of two arrays that are not inputs


class BadArgumentError(ArgumentError):
    """A wrong argument of an op. The executor puts the op's name before the message."""

    def __init__(self, argument: str, complaint: str) -> None:
        super().__init__(f"`{argument}` {complaint}")

    @classmethod
    def expecting(cls, argument: str, wanted: str, value: object) -> "BadArgumentError":
        return cls(argument, f"must be {wanted}, not {repr(value)[:60]}")


class Operand(NamedTuple):
    """All that a plan may depend on about one of the caller's arrays."""

    shape: tuple[int, ...]
    dtype: DType | str  # NumPy's name, for a type that no kernel has, such as "complex64"
    strides: tuple[int, ...] | None = None  # in bytes, or None if the array is contiguous in row-major order
    alignment: int = FULL_ALIGNMENT  # the greatest power of two, up to the full alignment, that divides its address


class ArrayRef(NamedTuple):
    """A contiguous array in a plan: an input, the output or scratch, perhaps in another shape or as another type."""

    name: str  # an input's, `OUT`, `ERRORS`, or that of a scratch array
    shape: tuple[int, ...]
    dtype: DType | str
    alignment: int = FULL_ALIGNMENT

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    def reshaped(self, *shape: int, dtype: DType | None = None) -> "ArrayRef":
        """The same memory, or its start, in another shape or as another type."""
        return self._replace(shape=shape, dtype=dtype or self.dtype)


class ScalarRef(NamedTuple):
    """The value that each call gives for one of the op's run-time scalars."""

    name: str


Argument = ArrayRef | ScalarRef | int | float
Defines = Mapping[str, int | str]


class UserHook(NamedTuple):
    """Marks a launch whose defines hold the caller's Forth, so that a compile error can name the argument."""

    argument: str
    requirement: str  # completes "must ...", as in "take one float and leave one"


class KernelLaunch(NamedTuple):
    kernel: str  # its file within `warpforth/ops`, without the suffix
    defines: Defines
    arguments: Mapping[str, Argument]  # by param. The dimensions that the arrays show may be left out
    grid: tuple[int, ...] | None = None  # None for the header's
    block: tuple[int, ...] | None = None
    user_hook: UserHook | None = None


class Bound(NamedTuple):
    """Each call checks that a run-time scalar, or every integer of an input on the host, is from 0 to below `end`."""

    name: str
    end: int
    reason: str  # completes "has 9 at position 0, but ..."


class KernelCheck(NamedTuple):
    """A rule for an input that a kernel checks. It lowers an element of `ERRORS` to the first wrong position."""

    name: str
    rule: str


class OpPlan(NamedTuple):
    """The result, the memory and the launches of an op, for one target and one set of operands and options."""

    output: ArrayRef
    may_alias: frozenset[str]  # the inputs that `out` may be the very same memory as. It may overlap no other
    copies: Mapping[str, int]  # the inputs to copy first, each with the alignment that it needs
    scratch: tuple[ArrayRef, ...]  # their contents start undefined
    launches: tuple[KernelLaunch, ...]
    bounds: tuple[Bound, ...]
    kernel_checks: tuple[KernelCheck, ...]  # one for each element of `ERRORS`


class PlanBuilder:
    """Checks an op's operands and collects its plan. Take the inputs first, then the output, and then launch."""

    def __init__(self, operands: Mapping[str, Operand]) -> None:
        self._operands = operands
        self._may_alias: frozenset[str] = frozenset()
        self._copies: dict[str, int] = {}
        self._scratch: list[ArrayRef] = []
        self._launches: list[KernelLaunch] = []
        self._bounds: list[Bound] = []
        self._kernel_checks: tuple[KernelCheck, ...] = ()

    def input(
        self,
        name: str,
        types: Collection[DType | str] = FLOATS,
        ranks: Collection[int] | None = None,
        alignment: int = 1,
    ) -> ArrayRef:
        """Takes an input. It is copied unless it is contiguous, and aligned to its element and to `alignment` bytes."""
        operand = self._operands[name]
        _require_type(name, operand, types)
        if ranks is not None and len(operand.shape) not in ranks:
            wanted = one_of(list(map(str, ranks))) if len(ranks) < 4 else f"at least {min(ranks)}"
            noun = "dimensions" if max(ranks) > 1 else "dimension"
            raise BadArgumentError(name, f"has the shape {operand.shape}, but needs {wanted} {noun}")
        alignment = max(alignment, size_of(operand.dtype))
        if operand.strides is not None or not _is_aligned(operand, alignment):
            self._copies[name] = alignment
            return ArrayRef(name, operand.shape, operand.dtype)
        return ArrayRef(name, operand.shape, operand.dtype, operand.alignment)

    def output(self, shape: Sequence[int], dtype: DType | str, may_alias: Collection[str] = ()) -> ArrayRef:
        """Declares the result, and checks the caller's `out` against it, if there is one."""
        operand = self._operands.get(OUT, Operand(tuple(shape), dtype))
        _require_type(OUT, operand, [dtype])
        self._output = ArrayRef(OUT, operand.shape, dtype, operand.alignment)
        require_shape(self._output, shape)
        if operand.strides is not None:
            raise BadArgumentError(OUT, "cannot be written: it is not contiguous in row-major order")
        if not _is_aligned(operand, size := size_of(dtype)):
            raise BadArgumentError(OUT, f"cannot be written: it does not start at a multiple of {size} bytes")
        self._may_alias = frozenset(may_alias)
        return self._output

    def scratch(self, shape: Sequence[int], dtype: DType) -> ArrayRef:
        """An array for one launch to pass its results to the next."""
        self._scratch.append(ArrayRef(f"scratch {len(self._scratch)}", tuple(shape), dtype))
        return self._scratch[-1]

    def unused(self, dtype: DType) -> ArrayRef:
        """An empty array, for a param that this specialization of a kernel never touches. It needs no allocation."""
        return self._output.reshaped(0, dtype=dtype)

    def require_below(self, name: str, end: int, reason: str) -> None:
        """Adds a `Bound`. The kernel must assert it too, for an array on a GPU."""
        self._bounds.append(Bound(name, end, reason))

    def errors(self, *checks: KernelCheck) -> ArrayRef:
        """The array in which a kernel reports these checks. It is on the host, so the call waits for the kernel."""
        self._kernel_checks = checks
        return ArrayRef(ERRORS, (len(checks),), dtypes.I32)

    def launch(
        self,
        kernel: str,
        defines: Defines,
        arguments: Mapping[str, Argument],
        grid: tuple[int, ...] | None = None,
        block: tuple[int, ...] | None = None,
        *,
        user_hook: UserHook | None = None,
    ) -> None:
        self._launches.append(KernelLaunch(kernel, defines, arguments, grid=grid, block=block, user_hook=user_hook))

    def finish(self) -> OpPlan:
        return OpPlan(
            output=self._output,
            may_alias=self._may_alias,
            copies=self._copies,
            scratch=tuple(self._scratch),
            launches=tuple(self._launches),
            bounds=tuple(self._bounds),
            kernel_checks=self._kernel_checks,
        )


def size_of(dtype: DType | str) -> int:
    """The bytes in an element of a type that some op takes."""
    return dtype.size if isinstance(dtype, DType) else {"complex64": 8, "complex128": 16}[dtype]


def require_shape(array: ArrayRef, shape: Sequence[int], reason: str = "") -> None:
    if array.shape != tuple(shape):
        complaint = f"has the shape {array.shape}, but needs {tuple(shape)}"
        raise BadArgumentError(array.name, f"{complaint}, {reason}" if reason else complaint)


def _require_type(name: str, operand: Operand, types: Collection[DType | str]) -> None:
    if operand.dtype not in types:
        held, *wanted = (each.numpy_name if isinstance(each, DType) else each for each in (operand.dtype, *types))
        raise BadArgumentError(name, f"holds {held}, but needs {one_of(wanted)}")


def _is_aligned(operand: Operand, alignment: int) -> bool:
    return operand.alignment >= alignment or 0 in operand.shape

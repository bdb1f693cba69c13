"""What an op will do for given shapes, types and strides, as plain data, and the builder with which ops say so."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ops.array_refs import FULL_ALIGNMENT as FULL_ALIGNMENT
from warpforth.ops.array_refs import ArrayRef as ArrayRef
from warpforth.ops.array_refs import size_of as size_of
from warpforth.runtime.arrays import strided_copy
from warpforth.runtime.views.overlap import StridedView
from warpforth.text import one_of

FLOATS = (dtypes.F32, dtypes.F16, dtypes.BF16)
FLOATS_AND_F64 = (*FLOATS, dtypes.F64)
# Those that load as their own values, which the flags of bool and the upper half of u64 do not.
INTEGERS = (dtypes.I8, dtypes.U8, dtypes.I16, dtypes.U16, dtypes.I32, dtypes.U32, dtypes.I64)
FLOATS_BY_NAME = {each.numpy_name: each for each in FLOATS}
AT_LEAST_1D = range(1, 65)  # the ranks, up to NumPy's limit
OUT, ERRORS = "out", "errors"  # the names of two arrays that are not inputs
COPY = "../runtime/arrays/copy-strided"  # the kernel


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
    ignored: int | None = None  # a value that is allowed too


class HostCheck(NamedTuple):
    """A rule that each call checks if these inputs are all on the host."""

    check: Callable[..., None]  # takes them as NumPy's arrays, and raises `BadArgumentError`
    names: tuple[str, ...]


class KernelCheck(NamedTuple):
    """A rule for an input that a kernel checks. It lowers an element of `ERRORS` to the first wrong position."""

    name: str
    rule: str


class OpPlan(NamedTuple):
    """The results, the memory and the launches of an op, for one target and one set of operands and options."""

    outputs: tuple[ArrayRef, ...]
    may_alias: frozenset[str]  # the inputs that `out` may be the very same memory as. It may overlap no other
    copies: tuple[str, ...]  # the arrays that go through a contiguous copy, by launches of `COPY`
    scratch: tuple[ArrayRef, ...]  # their contents start undefined
    launches: tuple[KernelLaunch, ...]
    bounds: tuple[Bound, ...]
    host_checks: tuple[HostCheck, ...]
    kernel_checks: tuple[KernelCheck, ...]  # one for each element of `ERRORS`


class PlanBuilder:
    """Checks an op's operands and collects its plan. Take the inputs first, then the output, and then launch.

    `input` and `output` give contiguous arrays, by a copy if need be. Their `strided_` forms give any strides.
    """

    def __init__(self, operands: Mapping[str, Operand]) -> None:
        self._operands = operands
        self._may_alias: frozenset[str] = frozenset()
        self._outputs: list[ArrayRef] = []
        self._copies: list[str] = []
        self._staged: list[tuple[ArrayRef, ArrayRef]] = []
        self._host_checks: list[HostCheck] = []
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
        return self.contiguous(self.strided_input(name, types, ranks), alignment)

    def strided_input(
        self, name: str, types: Collection[DType | str] = FLOATS, ranks: Collection[int] | None = None
    ) -> ArrayRef:
        """Takes an input as it lies, unless its elements are misaligned."""
        operand = self._operands[name]
        _require_type(name, operand, types)
        if ranks is not None and len(operand.shape) not in ranks:
            wanted = one_of(list(map(str, ranks))) if len(ranks) < 4 else f"at least {min(ranks)}"
            noun = "dimension" if wanted in ("1", "at least 1") else "dimensions"
            raise BadArgumentError(name, f"has the shape {operand.shape}, but needs {wanted} {noun}")
        array = _as_it_lies(name, operand)
        return array if _has_aligned_elements(array) else self.copied(array)

    def contiguous(self, array: ArrayRef, alignment: int = 1) -> ArrayRef:
        """An input, or a view of one, or else a copy if that is not contiguous and aligned to `alignment` bytes."""
        return array if array.strides is None and array.alignment >= alignment else self.copied(array)

    def with_unit_stride(self, array: ArrayRef) -> ArrayRef:
        """An input, or a copy if its rows are scattered, for a kernel that would gather each of them several times."""
        return array if array.has_unit_stride else self.copied(array)

    def copied(self, array: ArrayRef) -> ArrayRef:
        """A contiguous copy of an array as it is at this point of the plan."""
        self._copy(copy := self._stand_in(array), array)
        return copy

    def output(
        self, shape: Sequence[int], dtype: DType | str, may_alias: Collection[str] = (), name: str = OUT
    ) -> ArrayRef:
        """Declares a result, and gives a contiguous array for it. The caller's `out`, if any, is the one named so."""
        return self.staged(self.strided_output(shape, dtype, may_alias, name))

    def strided_output(
        self, shape: Sequence[int], dtype: DType | str, may_alias: Collection[str] = (), name: str = OUT
    ) -> ArrayRef:
        """Declares a result, and gives the caller's `out` as it lies, unless its elements are misaligned."""
        operand = self._operands.get(name) if name == OUT else None
        _require_type(name, operand := operand or Operand(tuple(shape), dtype), [dtype])
        require_shape(array := _as_it_lies(name, operand), shape)
        if array.strides and StridedView.in_bytes(0, array.shape, array.strides, array.itemsize).overlaps_itself():
            raise BadArgumentError(OUT, "cannot be written: its elements share memory, as in a broadcast array")
        self._outputs.append(array)
        self._may_alias |= frozenset(may_alias)
        return array if _has_aligned_elements(array) else self._stage(array)

    def staged(self, result: ArrayRef, alignment: int = 1) -> ArrayRef:
        """A result, or a view of one, or if that is not contiguous and aligned, scratch that is copied there last."""
        return result if result.strides is None and result.alignment >= alignment else self._stage(result)

    def _stage(self, result: ArrayRef) -> ArrayRef:
        self._staged.append((result, staged := self._stand_in(result)))
        return staged

    def _stand_in(self, array: ArrayRef) -> ArrayRef:
        if not array.length:
            return array._replace(alignment=FULL_ALIGNMENT)
        self._copies.append(array.name)
        return ArrayRef(array.name, array.shape, array.dtype, stand_in=self.scratch(array.shape, array.dtype).name)

    def _copy(self, target: ArrayRef, source: ArrayRef) -> None:
        if not source.length:
            return
        strides, alignment = (target.byte_strides, source.byte_strides), min(target.alignment, source.alignment)
        for dtype, piece, grid, block in strided_copy.launches(source.shape, *strides, source.itemsize, alignment):
            into, out_of = (
                array._replace(dtype=dtype).restrided(piece.shape, steps, offset)
                for array, steps, offset in zip((target, source), piece.strides, piece.offsets, strict=True)
            )
            self.launch(COPY, {"T": str(dtype)}, {"TARGET": into, "SOURCE": out_of}, grid, block)

    def scratch(self, shape: Sequence[int], dtype: DType | str) -> ArrayRef:
        """An array for one launch to pass its results to the next."""
        self._scratch.append(ArrayRef(f"scratch {len(self._scratch)}", tuple(shape), dtype))
        return self._scratch[-1]

    def unused(self, dtype: DType) -> ArrayRef:
        """An empty array, for a param that this specialization of a kernel never touches. It needs no allocation."""
        return self._outputs[0].reshaped(0, dtype=dtype)

    def require_below(self, name: str, end: int, reason: str, ignored: int | None = None) -> None:
        """Adds a `Bound`. The kernel must assert it too, for an array on a GPU."""
        self._bounds.append(Bound(name, end, reason, ignored))

    def check_on_host(self, check: Callable[..., None], *names: str) -> None:
        """Adds a `HostCheck`. The kernel must assert the same, for arrays on a GPU."""
        self._host_checks.append(HostCheck(check, names))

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
        while self._staged:
            self._copy(*self._staged.pop())
        return OpPlan(
            outputs=tuple(self._outputs),
            may_alias=self._may_alias,
            copies=tuple(self._copies),
            scratch=tuple(self._scratch),
            launches=tuple(self._launches),
            bounds=tuple(self._bounds),
            host_checks=tuple(self._host_checks),
            kernel_checks=self._kernel_checks,
        )


def arithmetic_type(dtype: DType | str) -> DType:
    """The precision in which floats of this type are computed."""
    return dtypes.F64 if dtype == dtypes.F64 else dtypes.F32


def require_shape(array: ArrayRef, shape: Sequence[int], reason: str = "") -> None:
    if array.shape != tuple(shape):
        complaint = f"has the shape {array.shape}, but needs {tuple(shape)}"
        raise BadArgumentError(array.name, f"{complaint}, {reason}" if reason else complaint)


def _require_type(name: str, operand: Operand, types: Collection[DType | str]) -> None:
    if operand.dtype not in types:
        held, *wanted = (each.numpy_name if isinstance(each, DType) else each for each in (operand.dtype, *types))
        raise BadArgumentError(name, f"holds {held}, but needs {one_of(wanted)}")


def _as_it_lies(name: str, operand: Operand) -> ArrayRef:
    if 0 in operand.shape:
        return ArrayRef(name, operand.shape, operand.dtype)
    return ArrayRef(name, operand.shape, operand.dtype, operand.alignment, operand.strides)


def _has_aligned_elements(array: ArrayRef) -> bool:
    strides = (stride for extent, stride in zip(array.shape, array.byte_strides, strict=True) if extent > 1)
    return math.gcd(array.alignment, *strides) % array.itemsize == 0

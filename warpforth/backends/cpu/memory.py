"""A warp's loads and stores, with their checks.

Where each row of lanes is contiguous, or reads one element, a scalar comparison for each row shows that
all of its lanes are within the array, active or not. Anything else goes lane by lane, and only that
path can fault, so a fault is always an active thread's own.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends import arithmetic, llvm
from warpforth.backends.cpu import halves, lane_loops
from warpforth.backends.cpu.abi import Cause, Report, Status, Trap
from warpforth.backends.cpu.warp import REPORT, Form, Lanes, Rows, Warp
from warpforth.backends.llvm_text import DOUBLE, FLOAT, I1, I32, I64, PTR, VOID, Operand, Type, Variable, constant
from warpforth.dtypes import DType
from warpforth.ir.nodes import Op
from warpforth.ir.ranges import Ranges

_STORED = {dtypes.F32: FLOAT, dtypes.F64: DOUBLE}


class _Access(NamedTuple):
    op: Op
    base: Form
    size: Form
    offset: Form

    @property
    def dtype(self) -> DType:
        dtype: DType = self.op.attribute.dtype
        return dtype

    @property
    def element(self) -> Type:
        return _STORED.get(self.dtype) or Type(f"i{8 * self.dtype.size}")

    @property
    def trap(self) -> Trap:
        return Trap(Cause.ACCESS, self.op.site, *self.op.attribute)

    @property
    def is_scalar(self) -> bool:
        return all(isinstance(form, Operand) for form in (self.base, self.size, self.offset))


class Memory:
    def __init__(self, warp: Warp, ranges: Ranges, *, checked: bool) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._checked = checked

    def load(self, op: Op, base: Form, size: Form, offset: Form) -> Form:
        code, gang, access = self._code, self._warp.gang, _Access(op, base, size, offset)
        if access.is_scalar:
            return self._widen(code.load(access.element, self._scalar_address(access), 1), access.dtype)
        loaded = code.variable(access.element.times(gang.lanes))

        def by_rows(addresses: Sequence[Operand], stride: int) -> None:
            if stride:
                rows = [code.load(access.element.times(gang.row_lanes), each, 1) for each in addresses]
            else:
                rows = [code.splat(code.load(access.element, each, 1), gang.row_lanes) for each in addresses]
            code.set(loaded, code.concatenate(rows))

        def by_lanes() -> None:
            self._move_by_lanes(access, stores=False)
            code.set(loaded, self._warp.or_else(code.load(loaded.type, self._tables[3].address), 0))

        self._choose(access, (access.dtype.size, 0), by_rows, by_lanes)
        return Lanes(self._widen(code.get(loaded), access.dtype))

    def store(self, op: Op, value: Form, base: Form, size: Form, offset: Form) -> None:
        code, warp, access = self._code, self._warp, _Access(op, base, size, offset)
        if access.is_scalar:
            # Threads that store to one place race, so any one of them may win.
            scalar = value if isinstance(value, Operand) else code.lane(warp.vector(value), warp.first_lane(warp.mask))
            code.store(self._narrow(scalar, access), self._scalar_address(access), 1)
            return
        stored = self._narrow(warp.vector(value), access)

        def by_rows(addresses: Sequence[Operand], stride: int) -> None:
            lanes = warp.gang.row_lanes
            for row, address in enumerate(addresses):
                part = code.slice(stored, row * lanes, lanes)
                if warp.is_full:
                    code.store(part, address, 1)
                else:
                    alignment = [constant(I32, 1)] if llvm.VERSION < 22 else []
                    mask = code.slice(warp.mask, row * lanes, lanes)
                    code.call(VOID, f"llvm.masked.store.{part.type.suffix}.p0", part, address, *alignment, mask)

        def by_lanes() -> None:
            code.store(stored, self._tables[3].address)
            self._move_by_lanes(access, stores=True)

        self._choose(access, (access.dtype.size,), by_rows, by_lanes)

    def _widen(self, loaded: Operand, dtype: DType) -> Operand:
        if dtype in halves.FORMATS:
            return halves.widen(self._code, loaded, halves.FORMATS[dtype])
        return self._code.cast(arithmetic.widening(dtype), loaded, DOUBLE if dtype.is_float else I64)

    def _narrow(self, value: Operand, access: _Access) -> Operand:
        if access.dtype in halves.FORMATS:
            return halves.narrow(self._code, value, halves.FORMATS[access.dtype])
        return self._code.cast("fptrunc" if access.dtype.is_float else "trunc", value, access.element)

    def _address(self, access: _Access, offset: Operand) -> Operand:
        assert isinstance(access.base, Operand)
        return self._code.offset(self._code.cast("inttoptr", access.base, PTR), offset)

    def _checks(self, access: _Access, first: Operand, span: int, *, is_all_active: bool) -> Iterator[Operand]:
        """What must hold of `span` bytes at `first`, other than what is proved. A range is for active lanes."""
        assert isinstance(access.size, Operand)
        width = access.dtype.size
        sizes, offsets = map(self._ranges.of, access.op.args[-2:])
        is_inside = not self._checked or (offsets.low >= 0 and offsets.high + width <= sizes.low)
        if not (is_inside and is_all_active):
            yield lane_loops.is_inside(self._code, first, span, access.size)
        if self._checked and 1 << offsets.zeros < width:
            yield lane_loops.is_aligned(self._code, first, width)

    def _all_of(self, conditions: Sequence[Operand]) -> Operand:
        return reduce(lambda a, b: self._code.binary("and", a, b), conditions)

    def _scalar_address(self, access: _Access) -> Operand:
        assert isinstance(access.base, Operand) and isinstance(access.offset, Operand)
        if checks := list(self._checks(access, access.offset, access.dtype.size, is_all_active=True)):
            with self._warp.trap_if(self._code.binary("xor", self._all_of(checks), True), access.trap) as report:
                report.update({Report.BASE: access.base, Report.DETAIL: access.offset})
        return self._address(access, access.offset)

    def _choose(
        self,
        access: _Access,
        strides: Sequence[int],
        by_rows: Callable[[Sequence[Operand], int], None],
        by_lanes: Callable[[], None],
    ) -> None:
        code, warp = self._code, self._warp
        done = code.label("moved")
        for rows, conditions in self._as_rows(access, strides):
            span = rows.stride * warp.gang.row_lanes or access.dtype.size
            for first in rows.firsts:
                conditions += self._checks(access, first, span, is_all_active=warp.is_full)
            addresses = [self._address(access, first) for first in rows.firsts]
            if not conditions:
                return by_rows(addresses, rows.stride)
            with code.leaving_if(self._all_of(conditions), expected=isinstance(access.offset, Rows) or None):
                by_rows(addresses, rows.stride)
                code.jump(done)
        by_lanes()
        return code.continue_at(done)

    def _as_rows(self, access: _Access, strides: Sequence[int]) -> Iterator[tuple[Rows, list[Operand]]]:
        """Each way in which the offsets might be rows of one of these strides, with the tests that they are."""
        code, warp, offset = self._code, self._warp, access.offset
        if not (isinstance(access.base, Operand) and isinstance(access.size, Operand)):
            return
        if isinstance(offset, Rows) and offset.stride in strides:
            yield offset, []
        elif isinstance(offset, Lanes):
            heads = tuple(code.lane(offset.vector, n) for n in range(0, warp.gang.lanes, warp.gang.row_lanes))
            firsts = tuple(code.binary("add", head, offset.addend or 0) for head in heads)
            for stride in strides:
                matches = code.compare("eq", offset.vector, warp.vector(Rows(heads, stride)))
                yield Rows(firsts, stride), [warp.all(code.select(warp.mask, matches, warp.all_lanes))]

    @cached_property
    def _tables(self) -> list[Variable]:
        """Room for the bases, sizes, offsets and values that go to a lane loop."""
        return [self._code.variable(I64.times(self._warp.gang.lanes)) for _ in range(4)]

    def _move_by_lanes(self, access: _Access, *, stores: bool) -> None:
        code, warp = self._code, self._warp
        many_arrays = not (isinstance(access.base, Operand) and isinstance(access.size, Operand))
        for table, form in zip(self._tables, (access.base, access.size), strict=False):
            code.store(form if isinstance(form, Operand) and not many_arrays else warp.vector(form), table.address)
        code.set(self._tables[2], warp.vector(access.offset))
        name = lane_loops.mover(
            code.module, access.dtype.size, stores=stores, many_arrays=many_arrays, checked=self._checked
        )
        trap = constant(I64, warp.traps.add(access.trap))
        tables = (table.address for table in self._tables)
        failed = code.call(I1, name, warp.bits(warp.mask), *tables, REPORT, trap, warp.first_thread)
        with code.leaving_if(failed, expected=False):
            warp.stop(Status.TRAPPED)

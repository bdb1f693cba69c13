"""Checks a warp's accesses against their arrays, and makes them lane by lane where nothing better will do."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from warpforth.backends.cpu import lane_loops
from warpforth.backends.cpu.abi import Cause, Report, Status, Trap
from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.warp import REPORT, Form, Warp
from warpforth.backends.llvm.text import I1, I8, I64, PTR, Code, Operand, Variable, constant
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op


class Access(NamedTuple):
    op: Op
    base: Form
    size: Form
    offset: Form

    @property
    def reach(self) -> Reach:
        return self.op.attribute_as(Reach)

    @property
    def trap(self) -> Trap:
        return Trap(Cause.ACCESS, self.op.site, self.op)

    @property
    def has_one_array(self) -> bool:
        return isinstance(self.base, Operand) and isinstance(self.size, Operand)

    @property
    def is_scalar(self) -> bool:
        return self.has_one_array and isinstance(self.offset, Operand)

    def address(self, code: Code, offset: Operand) -> Operand:
        assert isinstance(self.base, Operand)
        return code.offset(code.cast("inttoptr", self.base, PTR), offset)


class Guard:
    def __init__(self, warp: Warp, ranges: Ranges, *, checked: bool) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._checked = checked

    def is_proved(self, access: Access) -> bool:
        return not self._checked or access.reach.is_valid

    def check(self, access: Access) -> None:
        if access.is_scalar:
            self.scalar_address(access)
        elif not self.is_proved(access):
            self._check_each_lane(access)

    def _check_each_lane(self, access: Access) -> None:
        self.by_lanes(access, "check", lambda code, memory, own: None)

    def conditions(self, access: Access, first: Operand, span: int, *, is_all_active: bool) -> Iterator[Operand]:
        """What must hold of `span` bytes at `first`, other than what is proved. A range is for active lanes."""
        assert isinstance(access.size, Operand)
        width, checked = access.reach.width, not self.is_proved(access)
        sizes, offsets = map(self._ranges.of, access.op.args[-2:])
        is_inside = not checked or (offsets.low >= 0 and offsets.high + width <= sizes.low)
        if not (is_inside and is_all_active):
            yield lane_loops.is_inside(self._code, first, span, access.size)
        if checked and 1 << offsets.zeros < width:
            yield lane_loops.is_aligned(self._code, first, width)

    def check_active(self, access: Access) -> None:
        code, warp, width = self._code, self._warp, access.reach.width
        if self.is_proved(access):
            return
        assert isinstance(access.size, Operand)
        holds = warp.are_below(access.offset, code.intrinsic("usub.sat", access.size, width - 1))
        if 1 << self._ranges.of(access.op.args[-1]).zeros < width:
            is_aligned = lane_loops.is_aligned(code, code.cast("trunc", warp.vector(access.offset), I8), width)
            holds = code.binary("and", holds, warp.all(warp.or_else(is_aligned, True)))
        with code.leaving_if(code.binary("xor", holds, True), expected=False):
            self.fault(access)

    def fault(self, access: Access) -> None:
        """Where some active lane is known to be wrong: finds which, and stops."""
        self._check_each_lane(access)
        self._warp.stop(Status.TRAPPED)

    def scalar_address(self, access: Access) -> Operand:
        assert isinstance(access.base, Operand) and isinstance(access.offset, Operand)
        if checks := list(self.conditions(access, access.offset, access.reach.width, is_all_active=True)):
            with self._warp.trap_if(self._code.binary("xor", self._code.all_of(checks), True), access.trap) as report:
                report.update({Report.BASE: access.base, Report.DETAIL: access.offset})
        return access.address(self._code, access.offset)

    @cached_property
    def _tables(self) -> list[Variable]:
        """Room for the bases, sizes and offsets that go to a lane loop."""
        return [self._code.variable(I64.times(self._warp.gang.lanes)) for _ in range(3)]

    @cached_property
    def staged(self) -> Operand:
        """Room for its values: 16 bytes for each lane."""
        return self._code.variable(I64.times(2 * self._warp.gang.lanes)).address

    def by_lanes(self, access: Access, name: str, step: lane_loops.Step) -> None:
        code, warp = self._code, self._warp
        many_arrays = not access.has_one_array
        for table, form in zip(self._tables, (access.base, access.size), strict=False):
            code.store(form if isinstance(form, Operand) and not many_arrays else warp.vector(form), table.address)
        code.set(self._tables[2], warp.vector(access.offset))
        checked = not self.is_proved(access)
        name = lane_loops.accessor(
            code.module, name, access.reach.width, step, many_arrays=many_arrays, checked=checked
        )
        trap = constant(I64, warp.traps.add(access.trap))
        tables = [*(table.address for table in self._tables), self.staged]
        failed = code.call(I1, name, warp.bits(warp.mask), *tables, REPORT, trap, warp.first_thread)
        with code.leaving_if(failed, expected=False):
            warp.stop(Status.TRAPPED)

"""Checks a warp's accesses against their arrays, and makes them lane by lane where no vector instruction will do."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import ArrayAccess, Cause, Trap
from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.calling import REPORT, Status
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import I1, I8, I64, PTR, Code, Operand, Variable, constant
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op


class Request(NamedTuple):
    """One access by a whole warp: each lane's array, as a base and a size in bytes, and its offset into that."""

    op: Op
    base: Form
    size: Form
    offset: Form

    @property
    def access(self) -> ArrayAccess:
        return self.op.attribute_as(ArrayAccess)

    @property
    def trap(self) -> Trap:
        return Trap(Cause.ACCESS, self.op.site, self.access)

    @property
    def has_one_array(self) -> bool:
        return isinstance(self.base, Operand) and isinstance(self.size, Operand)

    @property
    def is_scalar(self) -> bool:
        return self.has_one_array and isinstance(self.offset, Operand)

    def address(self, code: Code, offset: Operand) -> Operand:
        assert isinstance(self.base, Operand)
        return code.offset(code.cast("inttoptr", self.base, PTR), offset)


class BoundsChecker:
    """Writes the checks of bounds and alignment that the range analysis has not made needless."""

    def __init__(self, warp: Warp, ranges: Ranges, *, checked: bool) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._checked = checked

    def is_proved(self, request: Request) -> bool:
        """Whether a request needs no check: an earlier one covers it, or checks are turned off."""
        return not self._checked or request.access.is_checked

    def check(self, request: Request) -> None:
        """Checks a request without making it."""
        if request.is_scalar:
            self.scalar_address(request)
        elif not self.is_proved(request):
            self._check_each_lane(request)

    def _check_each_lane(self, request: Request) -> None:
        self.by_lanes(request, "check", lambda code, memory, own: None)

    def conditions(self, request: Request, first: Operand, span: int, *, is_all_active: bool) -> Iterator[Operand]:
        """The tests that `span` bytes at `first` are aligned and within the array.

        A test that the ranges prove is left out, though they say nothing of inactive lanes.
        """
        assert isinstance(request.size, Operand)
        width, checked = request.access.width, not self.is_proved(request)
        sizes, offsets = map(self._ranges.of, request.op.args[-2:])
        is_inside = not checked or (offsets.low >= 0 and offsets.high + width <= sizes.low)
        if not (is_inside and is_all_active):
            yield lane_loops.is_inside(self._code, first, span, request.size)
        if checked and 1 << offsets.zeros < width:
            yield lane_loops.is_aligned(self._code, first, width)

    def check_active(self, request: Request) -> None:
        """Checks the active lanes of a request to one array, with no call unless one of them is wrong."""
        code, warp, width = self._code, self._warp, request.access.width
        if self.is_proved(request):
            return
        assert isinstance(request.size, Operand)
        holds = warp.are_below(request.offset, code.intrinsic("usub.sat", request.size, width - 1))
        if 1 << self._ranges.of(request.op.args[-1]).zeros < width:
            is_aligned = lane_loops.is_aligned(code, code.cast("trunc", warp.vector(request.offset), I8), width)
            holds = code.binary("and", holds, warp.all(warp.fill_inactive(is_aligned, True)))
        with code.leaving_if(code.binary("xor", holds, True), expected=False):
            self.fault(request)

    def fault(self, request: Request) -> None:
        """Finds the lane at fault in a request that is known to have one, and stops the warp."""
        self._check_each_lane(request)
        self._warp.stop(Status.TRAPPED)

    def scalar_address(self, request: Request) -> Operand:
        """Checks a request whose lanes all have one address, and returns that."""
        assert isinstance(request.base, Operand) and isinstance(request.offset, Operand)
        if checks := list(self.conditions(request, request.offset, request.access.width, is_all_active=True)):
            with self._warp.trap_if(self._code.binary("xor", self._code.all_of(checks), True), request.trap) as report:
                report.update({Report.base: request.base, Report.detail: request.offset})
        return request.address(self._code, request.offset)

    @cached_property
    def _buffers(self) -> list[Variable]:
        """Room for the bases, sizes and offsets that go to a lane loop."""
        return [self._code.variable(I64.times(self._warp.layout.lanes)) for _ in range(3)]

    @cached_property
    def staging(self) -> Operand:
        """The buffer in which a lane loop finds or leaves the values: 16 bytes for each lane."""
        return self._code.variable(I64.times(2 * self._warp.layout.lanes)).address

    def by_lanes(self, request: Request, name: str, step: lane_loops.Step) -> None:
        """Calls a lane loop, which checks each active lane's address and then does `step`. `name` identifies `step`."""
        code, warp = self._code, self._warp
        many_arrays = not request.has_one_array
        for buffer, form in zip(self._buffers, (request.base, request.size), strict=False):
            code.store(form if isinstance(form, Operand) and not many_arrays else warp.vector(form), buffer.address)
        code.set(self._buffers[2], warp.vector(request.offset))
        checked = not self.is_proved(request)
        name = lane_loops.accessor(
            code.module, name, request.access.width, step, many_arrays=many_arrays, checked=checked
        )
        trap = constant(I64, warp.traps.add(request.trap))
        buffers = [*(buffer.address for buffer in self._buffers), self.staging]
        failed = code.call(I1, name, warp.bits(warp.mask), *buffers, REPORT, trap, warp.first_thread)
        with code.leaving_if(failed, expected=False):
            warp.stop(Status.TRAPPED)

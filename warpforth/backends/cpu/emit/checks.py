"""Writes the checks of indices, divisions and assertions. Those of addresses are in `bounds`."""

from warpforth import dtypes
from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import Integer
from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.warp import LARGEST_STRIDE, Form, Lanes, Rows, Warp
from warpforth.backends.llvm.text import I32, Operand
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Axis
from warpforth.ir.nodes import Op


class Checks:
    def __init__(self, warp: Warp, ranges: Ranges) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges

    def fault_if(self, trap: Trap, condition: Form, details: dict[Integer, Form]) -> None:
        """Traps if `condition` holds in any active lane, and reports the first such lane's `details`."""
        code, warp = self._code, self._warp
        if not isinstance(condition, Operand):
            condition = code.binary("and", warp.vector(condition), warp.mask)
        with warp.trap_if(condition, trap) as report:
            lane = warp.first_lane(condition if condition.type.lanes else warp.mask)
            report.update({field: code.lane(warp.vector(form), lane) for field, form in details.items()})

    def index(self, op: Op, index: Form, extent: Form) -> None:
        """Traps if an active lane's index is outside its dimension."""
        assert isinstance(extent, Operand)
        code, warp = self._code, self._warp
        indices, extents = map(self._ranges.of, op.args)
        if indices.low >= 0 and indices.high < extents.low:
            return
        done = code.label("indexed")
        rows = index if isinstance(index, Rows) and abs(index.stride) < LARGEST_STRIDE else None
        if rows:
            # If whole rows are in range, inactive lanes and all, no lane need be looked at.
            spread = rows.stride * (warp.layout.row_lanes - 1)
            lowest = (code.binary("add", first, min(spread, 0)) for first in rows.firsts)
            tests = [lane_loops.is_inside(code, each, abs(spread) + 1, extent) for each in lowest]
            with code.leaving_if(code.all_of(tests), expected=True):
                code.jump(done)
            if not warp.is_full:
                code.jump_if(warp.are_below(rows, extent), done)
        if isinstance(index, Lanes) and indices.within(dtypes.I32.integers) and extents.within(range(2**31)):
            narrow = (code.cast("trunc", warp.vector(each), I32) for each in (index, extent))
            is_outside: Form = Lanes(code.compare("uge", *narrow))
        else:
            is_outside = warp.apply(lambda left, right: code.compare("uge", left, right), index, extent)
        self.fault_if(
            Trap(Cause.INDEX, op.site, op.attribute_as(Axis)), is_outside, {Report.detail: index, Report.base: extent}
        )
        if rows:  # a fault is certain, and a loop with no way back from it is easier to optimise
            code.do("unreachable")
        else:
            code.jump(done)
        code.place(done)

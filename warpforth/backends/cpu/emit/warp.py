"""The warp whose code is being written: its mask of active lanes, the forms of its values, and its traps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import HostCall, Numbering, Trap
from warpforth.backends.cpu.abi.table import Integer
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.emit.calling import REPORT, WARP_INDEX, Status
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.llvm.text import I1, I64, Code, Immediate, Operand, Type, constant, vector
from warpforth.dtypes import wrap

LARGEST_STRIDE = 2**32  # a larger one could wrap round within a row


class Rows(NamedTuple):
    """Integers that go up by `stride` from the first lane of each row."""

    firsts: tuple[Operand, ...]
    stride: int


class Lanes(NamedTuple):
    """A vector plus a scalar. Kept apart, the vector is often the same in every iteration of a loop."""

    vector: Operand
    addend: Operand | None = None


# A bare operand is a scalar: the same in every active lane.
Form = Operand | Rows | Lanes


def write_report(code: Code, fields: dict[Integer, Immediate]) -> None:
    """Sets fields of this worker's `Report`."""
    for field, value in fields.items():
        TableRef(code, REPORT)[field] = value


class Warp:
    """Writes code that works on a whole warp.

    Code never runs with an empty mask, so a scalar operation is always some thread's.
    """

    def __init__(
        self, code: Code, layout: WarpLayout, *, omits_fast_paths: bool = False, index: Operand = WARP_INDEX
    ) -> None:
        self.code = code
        self.layout = layout
        self.traps = Numbering[Trap]()
        self.host_calls = Numbering[HostCall]()
        self.omits_fast_paths = omits_fast_paths  # which makes a very large kernel quicker to compile
        self.mask_type = I1.times(layout.lanes)
        self.first_thread = code.binary("mul nuw nsw", index, layout.lanes)
        self.threads = self.vector(Rows(self.row_starts(), 1))
        self.launched = code.compare("ult", self.threads, layout.threads) if layout.is_padded else self.all_lanes
        self._mask = code.variable(self.mask_type, self.launched)
        # Whether every lane is known, when compiling, to be active here.
        self.is_full = not layout.is_padded
        self.is_partial = False  # whether some lane is known not to be

    @property
    def all_lanes(self) -> Operand:
        return constant(self.mask_type, True)

    @property
    def mask(self) -> Operand:
        return self.all_lanes if self.is_full else self.code.get(self._mask)

    def set_mask(self, mask: Operand, *, is_full: bool = False) -> None:
        self.code.set(self._mask, self.all_lanes if is_full else mask)
        self.is_full, self.is_partial = is_full, False

    def set_partial_mask(self, mask: Operand) -> None:
        self.set_mask(mask)
        self.is_partial = True

    def row_starts(self) -> tuple[Operand, ...]:
        """The first thread of each row."""
        starts = range(0, self.layout.lanes, self.layout.row_lanes)
        return tuple(self.code.binary("add nuw nsw", self.first_thread, start) for start in starts)

    def firsts(self, form: Form) -> tuple[Operand, ...]:
        """The value in the first lane of each row."""
        assert not isinstance(form, Lanes)
        return form.firsts if isinstance(form, Rows) else (form,) * self.layout.rows

    def vector(self, form: Form) -> Operand:
        """A value of any form, as a vector."""
        code, layout = self.code, self.layout
        if isinstance(form, Operand):
            return code.splat(form, layout.lanes)
        if isinstance(form, Lanes):
            return code.binary("add", form.vector, self.vector(form.addend)) if form.addend else form.vector
        firsts = code.concatenate([code.splat(first, layout.row_lanes) for first in form.firsts])
        steps = [wrap(lane * form.stride) for lane in range(layout.row_lanes)] * layout.rows
        return code.binary("add", firsts, vector(I64, steps)) if form.stride else firsts

    def apply(self, operation: Callable[..., Operand], *forms: Form) -> Form:
        """Applies an operation to scalars if all of `forms` are, and otherwise to vectors."""
        if all(isinstance(form, Operand) for form in forms):
            return operation(*forms)
        return Lanes(operation(*map(self.vector, forms)))

    def bits(self, mask: Operand) -> Operand:
        """A mask as an integer, with lane 0 in the lowest bit."""
        packed = Type(f"i{self.layout.lanes}")
        return self.code.cast("zext", self.code.value(packed, f"bitcast {mask} to {packed}"), I64)

    def mask_of(self, bits: Operand) -> Operand:
        packed = self.code.cast("trunc", bits, Type(f"i{self.layout.lanes}"))
        return self.code.value(self.mask_type, f"bitcast {packed} to {self.mask_type}")

    def opaque(self, mask: Operand) -> Operand:
        """The same mask, passed through empty inline assembly so that the optimiser knows nothing of it."""
        if self.omits_fast_paths:
            return mask
        hiding = f'call i64 asm "", "=r,0"({self.bits(mask)}) nounwind willreturn memory(none)'
        return self.mask_of(self.code.value(I64, hiding))

    def all(self, mask: Operand) -> Operand:
        return self.code.call(I1, f"llvm.vector.reduce.and.{mask.type.suffix}", mask)

    def none(self, mask: Operand) -> Operand:
        return self.code.binary("xor", self.code.any(mask), True)

    def first_lane(self, mask: Operand) -> Operand:
        return self.code.intrinsic("cttz", self.bits(mask), constant(I1, False))

    def row_bits(self) -> list[Operand]:
        """The active lanes of each row, as integers."""
        code, bits, lanes = self.code, self.bits(self.mask), self.layout.row_lanes
        shifted = (code.binary("lshr", bits, start) for start in range(0, self.layout.lanes, lanes))
        return [code.binary("and", each, (1 << lanes) - 1) for each in shifted]

    def are_below(self, form: Form, limit: Operand) -> Operand:
        """Whether every active lane's value is below `limit`, compared as unsigned. `limit` is not negative."""
        code = self.code
        if not isinstance(form, Rows) or abs(form.stride) >= LARGEST_STRIDE:
            return self.all(self.fill_inactive(code.compare("ult", self.vector(form), self.vector(limit)), True))
        holds = constant(I1, True)
        for first, bits in zip(form.firsts, self.row_bits(), strict=True):  # the outermost active lanes decide
            lowest, zeros = (code.intrinsic(name, bits, constant(I1, False)) for name in ("cttz", "ctlz"))
            lanes = (lowest, code.binary("sub", constant(I64, 63), zeros))
            ends = (code.binary("add", first, code.binary("mul", lane, form.stride)) for lane in lanes)
            is_below = code.compare("ult", code.intrinsic("umax", *ends), limit)
            holds = code.binary("and", holds, code.binary("or", is_below, code.compare("eq", bits, 0)))
        return holds

    def fill_inactive(self, active: Operand, filler: float) -> Operand:
        """A vector with `filler` in place of whatever its inactive lanes hold."""
        return active if self.is_full else self.code.select(self.mask, active, constant(active.type, filler))

    @contextmanager
    def trap_if(self, condition: Operand, trap: Trap | int) -> Iterator[dict[Integer, Immediate]]:
        """Stops the warp if `condition` holds, which is a scalar or the mask of the lanes at fault.

        The code inside runs first, and may add fields to the report.
        """
        code, is_mask = self.code, bool(condition.type.lanes)
        with code.leaving_if(self.code.any(condition) if is_mask else condition, expected=False):
            thread = code.binary("add", self.first_thread, self.first_lane(condition if is_mask else self.mask))
            number = trap if isinstance(trap, int) else self.traps.add(trap)
            fields: dict[Integer, Immediate] = {Report.trap: number, Report.thread: thread}
            yield fields
            write_report(code, fields)
            self.stop(Status.TRAPPED)

    def stop(self, status: int) -> None:
        """Returns from the warp function."""
        self.code.do(f"ret i64 {int(status)}")

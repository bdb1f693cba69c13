"""Checks an access against those before it, and remembers it."""

from functools import reduce
from typing import NamedTuple

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.kernel import SLOT
from warpforth.backends.cpu.abi.sanitizer import Descriptor, Flag, Kind, Plane, Record, State
from warpforth.backends.cpu.emit.tables import Table
from warpforth.backends.llvm.text import I32, I64, PTR, Code, Operand, constant, vector
from warpforth.limits import WARP

_WRITE_COUNT_BYTES = 4


class Layout(NamedTuple):
    """The part of a descriptor that never changes, read once. LLVM could not tell that no store touches it."""

    descriptor: Table
    shadow: Operand
    plane_bytes: Operand
    cell_shift: Operand
    writes: Operand
    element_shift: Operand
    has_atomics: Operand

    @classmethod
    def of(cls, array: Table) -> "Layout":
        shadow, plane_bytes, writes = array[Descriptor.SHADOW], array[Descriptor.PLANE_BYTES], array[Descriptor.WRITES]
        cell_shift, element_shift = array[Descriptor.CELL_SHIFT], array[Descriptor.ELEMENT_SHIFT]
        return cls(array, shadow, plane_bytes, cell_shift, writes, element_shift, array.is_set(Descriptor.HAS_ATOMICS))


class Shadow:
    """Made once for a warp's request. Its tests take one stamp, or a vector of them."""

    def __init__(self, code: Code, state: Table, site: Operand, record: Table, kind: Kind) -> None:
        self._code = code
        self._state = state
        self._site = site
        self._kind = kind
        self._width, self._is_shared = record[Record.WIDTH], record.is_set(Record.IS_SHARED)
        self._reads, self._is_quiet, is_async = (
            code.compare("ne", code.binary("and", record[Record.FLAGS], flag), 0) for flag in Flag
        )
        self._block, self._round = state[State.BLOCK_START], state[State.ROUND_START]
        self._warp, self._sync, self._settled = (
            state[State.WARP_START],
            state[State.LAST_WARP_SYNC],
            state[State.SETTLED],
        )
        # A stamp below this is no access at all: what an earlier block did to shared memory went with it.
        self._floor = code.select(self._is_shared, self._block, constant(I64, 1))
        marks = code.binary("shl", code.cast("zext", is_async, I64), abi.ASYNC_SHIFT)
        self._stem = self._either(state[State.CLOCK], marks, code.binary("shl", site, abi.SITE_SHIFT))
        self._reported = code.variable(I64)

    def return_if_plain(self, array: Layout, offsets: Operand, mask: Operand, first_thread: Operand) -> None:
        """Deals at once with a full warp that meets nothing as it takes consecutive cells, one for each lane."""
        code, lanes, otherwise = self._code, vector(I64, range(WARP)), self._code.label("by_lanes")
        first, one = code.lane(offsets, 0), constant(I64, 1)
        run = code.binary("add", code.splat(first, WARP), code.binary("shl", lanes, code.splat(array.cell_shift, WARP)))
        has_writes = code.compare("ne", array.writes, 0)
        obstacles = (
            code.compare("ne", mask, 2**WARP - 1),
            code.compare("ne", self._width, code.binary("shl", one, array.cell_shift)),
            self._both(has_writes, code.compare("ne", array.element_shift, array.cell_shift)),
            array.has_atomics,
            code.any(code.compare("ne", offsets, run)),
        )
        code.jump_if(self._either(*obstacles), otherwise)
        cell = code.binary("lshr", first, array.cell_shift)
        planes = self._planes(array, cell)
        stamps = code.binary("add", code.splat(code.binary("or", self._stem, first_thread), WARP), lanes)
        writes = planes[Plane.WRITE].load(0, stamps.type)
        unwritten = self._both(code.splat(self._is_shared, WARP), self._compare("ult", writes, self._floor))
        troubles = [self._is_unordered(writes, stamps)]
        reads = planes[Plane.READS : Plane.READS + (2 if self._kind is Kind.STORE else 1)]
        troubles += (self._is_unordered(plane.load(0, stamps.type), stamps) for plane in reads)
        code.jump_if(code.any(self._either(*troubles, *[unwritten] * (self._kind is Kind.LOAD))), otherwise)
        planes[Plane.WRITE if self._kind is Kind.STORE else Plane.READS][0] = stamps
        if self._kind is Kind.STORE:
            newly = code.intrinsic("ctpop", code.cast("zext", code.value(I32, f"bitcast {unwritten} to i32"), I64))
            array.descriptor.add(Descriptor.UNWRITTEN, code.binary("sub", constant(I64, 0), newly))
            with code.when(has_writes):
                self._count_writes(array, cell, WARP)
        code.do("ret void")
        code.place(otherwise)

    def touch(self, array: Layout, offset: Operand, thread: Operand) -> None:
        code = self._code
        stamp = code.binary("or", self._stem, thread)
        code.set(self._reported, -1)
        with code.counting(*self._span(offset, array.cell_shift)) as cell:
            self._touch_cell(array, cell, stamp)
        if self._kind is not Kind.LOAD:
            with (
                code.when(code.compare("ne", array.writes, 0)),
                code.counting(*self._span(offset, array.element_shift)) as element,
            ):
                self._count_writes(array, element, 1)

    def _span(self, offset: Operand, shift: Operand) -> tuple[Operand, Operand]:
        code = self._code
        last = code.binary("add", offset, code.binary("sub", self._width, 1))
        return code.binary("lshr", offset, shift), code.binary("add", code.binary("lshr", last, shift), 1)

    def _planes(self, array: Layout, cell: Operand) -> list[Table]:
        code = self._code
        first = code.binary("add", array.shadow, code.binary("mul", cell, SLOT))
        distances = (code.binary("mul", array.plane_bytes, n) for n in range(Plane.COUNT))
        return [Table(code, code.binary("add", first, distance)) for distance in distances]

    def _touch_cell(self, array: Layout, cell: Operand, stamp: Operand) -> None:
        code, kind, planes = self._code, self._kind, self._planes(array, cell)

        def check(earlier: Operand, is_wrong: Operand) -> None:
            with code.when(is_wrong, expected=False):
                self._report(stamp, earlier, array.descriptor, code.binary("shl", cell, array.cell_shift))

        def check_pair(first: Plane) -> None:
            for plane in planes[first : first + 2]:
                check(earlier := plane[0], self._is_unordered(earlier, stamp))

        write = planes[Plane.WRITE][0]
        check(write, self._is_unordered(write, stamp))
        with code.when(self._both(self._is_shared, code.compare("ult", write, self._floor))):
            if kind is Kind.STORE:
                array.descriptor.add(Descriptor.UNWRITTEN, -1)
            else:
                is_untouched = code.compare("ult", planes[Plane.ATOMICS][0], self._floor)
                check(constant(I64, 0), self._both(self._reads, is_untouched))
        if kind is not Kind.LOAD:
            check_pair(Plane.READS)
        if kind is not Kind.ATOMIC:
            with code.when(array.has_atomics):
                check_pair(Plane.ATOMICS)
        if kind is Kind.STORE:
            planes[Plane.WRITE][0] = stamp
        else:
            first = Plane.READS if kind is Kind.LOAD else Plane.ATOMICS
            with code.when(code.binary("xor", self._is_quiet, True)):
                self._remember(planes[first], planes[first + 1], stamp)

    def _remember(self, first: Table, second: Table, stamp: Operand) -> None:
        """An access that this one is ordered after can go: whatever would race with it races with this."""
        code = self._code
        done = code.label("remembered")
        with code.leaving_if(code.binary("xor", self._is_unordered(first[0], stamp), True)):
            first[0] = stamp
            code.jump(done)
        is_needed = self._both(self._is_unordered(second[0], stamp), code.compare("uge", second[0], self._block))
        code.jump_if(is_needed, done)
        second[0] = stamp
        code.continue_at(done)

    def _like(self, stamps: Operand, time: Operand) -> Operand:
        return self._code.splat(time, stamps.type.lanes) if stamps.type.lanes else time

    def _compare(self, test: str, stamps: Operand, time: Operand) -> Operand:
        return self._code.compare(test, stamps, self._like(stamps, time))

    def _is_unordered(self, earlier: Operand, stamp: Operand) -> Operand:
        code = self._code

        def between(start: Operand, end: Operand) -> Operand:
            return self._compare(
                "ult", code.binary("sub", earlier, self._like(earlier, start)), code.binary("sub", end, start)
            )

        threads_differ = code.compare("ne", code.binary("and", code.binary("xor", earlier, stamp), abi.THREAD_MASK), 0)
        another_lane = self._both(self._compare("uge", earlier, self._sync), threads_differ)
        is_async = code.compare("ne", code.binary("and", earlier, 1 << abi.ASYNC_SHIFT), 0)
        in_flight = self._both(is_async, self._compare("uge", earlier, self._settled))
        return self._either(
            between(self._floor, self._block), between(self._round, self._warp), another_lane, in_flight
        )

    def _report(self, stamp: Operand, earlier: Operand, descriptor: Table, offset: Operand) -> None:
        """The host hears of a pair of sites until it has found a fault in one. After that they are only counted."""
        code, state = self._code, self._state
        with code.when(code.compare("ne", earlier, code.get(self._reported))):
            code.set(self._reported, earlier)
            columns = state[State.PAIR_COLUMNS]
            column = code.binary("and", code.binary("lshr", earlier, abi.SITE_SHIFT), code.binary("sub", columns, 1))
            pairs, pair = state.follow(State.PAIRS), code.binary("add", code.binary("mul", self._site, columns), column)
            is_known = pairs.is_set(pair)
            pairs.add(pair, code.cast("zext", is_known, I64))
            with code.when(code.binary("xor", is_known, True)):
                host = code.cast("inttoptr", state[State.CONFLICT], PTR)
                code.do(f"call void {host.name}({stamp}, {earlier}, {descriptor.address}, {offset})")

    def _count_writes(self, array: Layout, first: Operand, elements: int) -> None:
        code = self._code
        place = code.offset(code.cast("inttoptr", array.writes, PTR), code.binary("mul", first, _WRITE_COUNT_BYTES))
        counts = code.load(I32.times(elements), place, _WRITE_COUNT_BYTES)
        code.store(code.intrinsic("uadd.sat", counts, 1), place, _WRITE_COUNT_BYTES)

    def _both(self, left: Operand, right: Operand) -> Operand:
        return self._code.binary("and", left, right)

    def _either(self, *operands: Operand) -> Operand:
        return reduce(lambda left, right: self._code.binary("or", left, right), operands)

"""Writes the code that checks an access against the stamps of earlier ones, and leaves a stamp of its own."""

from functools import reduce
from typing import NamedTuple

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import WRITE_COUNT_BYTES, ArrayState, Kind, ShadowCell, SiteState, State
from warpforth.backends.cpu.abi.table import WORD, Integer, Integers
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef, is_not_null
from warpforth.backends.cpu.sanitizer import ordering
from warpforth.backends.llvm.text import I1, I8, I32, I64, VOID, Code, Operand, constant, vector
from warpforth.limits import WARP


class Shadow(NamedTuple):
    """The constant fields of an `ArrayState`. They are loaded once, since LLVM cannot tell that no store hits them."""

    array: TableRef
    start: Operand
    plane_bytes: Operand
    cell_shift: Operand
    write_counts: Operand
    element_shift: Operand
    has_atomics: Operand
    written_bytes: Operand

    @classmethod
    def of(cls, array: TableRef) -> "Shadow":
        return cls(
            array=array,
            start=array[ArrayState.shadow],
            plane_bytes=array[ArrayState.plane_bytes],
            cell_shift=array[ArrayState.cell_shift],
            write_counts=array[ArrayState.write_counts],
            element_shift=array[ArrayState.element_shift],
            has_atomics=array.is_set(ArrayState.has_atomics),
            written_bytes=array[ArrayState.written_bytes],
        )


class _Cell(NamedTuple):
    """Where each stamp of one `ShadowCell` lies. The next elements of each array belong to the next cells."""

    write: ArrayRef
    reads: list[ArrayRef]
    atomics: list[ArrayRef]
    atomic_reads: list[ArrayRef]
    last_update: ArrayRef
    released: ArrayRef


class RaceCheck:
    """Checks one request of a warp, whose site has this `number` and `kind`."""

    def __init__(self, code: Code, state: TableRef, number: Operand, site: TableRef, kind: Kind) -> None:
        self._code = code
        self._state = state
        self._number = number
        self._site = site
        self._kind = kind
        self._width = site[SiteState.width]
        self._is_shared = site.is_set(SiteState.is_shared)
        self._reads = site.is_set(SiteState.reads)
        self._is_race_free = site.is_set(SiteState.is_race_free)
        self._is_atomic = site.is_set(SiteState.is_atomic)
        self._orders = site.is_set(SiteState.orders)
        self._is_scheduled = state.is_set(State.is_scheduled)
        self._round_start = state[State.round_start]
        self._warp_start = state[State.warp_start]
        self._last_warp_sync = state[State.last_warp_sync]
        self._copies_done_before = state[State.copies_done_before]
        # A stamp below this is no access at all: what an earlier block did to shared memory went with that block.
        self._oldest_valid = code.select(self._is_shared, state[State.block_start], constant(I64, 1))
        # Every stamp from the first of these up to the second is surely this block's.
        self._own_start = code.select(self._is_shared, state[State.block_start], state[State.run_start])
        self._own_end = code.binary("add", state[State.clock], abi.TICK)
        async_bit = code.binary("shl", site[SiteState.is_async], abi.ASYNC_SHIFT)
        # The request's stamp, without the thread.
        self._stamp = self._either(state[State.clock], async_bit, code.binary("shl", number, abi.SITE_SHIFT))
        self._last_reported = code.variable(I64)

    def try_whole_warp(self, shadow: Shadow, offsets: Operand, mask: Operand, first_thread: Operand) -> None:
        """The fast path, which returns if a full warp takes consecutive cells, one for each lane, with no conflict."""
        code, lanes, otherwise = self._code, vector(I64, range(WARP)), self._code.label("by_lanes")
        first, steps = code.lane(offsets, 0), code.binary("shl", lanes, code.splat(shadow.cell_shift, WARP))
        counts_writes = is_not_null(code, shadow.write_counts)
        obstacles = (
            code.compare("ne", mask, 2**WARP - 1),
            code.compare("ne", self._width, code.binary("shl", constant(I64, 1), shadow.cell_shift)),
            self._both(counts_writes, code.compare("ne", shadow.element_shift, shadow.cell_shift)),
            shadow.has_atomics,
            code.any(code.compare("ne", offsets, code.binary("add", code.splat(first, WARP), steps))),
        )
        code.jump_if(self._either(*obstacles), otherwise)
        index = code.binary("lshr", first, shadow.cell_shift)
        cell = self._cell(shadow, index)
        stamps = code.binary("add", code.splat(code.binary("or", self._stamp, first_thread), WARP), lanes)
        writes = cell.write.load(0, stamps.type)
        unwritten = self._both(code.splat(self._is_shared, WARP), self._compare("ult", writes, self._oldest_valid))
        # A load conflicts with no read, but can replace the first one's stamp only if it is ordered after it.
        reads = cell.reads if self._kind is Kind.STORE else cell.reads[:1]
        conflicts = [self._is_unordered(writes, stamps)]
        conflicts += (self._is_unordered(read.load(0, stamps.type), stamps) for read in reads)
        if self._kind is Kind.LOAD:
            conflicts.append(unwritten)
        code.jump_if(code.any(self._either(*conflicts)), otherwise)
        with code.when(is_not_null(code, shadow.written_bytes)), code.counting(0, self._width) as part:
            marks = code.offset(shadow.written_bytes, code.binary("add", first, code.binary("mul", part, WARP)))
            if self._kind is Kind.LOAD:
                code.jump_if(code.any(code.compare("eq", code.load(I8.times(WARP), marks, 1), 0)), otherwise)
            else:
                code.store(constant(I8.times(WARP), 1), marks, 1)
        if self._kind is Kind.LOAD:
            cell.reads[0][0] = stamps
        else:
            cell.write[0] = stamps
            newly = code.intrinsic("ctpop", code.cast("zext", code.value(I32, f"bitcast {unwritten} to i32"), I64))
            shadow.array.add(ArrayState.unwritten_cells, code.binary("sub", constant(I64, 0), newly))
            with code.when(counts_writes):
                self._count_writes(shadow, index, WARP)
        code.do("ret void")
        code.place(otherwise)

    def one_lane(self, shadow: Shadow, offset: Operand, thread: Operand) -> None:
        """Checks and stamps each cell that one thread's access covers."""
        code = self._code
        stamp = code.binary("or", self._stamp, thread)
        code.set(self._last_reported, -1)
        with code.counting(*self._covered(offset, shadow.cell_shift)) as index:
            self._check_cell(shadow, index, stamp)
        if self._kind is not Kind.STORE:
            with code.when(self._orders, expected=False):
                cell = self._cell(shadow, code.binary("lshr", offset, shadow.cell_shift))
                places = (self._site.address, stamp, cell.last_update.address, cell.released.address)
                code.call(VOID, ordering.AFTER_ATOMIC, self._state.address, *places)
        if self._kind is not Kind.LOAD:
            with (
                code.when(is_not_null(code, shadow.write_counts)),
                code.counting(*self._covered(offset, shadow.element_shift)) as element,
            ):
                self._count_writes(shadow, element, 1)

    def _covered(self, offset: Operand, shift: Operand) -> tuple[Operand, Operand]:
        """The range of the units of `1 << shift` bytes that an access at `offset` covers."""
        code = self._code
        last = code.binary("add", offset, code.binary("sub", self._width, 1))
        return code.binary("lshr", offset, shift), code.binary("add", code.binary("lshr", last, shift), 1)

    def _cell(self, shadow: Shadow, index: Operand) -> _Cell:
        code = self._code
        first = code.offset(shadow.start, code.binary("mul", index, WORD))

        def planes(field: Integer | Integers) -> list[ArrayRef]:
            numbers = range(field.offset // WORD, (field.offset + field.size) // WORD)
            return [ArrayRef(code, code.offset(first, code.binary("mul", shadow.plane_bytes, n))) for n in numbers]

        return _Cell(
            write=planes(ShadowCell.write)[0],
            reads=planes(ShadowCell.reads),
            atomics=planes(ShadowCell.atomics),
            atomic_reads=planes(ShadowCell.atomic_reads),
            last_update=planes(ShadowCell.last_update)[0],
            released=planes(ShadowCell.released)[0],
        )

    def _check_cell(self, shadow: Shadow, index: Operand, stamp: Operand) -> None:
        code, kind, cell = self._code, self._kind, self._cell(shadow, index)

        def report_if(is_conflict: Operand, earlier: Operand) -> None:
            with code.when(is_conflict, expected=False):
                self._report(stamp, earlier, shadow.array, code.binary("shl", index, shadow.cell_shift))

        def check_against(planes: list[ArrayRef]) -> None:
            for plane in planes:
                earlier = plane[0]
                report_if(self._races(earlier, stamp), earlier)

        write = cell.write[0]
        report_if(self._races(write, stamp), write)
        with code.when(self._both(self._is_shared, code.compare("ult", write, self._oldest_valid))):
            if kind is Kind.STORE:
                shadow.array.add(ArrayState.unwritten_cells, -1)
            else:
                has_had_no_atomic = code.compare("ult", cell.atomics[0][0], self._oldest_valid)
                report_if(self._both(self._reads, has_had_no_atomic), constant(I64, 0))
        with code.when(is_not_null(code, shadow.written_bytes)):
            marks = code.offset(shadow.written_bytes, code.binary("shl", index, shadow.cell_shift))
            if kind is not Kind.STORE:
                report_if(self._both(self._reads, code.compare("eq", code.load(I8, marks, 1), 0)), constant(I64, 0))
            if kind is not Kind.LOAD:
                with code.counting(0, code.binary("shl", constant(I64, 1), shadow.cell_shift)) as byte:
                    code.store(constant(I8, 1), code.offset(marks, byte), 1)
        if kind is not Kind.LOAD:
            check_against(cell.reads)
        if kind is not Kind.ATOMIC:
            with code.when(self._both(shadow.has_atomics, code.binary("xor", self._is_atomic, True))):
                check_against(cell.atomics + cell.atomic_reads if kind is Kind.STORE else cell.atomics)
        if kind is Kind.STORE:
            cell.write[0] = stamp
        elif kind is Kind.ATOMIC:
            self._remember(stamp, *cell.atomics)
        else:
            with code.when(self._is_atomic, expected=False):
                self._remember(stamp, *cell.atomic_reads)
            with code.when(code.binary("xor", self._either(self._is_race_free, self._is_atomic), True)):
                self._remember(stamp, *cell.reads)

    def _remember(self, stamp: Operand, first: ArrayRef, second: ArrayRef) -> None:
        """Keeps a stamp in place of one that it is ordered after: whatever would race with that one races with it."""
        code = self._code
        done = code.label("remembered")
        with code.leaving_if(code.binary("xor", self._races(first[0], stamp), True)):
            first[0] = stamp
            code.jump(done)
        with code.when(self._is_between(second[0], self._own_start, self._own_end)):
            code.jump_if(self._races(second[0], stamp), done)
        second[0] = stamp
        code.continue_at(done)

    def _races(self, earlier: Operand, stamp: Operand) -> Operand:
        """Whether nothing orders two stamps. If the earlier is an asynchronous copy's, Python has the last word."""
        code = self._code
        races = code.variable(I1, self._is_unordered(earlier, stamp))
        with code.when(self._both(self._is_scheduled, code.get(races)), expected=False):
            follows = code.call(
                I64, abi.FOLLOWS, self._state.address, earlier, code.binary("and", stamp, abi.THREAD_MASK)
            )
            code.set(races, self._either(code.compare("eq", follows, 0), self._is_async(earlier)))
        return code.get(races)

    def _is_async(self, stamps: Operand) -> Operand:
        return self._code.compare("ne", self._code.binary("and", stamps, 1 << abi.ASYNC_SHIFT), 0)

    def _is_between(self, stamps: Operand, start: Operand, end: Operand) -> Operand:
        since_start = self._code.binary("sub", stamps, self._shaped_like(stamps, start))
        return self._compare("ult", since_start, self._code.binary("sub", end, start))

    def _is_unordered(self, earlier: Operand, stamp: Operand) -> Operand:
        """Whether the times alone show no order between two stamps, or between each pair of two vectors of them."""
        code = self._code
        threads_differ = code.compare("ne", code.binary("and", code.binary("xor", earlier, stamp), abi.THREAD_MASK), 0)
        another_lane = self._both(self._compare("uge", earlier, self._last_warp_sync), threads_differ)
        pending_copy = self._both(self._is_async(earlier), self._compare("uge", earlier, self._copies_done_before))
        is_foreign = code.binary("xor", self._is_between(earlier, self._own_start, self._own_end), True)
        another_block = self._both(self._compare("uge", earlier, self._oldest_valid), is_foreign)
        another_warp = self._is_between(earlier, self._round_start, self._warp_start)
        return self._either(another_block, another_warp, another_lane, pending_copy)

    def _report(self, stamp: Operand, earlier: Operand, array: TableRef, offset: Operand) -> None:
        """Passes a conflict to Python, until that has made a finding of this pair of sites. Then it is only counted."""
        code, state = self._code, self._state
        with code.when(code.compare("ne", earlier, code.get(self._last_reported))):
            code.set(self._last_reported, earlier)
            columns = state[State.conflict_columns]
            column = code.binary("and", code.binary("lshr", earlier, abi.SITE_SHIFT), code.binary("sub", columns, 1))
            counts = ArrayRef(code, state[State.conflicts])
            pair = code.binary("add", code.binary("mul", self._number, columns), column)
            is_known = code.compare("ne", counts[pair], 0)
            counts.add(pair, code.cast("zext", is_known, I64))
            with code.when(code.binary("xor", is_known, True)):
                code.do(f"call void {state[State.on_conflict].name}({stamp}, {earlier}, {array.address}, {offset})")

    def _count_writes(self, shadow: Shadow, first: Operand, elements: int) -> None:
        code = self._code
        place = code.offset(shadow.write_counts, code.binary("mul", first, WRITE_COUNT_BYTES))
        counts = code.load(I32.times(elements), place, WRITE_COUNT_BYTES)
        code.store(code.intrinsic("uadd.sat", counts, 1), place, WRITE_COUNT_BYTES)

    def _shaped_like(self, stamps: Operand, time: Operand) -> Operand:
        return self._code.splat(time, stamps.type.lanes) if stamps.type.lanes else time

    def _compare(self, test: str, stamps: Operand, time: Operand) -> Operand:
        return self._code.compare(test, stamps, self._shaped_like(stamps, time))

    def _both(self, left: Operand, right: Operand) -> Operand:
        return self._code.binary("and", left, right)

    def _either(self, *operands: Operand) -> Operand:
        return reduce(lambda left, right: self._code.binary("or", left, right), operands)

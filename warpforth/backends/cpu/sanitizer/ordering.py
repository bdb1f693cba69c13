"""Follows the order that barriers, fences, atomics and pipes give to the accesses of a kernel under the scheduler.

Each thread has a vector clock of what it knows. That has a key for each block, each warp and each thread, and its time
there says that all of that one's earlier accesses are ordered before this thread's next. A release leaves the clock
with an element or a pipe's slot, and an acquire joins it into the thread's.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import Kind, Resident, SiteState, State
from warpforth.backends.cpu.abi.table import WORD, Integers
from warpforth.backends.cpu.emit.lane_loops import each_lane
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.sanitizer import clock
from warpforth.backends.cpu.sanitizer.functions import function
from warpforth.backends.cpu.sanitizer.vector_clocks import Clocks
from warpforth.backends.llvm.text import I1, I64, PTR, VOID, Code, Module, Operand, constant
from warpforth.limits import WARP

FORGET = "forget_clocks"  # (), as a block begins
SHARE = "share_clocks"  # (the first thread, how many), at a barrier or a `WARP-SYNC`
AFTER_ATOMIC = "after_atomic"  # (its `SiteState`, its stamp, its cell's `last_update`, and that cell's `released`)
_RELEASE = "release"


def define(module: Module) -> None:
    with function(module, abi.FOLLOWS, I64, I64, result=I64) as (code, state, args):
        code.do(f"ret {code.cast('zext', _Ordering(code, state).follows(*args), I64)}")
    with function(module, FORGET) as (code, state, _):
        _Ordering(code, state).forget()
    with function(module, SHARE, I64, I64) as (code, state, args):
        _Ordering(code, state).share(*args)
    with function(module, _RELEASE, I64, result=I64) as (code, state, args):
        code.do(f"ret {_Ordering(code, state).release(*args)}")
    with function(module, AFTER_ATOMIC, PTR, I64, PTR, PTR) as (code, state, (site, *args)):
        _Ordering(code, state).after_atomic(TableRef(code, site), *args)
    with function(module, abi.FENCE, I64, I64) as (code, state, args):
        _Ordering(code, state).fence(*args)
    with function(module, abi.ARRIVE, I64, I64) as (code, state, args):
        _Ordering(code, state).arrive(*args)
    with function(module, abi.WAIT, I64, I64) as (code, state, args):
        _Ordering(code, state).wait(*args)


class _Ordering:
    def __init__(self, code: Code, state: TableRef) -> None:
        self._code = code
        self._state = state
        self._clocks = Clocks(code, state)
        self._resident = clock.resident(code, state)

    def _place(self, field: Integers, thread: Operand) -> Operand:
        return self._code.offset(self._resident.address_of(field), self._code.binary("mul", thread, WORD))

    def _place_of_slot(self, number: Operand) -> Operand:
        code = self._code
        return code.offset(self._resident.address, code.binary("add", code.binary("mul", number, WORD), Resident.SIZE))

    def _keys(self, block: Operand, thread: Operand) -> tuple[Operand, Operand, Operand]:
        """The keys of a block, of a thread's warp, and of the thread."""
        code = self._code
        first = code.binary("mul", block, self._state[State.keys_of_a_block])
        of_warp = code.binary("add", code.binary("add", first, 1), code.binary("mul", _warp_of(code, thread), WARP + 1))
        return first, of_warp, code.binary("add", code.binary("add", of_warp, 1), code.binary("urem", thread, WARP))

    def follows(self, earlier: Operand, thread: Operand) -> Operand:
        """Whether what a thread of the running block does now is ordered after the access with a stamp."""
        code, state, done = self._code, self._state, self._code.label("decided")
        block, other = clock.block_of(code, state, earlier), code.binary("and", earlier, abi.THREAD_MASK)
        is_ordered, warp = code.variable(I1, True), _warp_of(code, thread)
        with code.when(code.compare("eq", block, state[State.block])):
            code.jump_if(code.compare("eq", other, thread), done)
            code.jump_if(code.compare("ult", earlier, state[State.round_start]), done)
            is_synced = code.compare("ult", earlier, clock.last_sync_of(code, state, warp))
            code.jump_if(code.binary("and", code.compare("eq", _warp_of(code, other), warp), is_synced), done)
        known = code.load(I64, self._place(Resident.known, thread))
        for key in reversed(self._keys(block, other)):
            code.jump_if(code.compare("ult", earlier, self._clocks.time_of(known, key)), done)
        code.set(is_ordered, False)
        code.continue_at(done)
        return code.get(is_ordered)

    def forget(self) -> None:
        code, empty = self._code, constant(I64, 0)
        with code.counting(0, self._state[State.threads], unrolls=False) as thread:
            for field in (Resident.known, Resident.fenced):
                self._clocks.assign(self._place(field, thread), empty)
            code.store(empty, self._place(Resident.observed, thread))
        slots = code.binary("udiv", code.binary("sub", self._state[State.resident_size], Resident.SIZE), WORD)
        with code.when(code.compare("ne", slots, 0)), code.counting(0, slots, unrolls=False) as number:
            self._clocks.assign(self._place_of_slot(number), empty)

    @contextmanager
    def _each_thread(self, first: Operand, count: Operand | int) -> Iterator[Operand]:
        with self._code.counting(first, self._code.binary("add", first, count), unrolls=False) as thread:
            yield thread

    def _join_threads(self, place: Operand, field: Integers, first: Operand, count: Operand | int) -> None:
        """Joins some threads' clocks into another. Neighbours mostly have the same one."""
        code, previous = self._code, self._code.variable(I64, 0)
        with self._each_thread(first, count) as thread:
            own = code.load(I64, self._place(field, thread))
            with code.when(code.compare("ne", own, code.get(previous))):
                code.set(previous, own)
                self._clocks.join_into(place, own)

    def share(self, first: Operand, count: Operand) -> None:
        code = self._code
        for field in (Resident.known, Resident.fenced):
            joined = code.variable(I64, 0)
            self._join_threads(joined.address, field, first, count)
            with code.when(code.compare("ne", code.get(joined), 0)):
                with self._each_thread(first, count) as thread:
                    self._clocks.assign(self._place(field, thread), code.get(joined))
                self._clocks.assign(joined.address, constant(I64, 0))

    def release(self, thread: Operand) -> Operand:
        """A thread's clock, with all that its own block has ordered before it. The clock must tick afterwards."""
        code, state, known = self._code, self._state, self._place(Resident.known, thread)
        of_block, of_warp, of_thread = self._keys(state[State.block], thread)
        last_sync = clock.last_sync_of(code, state, _warp_of(code, thread))
        with code.when(code.compare("ugt", state[State.round_start], state[State.block_start])):
            self._clocks.advance(known, of_block, state[State.round_start])
        with code.when(code.compare("ugt", last_sync, state[State.round_start])):
            self._clocks.advance(known, of_warp, last_sync)
        self._clocks.advance(known, of_thread, code.binary("add", state[State.clock], abi.TICK))
        return code.load(I64, known)

    def fence(self, first_thread: Operand, mask: Operand) -> None:
        code = self._code
        with each_lane(code, mask) as lane:
            thread = code.binary("add", first_thread, lane)
            released = code.call(I64, _RELEASE, self._state.address, thread)
            self._clocks.assign(self._place(Resident.fenced, thread), released)
        clock.tick(code, self._state)

    def after_atomic(self, site: TableRef, stamp: Operand, last_update: Operand, released: Operand) -> None:
        """An `ATOMIC!` replaces what an element has released. Any other write adds what a fence has."""
        code, state, clocks = self._code, self._state, self._clocks
        thread, update = code.binary("and", stamp, abi.THREAD_MASK), code.load(I64, last_update)
        is_stale = code.binary(
            "and", site.is_set(SiteState.is_shared), code.compare("ult", update, state[State.block_start])
        )
        with code.when(is_stale):  # the shared memory of the slot's last block
            clocks.assign(released, constant(I64, 0))
        with code.when(code.binary("and", site.is_set(SiteState.acquires), code.compare("ne", update, 0))):
            clocks.join_into(self._place(Resident.known, thread), code.load(I64, released))
            is_another_thread = code.compare("ne", code.binary("and", update, abi.THREAD_MASK), thread)
            is_another_block = code.compare("ne", clock.block_of(code, state, update), state[State.block])
            with code.when(code.binary("or", is_another_thread, is_another_block)):
                code.store(update, self._place(Resident.observed, thread))
        with code.when(code.compare("eq", site[SiteState.kind], Kind.ATOMIC)):
            code.store(stamp, last_update)
            with code.leaving_if(site.is_set(SiteState.releases)):
                clocks.assign(released, code.call(I64, _RELEASE, state.address, thread))
                code.do("ret void")
            clocks.join_into(released, code.load(I64, self._place(Resident.fenced, thread)))

    def arrive(self, first_thread: Operand, slot: Operand) -> None:
        """A whole warp releases to a slot of a pipe."""
        state, place = self._state, self._place_of_slot(slot)
        self._join_threads(place, Resident.known, first_thread, WARP)
        of_block, of_warp, _ = self._keys(state[State.block], first_thread)
        self._clocks.advance(place, of_block, state[State.round_start])
        self._clocks.advance(place, of_warp, clock.tick(self._code, state))

    def wait(self, first_thread: Operand, slot: Operand) -> None:
        code, released = self._code, self._code.load(I64, self._place_of_slot(slot))
        before, after = code.variable(I64, -1), code.variable(I64, 0)  # the last clock that was joined with it
        with self._each_thread(first_thread, WARP) as thread:
            place = self._place(Resident.known, thread)
            own = code.load(I64, place)
            with code.when(code.compare("ne", own, code.get(before))):
                self._clocks.join_into(place, released)
                code.set(before, own)
                code.set(after, code.load(I64, place))
            self._clocks.assign(place, code.get(after))


def _warp_of(code: Code, thread: Operand) -> Operand:
    return code.binary("udiv", thread, WARP)


def when_scheduled(code: Code, state: TableRef, name: str, *args: Operand) -> None:
    """Calls one of these functions, unless the kernel can have no clocks."""
    with code.when(state.is_set(State.is_scheduled), expected=False):
        code.call(VOID, name, state.address, *args)

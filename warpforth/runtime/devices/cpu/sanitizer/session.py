"""One sanitized launch."""

from __future__ import annotations

import ctypes
from bisect import bisect_left
from typing import TYPE_CHECKING

from warpforth.backends.cpu.abi import Report
from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.watch import abi
from warpforth.backends.cpu.watch.abi import State
from warpforth.ir import opcodes
from warpforth.ir.nodes import integer_of
from warpforth.ir.types import Space
from warpforth.runtime.devices.cpu import crews, faults
from warpforth.runtime.devices.cpu.faults import Launch, Outcome
from warpforth.runtime.devices.cpu.launcher import HostedRun
from warpforth.runtime.devices.cpu.notices import Notice
from warpforth.runtime.devices.cpu.sanitizer import counts, findings
from warpforth.runtime.devices.cpu.sanitizer.findings import Conflict, Party
from warpforth.runtime.devices.cpu.sanitizer.ordering import Copies, Fences, Moment
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables
from warpforth.runtime.findings import Counts, Finding

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 4)


def run(program: Program, launch: Launch, timeout: float | None) -> tuple[float, list[Finding], Counts]:
    with crews.borrowed() as crew:
        return _Session(crew, program, launch, timeout).run()


class _Session:
    def __init__(self, crew: crews.Crew, program: Program, launch: Launch, timeout: float | None) -> None:
        self._program, self._launch, self._timeout = program, launch, timeout
        self._run = HostedRun(crew, program, launch, observer=self)
        self._tables = Tables(program, launch, self._run.own_arrays)
        self._callback = _CALLBACK(self._run.guarded(self._conflict))
        self._tables.state[State.CONFLICT] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self._acquiring = {site.op for site in program.watched_sites if site.acquires}
        self._fences, self._copies = Fences(), Copies()
        self._conflicts: dict[tuple[int, int], Conflict] = {}  # by their place in the table of pairs
        self._faults: dict[int, tuple[Outcome, int]] = {}  # by trap: the first, and how many

    def run(self) -> tuple[float, list[Finding], Counts]:
        tables, launch = self._tables, self._launch
        seconds, outcomes = self._run.execute(self._timeout, tables.state.ctypes.data)
        del self._callback  # it makes a cycle, which would keep the shadow memory alive
        for outcome in outcomes:
            self.on_fault(outcome)
        stopped = [
            (faults.first_fault([outcome], self._program.traps, launch, self._timeout), blocks)
            for outcome, blocks in self._faults.values()
        ]
        conflicts = [(conflict, int(tables.pairs[pair])) for pair, conflict in self._conflicts.items()]
        return seconds, findings.of(conflicts, stopped, launch), counts.of(tables, launch)

    def on_fault(self, outcome: Outcome) -> None:
        first, blocks = self._faults.get(outcome.report[Report.TRAP], (outcome, 0))
        self._faults[outcome.report[Report.TRAP]] = first, blocks + 1

    def on_event(self, notice: Notice) -> None:
        op, state = notice.op, self._tables.state
        times = self._times()
        for thread, values in notice.threads():
            moment = Moment(notice.block, thread, *times)
            if op.opcode is opcodes.FENCE:
                self._fences.fence(moment)
            elif op.opcode in opcodes.ATOMICS:
                location = (values[0], notice.block if op.attribute_as(Reach).space is Space.SHARED else None)
                self._fences.atomic(moment, location, acquires=op in self._acquiring)
            elif op.opcode is opcodes.STORE:
                self._copies.start(moment)
            elif op.opcode is opcodes.COPY_COMMIT:
                self._copies.commit(moment)
            else:
                self._copies.wait(moment, max(integer_of(op.args[0]) or 0, 0))
        if op.opcode is opcodes.STORE or op.opcode is opcodes.COPY_WAIT:
            state[State.PENDING_SINCE] = self._copies.pending_since or 2**64 - 1
        state[State.CLOCK] += abi.TICK  # so that what follows can be told from what came before

    def _times(self) -> list[int]:
        slots = [State.CLOCK, State.ROUND_START, State.WARP_START, State.LAST_WARP_SYNC]
        return list(self._tables.state[slots].tolist())

    def _party(self, stamp: int) -> tuple[Party, Moment]:
        time, starts = stamp & -abi.TICK, self._tables.block_starts
        # Blocks that have not begun have the time 0, which wraps round to the greatest.
        block = bisect_left(starts, time, key=lambda start: (int(start) - 1) % 2**64) - 1
        site = self._tables.sites[(stamp >> abi.SITE_SHIFT & abi.SITE_MASK) - 1]
        return Party(site, block, stamp & abi.THREAD_MASK), Moment(block, stamp & abi.THREAD_MASK, time)

    def _conflict(self, stamp: int, earlier: int, descriptor: int, offset: int) -> None:
        access, moment = self._party(stamp)
        other, is_unfinished = None, False
        if earlier:
            now = Moment(moment.block, moment.thread, *self._times())
            other, then = self._party(earlier)
            effective = self._copies.finished(then) if earlier >> abi.ASYNC_SHIFT & 1 else then
            if effective and (now.follows(effective) or self._fences.orders(effective, now)):
                return
            is_unfinished = effective is None
        pairs, array = self._tables.pairs, self._tables.array_at(descriptor)
        pair = (stamp >> abi.SITE_SHIFT & abi.SITE_MASK, earlier >> abi.SITE_SHIFT & pairs.shape[1] - 1)
        pairs[pair] = 1
        self._conflicts[pair] = Conflict(access, other, array, offset // array.dtype.size, is_unfinished)

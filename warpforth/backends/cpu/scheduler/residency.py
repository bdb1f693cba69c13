"""Decides when a worker takes on another block while it still has some, and notices a wait that needed one.

A pass is *quiet* if every task that could run is idle in a spin loop. After enough of those, the resident blocks may be
waiting for one that has yet to start. A GPU would start it too, but only if it had room.
"""

from warpforth.backends.cpu.abi.kernel import NO_BLOCK, LaunchHeader, Report
from warpforth.backends.cpu.emit import host_calls
from warpforth.backends.cpu.emit.calling import LAUNCH, ResidentBlock, Task, TaskState
from warpforth.backends.cpu.emit.tables import NULL, TableRef
from warpforth.backends.cpu.scheduler.slots import Slot
from warpforth.backends.cpu.scheduler.tasks import is_in_state
from warpforth.backends.cpu.worker import Worker
from warpforth.backends.llvm.text import I1, I64, PTR, Operand, constant

# Over all resident blocks. Waiting this long costs microseconds, in which another worker's block has often answered.
_IDLE_TURNS_TO_WAIT = 256
_FEWEST_IDLE_TURNS = 4
# A loop that is never idle may be waiting all the same. This is how often such loops yield before a block is added.
_BUSY_YIELDS_TO_WAIT = 4096


class Residency:
    def __init__(self, worker: Worker) -> None:
        code = self._code = worker.code
        self._worker = worker
        self._launch = TableRef(code, LAUNCH)
        self._has_spins = bool(worker.warp.waits.spins)
        self.blocks = code.variable(I64, 0)  # that are resident
        self._wants_another = code.variable(I1, False)
        self._least_idle = code.variable(I64, 0)  # of the tasks that could run in this pass
        self._was_quiet = code.variable(I1, False)  # the pass before
        self._busy_yields = code.variable(I64, 0)
        # For the sanitizer.
        self._latest_block = code.variable(I64, 0)
        self._stalls = code.variable(I64, 0)  # how often a block has been added to as many as surely fit
        self._latest_idle = code.variable(PTR, NULL)  # the `ResidentBlock` in which a task was last idle
        self._has_reported = code.variable(I1, False)

    @property
    def was_quiet(self) -> Operand:
        return self._code.get(self._was_quiet)

    def has_room(self, usual: Operand) -> Operand:
        """Whether to start another block."""
        code = self._code
        return code.binary("or", code.compare("ult", code.get(self.blocks), usual), code.get(self._wants_another))

    def add(self, block: TableRef) -> None:
        code = self._code
        code.set(self.blocks, code.binary("add", code.get(self.blocks), 1))
        code.set(self._latest_block, block[ResidentBlock.number])
        block[ResidentBlock.earlier_stalls] = code.get(self._stalls)
        for variable in (self._wants_another, self._was_quiet, self._busy_yields):
            code.set(variable, 0)

    def remove(self, block: TableRef) -> None:
        code = self._code
        block[ResidentBlock.tasks] = 0
        code.set(self.blocks, code.binary("sub", code.get(self.blocks), 1))
        for variable in (self._least_idle, self._busy_yields):
            code.set(variable, 0)

    def begin_pass(self) -> None:
        self._code.set(self._least_idle, -1)

    def before_turn(self, task: TableRef) -> None:
        """Turns count only while nothing else happens, since any progress may have ended a wait."""
        if self._has_spins:
            code, turns = self._code, task[Task.idle_turns]
            task[Task.idle_turns] = code.select(self.was_quiet, turns, code.intrinsic("umin", turns, 1))

    def count(self, task: TableRef) -> None:
        """Counts a task that could run in this pass."""
        if self._has_spins:
            code = self._code
            code.set(self._least_idle, code.intrinsic("umin", code.get(self._least_idle), task[Task.idle_turns]))

    def after_turn(self, slot: Slot, task: TableRef) -> None:
        if not self._has_spins:
            return
        code, block = self._code, slot.block
        self.count(task)
        is_idle, spins = task.is_set(Task.idle_turns), is_in_state(code, task, TaskState.SPINNING)
        is_busy = code.cast("zext", code.binary("and", spins, code.binary("xor", is_idle, True)), I64)
        code.set(self._busy_yields, code.binary("add", code.get(self._busy_yields), is_busy))
        if not self._worker.warp.probes:
            return
        with code.when(code.binary("and", spins, is_idle)):
            code.set(self._latest_idle, block.address)
            block[ResidentBlock.spin] = task[Task.place]
            block[ResidentBlock.spinning_thread] = self._worker.first_thread_of(
                task[Task.warp], task[Task.active_lanes]
            )
        has_stalled = code.compare("ne", block[ResidentBlock.earlier_stalls], code.get(self._stalls))
        is_news = code.binary("xor", code.binary("or", is_idle, code.get(self._has_reported)), True)
        with code.when(code.all_of([has_stalled, is_news, block.is_set(ResidentBlock.spin)]), expected=False):
            # Nothing could happen until blocks were added, so this one was waiting for one of those.
            self._report(block, code.get(self._latest_block))

    def _report(self, block: TableRef, awaited: Operand) -> None:
        code, report = self._code, self._worker.report
        report[Report.trap], report[Report.thread] = block[ResidentBlock.spin], block[ResidentBlock.spinning_thread]
        report[Report.block], report[Report.detail] = block[ResidentBlock.number], awaited
        report[Report.base] = self._launch[LaunchHeader.sure_residents]
        host_calls.report_fault(code, block[ResidentBlock.number])
        report[Report.trap] = 0
        code.set(self._has_reported, True)

    def end_pass(self, has_more_blocks: Operand, is_random: Operand) -> None:
        if not self._has_spins:
            return
        code, least, blocks = self._code, self._code.get(self._least_idle), self._code.get(self.blocks)
        code.set(self._was_quiet, code.compare("ne", least, 0))
        share = code.binary("udiv", constant(I64, _IDLE_TURNS_TO_WAIT), code.intrinsic("umax", blocks, 1))
        is_stalled = code.compare("uge", least, code.intrinsic("umax", share, _FEWEST_IDLE_TURNS))
        is_slow = code.compare("uge", code.get(self._busy_yields), _BUSY_YIELDS_TO_WAIT)
        can_add = code.binary(
            "and", has_more_blocks, code.compare("ult", blocks, self._launch[LaunchHeader.most_residents])
        )
        code.set(self._wants_another, code.binary("and", code.binary("or", is_stalled, is_slow), can_add))
        if self._worker.warp.probes:
            with code.when(is_stalled, expected=False):
                self._judge_stall(can_add, is_random)

    def _judge_stall(self, can_add: Operand, is_random: Operand) -> None:
        """Counts a stall, or ends a launch that is stuck for good. With the seed 0 that is left to the timeout."""
        code = self._code
        is_full = code.compare("uge", code.get(self.blocks), self._launch[LaunchHeader.sure_residents])
        counts = code.cast("zext", code.binary("and", is_full, can_add), I64)
        code.set(self._stalls, code.binary("add", code.get(self._stalls), counts))
        with code.when(code.binary("xor", can_add, True)):
            with code.when(code.binary("and", is_random, code.binary("xor", code.get(self._has_reported), True))):
                self._report(TableRef(code, code.get(self._latest_idle)), constant(I64, NO_BLOCK))
            with code.leaving_if(code.get(self._has_reported)):
                code.do("ret void")

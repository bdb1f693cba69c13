"""Decides what becomes of a block in which no task can go on: it passes a barrier, it has ended, or it is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.block_tiles import Disagreement
from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.emit.calling import ResidentBlock, Task, TaskState
from warpforth.backends.cpu.emit.pipes import other_end
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.scheduler.slots import Slot
from warpforth.backends.cpu.scheduler.tasks import is_in_state, missing_lanes
from warpforth.backends.cpu.worker import Worker
from warpforth.backends.llvm.text import I64, PTR, Operand, constant
from warpforth.ir.block_tiles import PipeEnd


class Blocked:
    def __init__(self, worker: Worker, slot: Slot) -> None:
        self._worker = worker
        self._code = worker.code
        self._warp = worker.warp
        self._slot = slot

    def fail_if_stuck(self) -> None:
        """Fails if a task waits for lanes, or for a stage: nothing is left that could bring either."""
        code, worker = self._code, self._worker
        if self._warp.waits.splits_warps:
            with self._first_task_in(TaskState.GATHERING) as task:
                worker.report[Report.detail] = int(Disagreement.ABSENT)  # in case the word is a role's
                worker.fail(task[Task.place], worker.first_thread_of(task[Task.warp], missing_lanes(code, task)))
        if self._warp.pipe_layout.pipes:
            with self._first_task_in(TaskState.AT_PIPE) as task:
                self._report_roles()
                worker.fail(task[Task.place], self._first_thread_of(task))

    @contextmanager
    def _first_task_in(self, state: TaskState) -> Iterator[TableRef]:
        """The code inside runs if there is such a task, and must end with a jump."""
        code = self._code
        with self._slot.each_task() as task, code.leaving_if(is_in_state(code, task, state), expected=False):
            yield task

    def _report_roles(self) -> None:
        """Says where each role stands: at its first warp that waits for a stage, or else at any barrier."""
        code, report = self._code, self._worker.report
        places, stages = report.array(Report.role_places), report.array(Report.role_stages)
        for number, role in enumerate(self._worker.function.roles):
            places[number], found = 0, code.label("found")
            with self._slot.each_task() as task:
                is_own = code.compare("ult", code.binary("sub", task[Task.warp], role.warps.start), len(role.warps))
                with code.when(code.binary("and", is_own, code.compare("ult", task[Task.state], TaskState.FINISHED))):
                    places[number], stages[number] = task[Task.place], task[Task.stage]
                    code.jump_if(is_in_state(code, task, TaskState.AT_PIPE), found)
            code.continue_at(found)

    def agreed_barrier(self) -> Operand:
        """The barrier at which all the tasks that have not exited stand, or 0 if they have all finished."""
        code, worker, block = self._code, self._worker, self._slot.block
        earlier = code.variable(PTR, Operand(PTR, "null"))  # the last task that has not exited
        agreed = code.variable(I64, 0)
        with self._slot.each_task() as task, code.when(code.compare("ne", task[Task.state], TaskState.EXITED)):
            before = TableRef(code, code.get(earlier))
            with code.when(code.compare("ne", before.address, Operand(PTR, "null"))):
                self._fail_unless_together(before, task)
            code.set(earlier, task.address)
            code.set(agreed, task[Task.barrier])
        worker.check_that_no_thread_skipped(block, code.get(agreed))
        if self._warp.full_barriers:
            with worker.when_barrier_is_full(code.get(agreed)) as trap, self._slot.each_task() as task:
                worker.check_that_no_lane_ended(trap, task[Task.warp], task[Task.live_lanes])
        return code.get(agreed)

    def _fail_unless_together(self, first: TableRef, second: TableRef) -> None:
        """Each role has its own copy of a barrier, and of the loops round it, so only one copy's iterations compare."""
        code = self._code
        barriers, places, iterations = (
            code.compare("ne", first[field], second[field]) for field in (Task.barrier, Task.place, Task.iterations)
        )
        waits = first.is_set(Task.barrier)
        is_out_of_step = code.all_of([waits, code.binary("xor", places, True), iterations])
        with code.leaving_if(code.binary("or", barriers, is_out_of_step), expected=False):
            waiting = TableRef(code, code.select(waits, first.address, second.address))
            absent = TableRef(code, code.select(waits, second.address, first.address))
            self._worker.fail(waiting[Task.place], self._first_thread_of(absent))

    def fail_if_stages_are_left(self) -> None:
        """At a block's end, every stage that was reserved must have gone all the way round its pipe."""
        code, worker, layout, block = self._code, self._worker, self._warp.pipe_layout, self._slot.block.address
        if not layout.pipes:
            return
        with self._slot.each_task() as task, code.counting(0, layout.slots) as number:
            trap = layout.held(code, task.address)[number]
            with code.leaving_if(code.compare("ne", trap, 0), expected=False):
                worker.fail(trap, worker.first_thread_of(task[Task.warp], constant(I64, 1)))
        for pipe in layout.pipes:
            with code.counting(0, pipe.stages) as slot:
                sending = PipeEnd(pipe, is_sending=True)
                numbers = [layout.number(code, end, slot) for end in (sending, other_end(sending))]
                # Each end counts an arrival for each of its warps.
                sent = code.binary("mul", layout.arrivals(code, block)[numbers[0]], len(pipe.receiver.warps))
                released = code.binary("mul", layout.arrivals(code, block)[numbers[1]], len(pipe.sender.warps))
                with code.leaving_if(code.compare("ne", sent, released), expected=False):
                    worker.fail(layout.last_sends(code, block)[numbers[0]], pipe.sender.threads.start)

    def pass_barrier(self) -> None:
        code = self._code
        self._slot.block[ResidentBlock.skipped_barrier] = 0
        with self._slot.each_task() as task, code.when(is_in_state(code, task, TaskState.AT_BARRIER)):
            task[Task.state] = TaskState.READY

    def _first_thread_of(self, task: TableRef) -> Operand:
        lanes = self._code.binary("and", task[Task.lanes], task[Task.live_lanes])
        return self._worker.first_thread_of(task[Task.warp], lanes)

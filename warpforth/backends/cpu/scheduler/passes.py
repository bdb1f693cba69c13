"""The scheduler's main loop. Each pass gives a turn to the tasks that can go on, in each resident block."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import Control, LaunchHeader
from warpforth.backends.cpu.emit import polling
from warpforth.backends.cpu.emit.calling import CONTROL, LAUNCH, ResidentBlock, Status, Task, TaskState
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.scheduler import tasks
from warpforth.backends.cpu.scheduler.blocked import Blocked
from warpforth.backends.cpu.scheduler.order import Order
from warpforth.backends.cpu.scheduler.residency import Residency
from warpforth.backends.cpu.scheduler.slots import Slot, SlotLayout
from warpforth.backends.cpu.scheduler.tasks import is_in_state
from warpforth.backends.cpu.worker import SCRATCH, Worker
from warpforth.backends.llvm.text import I1, I64, Module, Operand, Variable, constant
from warpforth.ir.nodes import Function


class Scheduler:
    """Adds `run` to a module that has the warp function. `scratch_size` is the bytes for each resident block."""

    def __init__(self, module: Module, function: Function, warp: WarpFunction) -> None:
        self._warp = warp
        self._layout = SlotLayout(warp)
        self.scratch_size = self._layout.size
        worker = self._worker = Worker(module, function, warp)
        code = self._code = worker.code
        worker.measure_stack(SCRATCH)
        self._order = Order(code, is_seeded=warp.waits.is_seeded)
        self._residency = Residency(worker)
        self._slots = code.variable(I64, 0)  # that have ever held a block
        self._current = code.variable(I64, 0)  # the slot that is being worked on
        self._countdown = code.variable(I64, polling.INTERVAL)  # one for all resident blocks
        self._has_more_blocks = code.variable(I1, True)
        self._emit_passes()

    def _slot(self, number: Operand) -> Slot:
        return Slot(self._code, self._layout, SCRATCH, number)

    def _emit_passes(self) -> None:
        code, residency, start = self._code, self._residency, self._code.label("pass")
        code.continue_at(start)
        has_room = residency.has_room(self._order.usual_residents())
        with code.leaving_if(code.binary("and", has_room, code.get(self._has_more_blocks))):
            self._start_block(start)
            code.jump(start)
        with code.leaving_if(code.compare("eq", code.get(residency.blocks), 0)):
            code.do("ret void")
        residency.begin_pass()
        with code.counting(0, code.get(self._slots)) as number:
            slot = self._slot(number)
            with code.when(slot.block.is_set(ResidentBlock.tasks)):
                code.set(self._current, number)
                self._visit(slot)
        residency.end_pass(code.get(self._has_more_blocks), self._order.is_random)
        code.jump(start)
        code.place(self._worker.failed)
        block = self._slot(code.get(self._current)).block

        def carry_on() -> None:
            residency.remove(block)
            code.jump(start)

        # With spin loops, other blocks could wait for ever for the one that has stopped.
        self._worker.report_failure(block[ResidentBlock.number], None if self._warp.waits.spins else carry_on)

    def _start_block(self, otherwise: str) -> None:
        """Claims one block, since any others that it claimed might be the ones that a resident block waits for."""
        code, warp, worker = self._code, self._warp, self._worker
        x, y, z = (TableRef(code, LAUNCH).array(LaunchHeader.grid)[axis] for axis in range(3))
        total = code.binary("mul", code.binary("mul", x, y), z)
        counter = TableRef(code, CONTROL).address_of(Control.next_block)
        started = code.value(I64, f"atomicrmw add {counter}, i64 1 monotonic")
        code.set(self._has_more_blocks, code.compare("ult", code.binary("add", started, 1), total))
        code.jump_if(code.compare("uge", started, total), otherwise)
        number, slot = self._order.block_to_start(started, total), self._free_slot()
        block = slot.block
        code.fill(block.address, warp.pipe_layout.block_size)
        block[ResidentBlock.number] = number
        row = code.binary("udiv", number, x)
        coordinates = (code.binary("urem", number, x), code.binary("urem", row, y), code.binary("udiv", row, y))
        for axis, coordinate in enumerate(coordinates):
            block.array(ResidentBlock.coordinates)[axis] = coordinate
        block[ResidentBlock.tasks] = warp.layout.warps
        self._residency.add(block)
        slowness = self._order.slowness()
        with code.counting(0, warp.layout.warps) as index:
            task = slot.task(index)
            code.fill(task.address, warp.pipe_layout.task_size)
            task[Task.warp], task[Task.lanes] = index, -1
            task[Task.slowness] = code.binary("add", slowness, self._order.slowness())
        self._worker.enter_slot(slot.number, slot.address)
        with self._counting_down(block):
            worker.begin_block(block, number, slot.address)

    @contextmanager
    def _counting_down(self, block: TableRef) -> Iterator[None]:
        block[ResidentBlock.operations_until_poll] = self._code.get(self._countdown)
        yield
        self._code.set(self._countdown, block[ResidentBlock.operations_until_poll])

    def _free_slot(self) -> Slot:
        code, found = self._code, self._code.label("free")
        with code.when(code.compare("ne", code.get(self._slots), 0)), code.counting(0, code.get(self._slots)) as number:
            code.set(self._current, number)
            code.jump_if(code.compare("eq", self._slot(number).block[ResidentBlock.tasks], 0), found)
        code.set(self._current, code.get(self._slots))
        code.set(self._slots, code.binary("add", code.get(self._slots), 1))
        self._worker.clear_shared_memory(self._slot(code.get(self._current)).address)
        code.continue_at(found)
        return self._slot(code.get(self._current))

    def _visit(self, slot: Slot) -> None:
        """Gives a turn to each of a block's tasks that can go on. If none can, the block moves on as a whole."""
        code, blocked = self._code, Blocked(self._worker, slot)
        again, done = code.label("visit"), code.label("visited")
        code.continue_at(again)
        code.jump_if(self._run_tasks(slot), done)
        blocked.fail_if_stuck()
        with code.leaving_if(code.compare("ne", blocked.agreed_barrier(), 0)):
            self._worker.enter_slot(slot.number, slot.address)
            self._worker.tell_sanitizer(sanitizer.PASS_BARRIER)
            blocked.pass_barrier()
            code.jump(again)
        blocked.fail_if_stages_are_left()
        self._residency.remove(slot.block)
        code.continue_at(done)

    def _run_tasks(self, slot: Slot) -> Operand:
        """Returns whether any task could go on."""
        code, residency = self._code, self._residency
        could_run, index = code.variable(I1, False), code.variable(I64, 0)
        start, following = code.label("task"), code.label("next")
        code.continue_at(start)
        task = slot.task(code.get(index))
        with code.when(self._can_go_on(slot, task)):
            code.set(could_run, True)
            residency.before_turn(task)
            if self._warp.waits.is_seeded:
                is_choice = code.binary("xor", residency.was_quiet, True)
                with code.leaving_if(code.binary("and", self._order.passes_over(task), is_choice)):
                    residency.count(task)
                    code.jump(following)
            self._run_task(slot, task)
        code.continue_at(following)
        code.set(index, code.binary("add", code.get(index), 1))
        code.jump_if(code.compare("ult", code.get(index), slot.block[ResidentBlock.tasks]), start)
        if self._warp.waits.splits_warps:
            with code.when(code.compare("ugt", slot.block[ResidentBlock.tasks], self._warp.layout.warps)):
                self._join_tasks(slot, could_run)
        return code.get(could_run)

    def _can_go_on(self, slot: Slot, task: TableRef) -> Operand:
        code = self._code
        can = code.variable(I1, code.compare("ule", task[Task.state], TaskState.SPINNING))
        if self._warp.pipe_layout.pipes:
            with code.when(is_in_state(code, task, TaskState.AT_PIPE)):
                arrivals = self._warp.pipe_layout.arrivals(code, slot.block.address)[task[Task.awaited]]
                code.set(can, code.compare("uge", arrivals, task[Task.wanted]))
        if self._warp.waits.splits_warps:
            with code.when(is_in_state(code, task, TaskState.GATHERING)):
                code.set(can, code.compare("eq", tasks.missing_lanes(code, task), 0))
        return code.get(can)

    def _run_task(self, slot: Slot, task: TableRef) -> None:
        code, worker, again = self._code, self._worker, self._code.label("turn")
        self._worker.enter_slot(slot.number, slot.address)
        code.continue_at(again)
        live_lanes = task[Task.live_lanes]
        with self._counting_down(slot.block):
            status = worker.run_warp(slot.block, task.address, slot.address, task[Task.warp], task[Task.place])
        task[Task.place] = status
        with code.when(code.compare("sle", status, 0)):
            has_exited = code.compare("eq", status, Status.EXITED)
            task[Task.state] = code.select(has_exited, int(TaskState.EXITED), constant(I64, int(TaskState.FINISHED)))
            task[Task.barrier], task[Task.idle_turns] = 0, 0
        self._residency.after_turn(slot, task)
        if self._warp.waits.splits_warps:
            if worker.function.threads_may_end:
                with code.when(code.compare("ne", task[Task.live_lanes], live_lanes)):
                    tasks.share_ended_lanes(code, slot, task)
            waiting = (is_in_state(code, task, state) for state in (TaskState.SPINNING, TaskState.GATHERING))
            with code.when(code.binary("or", *waiting)):
                tasks.split(code, slot, task, again)
        if self._warp.waits.is_seeded:
            code.jump_if(code.binary("and", is_in_state(code, task, TaskState.READY), self._order.goes_on()), again)

    def _join_tasks(self, slot: Slot, could_run: Variable) -> None:
        code, start, joined = self._code, self._code.label("join"), self._code.label("joined")
        code.jump(start)
        code.place(joined)
        code.set(could_run, True)
        code.continue_at(start)
        tasks.join_any(code, self._warp, slot, joined)

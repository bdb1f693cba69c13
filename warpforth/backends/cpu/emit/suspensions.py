"""Writes the places where the warp function returns so that other warps can run, and where it later resumes."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.analysis.waits import Waits
from warpforth.backends.cpu.emit.calling import BLOCK, FRAME, LAUNCH, BlockState, Task, TaskState
from warpforth.backends.cpu.emit.convergence import Convergence, trap_for_absent_lanes
from warpforth.backends.cpu.emit.scopes import OpenScopes
from warpforth.backends.cpu.emit.spins import Spins, mix
from warpforth.backends.cpu.emit.storage import Storage
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import I64, Operand, constant
from warpforth.diagnostics.sites import Site
from warpforth.ir.attributes import BarrierKind
from warpforth.ir.nodes import Branch, Loop, Node, Op


class Suspensions:
    """`loops` are those that have such a place inside. The frame counts their iterations."""

    def __init__(
        self,
        warp: Warp,
        storage: Storage,
        scopes: OpenScopes,
        convergence: Convergence,
        waits: Waits,
        loops: Sequence[Loop],
    ) -> None:
        self.resume_labels: dict[int, str] = {}
        # For each barrier that no thread may have ended before, the trap for when one has.
        self.full_barriers: dict[int, int] = {}
        self._warp = warp
        self._code = warp.code
        self._storage = storage
        self._scopes = scopes
        self._convergence = convergence
        self._waits = waits
        self._block, self._task = TableRef(warp.code, BLOCK), TableRef(warp.code, FRAME)
        self._iteration_counts = {loop: storage.reserve(WORD, outlasts_barriers=True) for loop in loops}
        self._spins = Spins(warp, storage, (loop for loop in loops if loop in waits.spins))
        self._first_copies: dict[Site, int] | None = None  # of each barrier, in a kernel with roles
        self._last_barrier = 0
        self._last_barrier_behind = 0  # the latest barrier that no open loop can come round to again

    def before(self, node: Node) -> None:
        if site := self._waits.pauses.get(node):
            with self._code.when(TableRef(self._code, LAUNCH).is_set(LaunchHeader.schedule_seed)):
                self.suspend(Trap(Cause.PAUSE, site), TaskState.READY)
        if (needing := self._waits.gathers.get(node)) and not self._warp.is_full:
            self._gather(needing)

    def after(self, op: Op, result: Form | None) -> None:
        if result and op in self._waits.polls:
            self._spins.observe(result, self._scopes.loops)
        self._note_if_whole(op)

    def _note_if_whole(self, op: Op) -> None:
        """Past a word that has joined all of a warp's tasks, the code needs no mask."""
        if op in self._waits.joins and not (self._convergence.threads_may_end or self._warp.layout.is_padded):
            self._warp.set_mask(self._warp.all_lanes, is_full=True)

    def start_role(self) -> None:
        self._first_copies = self._first_copies or {}
        self._last_barrier = self._last_barrier_behind = 0  # those were another role's

    def enter_loop(self, loop: Loop) -> None:
        if count := self._iteration_counts.get(loop):
            self._code.store(constant(I64, 0), count)
        self._spins.enter(loop)

    def repeat_loop(self, loop: Loop, back_edge: Branch) -> None:
        code, count = self._code, self._iteration_counts.get(loop)
        if count and loop in self._waits.spins:
            for arg in back_edge.args:
                self._spins.observe(self._storage.read(arg), [loop])
            with self._spins.when_waiting(loop, code.load(I64, count)):
                self.suspend(Trap(Cause.SPIN, loop.site), TaskState.SPINNING)
        if count:
            code.store(code.binary("add", code.load(I64, count), 1), count)

    def leave_barriers_behind(self) -> None:
        if not self._scopes.loops:
            self._last_barrier_behind = self._last_barrier

    def note_exit(self) -> None:
        """An `EXIT` excuses a thread only from the barriers still ahead."""
        code, warp, block = self._code, self._warp, self._block
        if self._last_barrier_behind:
            with code.when(code.compare("ult", block[BlockState.skipped_barrier], self._last_barrier_behind)):
                block[BlockState.skipped_barrier] = self._last_barrier_behind
                block[BlockState.skipping_thread] = code.binary("add", warp.first_thread, warp.first_lane(warp.mask))

    def barrier(self, barrier: Op) -> None:
        """All live lanes must be here, so none is waiting anywhere, and no mask has to be saved."""
        warp, convergence, copies = self._warp, self._convergence, self._first_copies
        number = warp.traps.add(Trap(Cause.BARRIER, barrier.site))
        if barrier.attribute is BarrierKind.FULL and convergence.threads_may_end:
            self.full_barriers[number] = warp.traps.add(Trap(Cause.ENDED, barrier.site))
        convergence.require(convergence.live(), warp.mask, number)
        self._last_barrier = number if copies is None else copies.setdefault(barrier.site, number)
        if self._waits.is_scheduled:
            self._task[Task.barrier], self._task[Task.iterations] = self._last_barrier, self._iterations()
            self._set_state(TaskState.AT_BARRIER)
        else:
            self._block[BlockState.iterations] = self._iterations()
        self._return_and_resume(number)
        self.leave_barriers_behind()
        warp.set_mask(convergence.live(), is_full=warp.is_full)
        self._note_if_whole(barrier)

    def suspend(self, trap: Trap, state: TaskState) -> None:
        """Returns to the scheduler, and resumes here. Lanes that wait at the ends of blocks are kept in the frame.

        A task that spins or gathers may have been split meanwhile, and then has only the active lanes or only those.
        """
        code, warp, task, storage = self._code, self._warp, self._task, self._storage
        waiting = {} if warp.is_full else self._scopes.waiting
        variables = [each for block, mask in waiting.items() for each in (mask, *storage.variables_of(block.results))]
        storage.spill(variables)
        task[Task.active_lanes] = warp.bits(warp.mask)
        self._set_state(state)
        self._return_and_resume(warp.traps.add(trap))
        storage.restore(variables)
        warp.set_mask(warp.mask_of(task[Task.active_lanes]), is_full=warp.is_full)
        if waiting and state in (TaskState.SPINNING, TaskState.GATHERING):
            inactive = warp.mask_of(code.binary("xor", task[Task.lanes], task[Task.active_lanes]))
            for mask in waiting.values():
                code.set(mask, code.binary("and", code.get(mask), inactive))
            self._scopes.leave_if_empty(warp.mask)

    def _gather(self, op: Op) -> None:
        """Waits until the lanes that an operation needs are in this task. Those that already are may yet be absent."""
        code, task, again = self._code, self._task, self._code.label("gather")
        code.continue_at(again)
        needed = self._warp.bits(self._convergence.needed_by(op))
        elsewhere = code.binary("and", needed, code.binary("xor", task[Task.lanes], -1))
        with code.leaving_if(code.compare("ne", elsewhere, 0), expected=False):
            task[Task.wanted], task[Task.iterations] = needed, self._iterations()
            self.suspend(trap_for_absent_lanes(op), TaskState.GATHERING)
            code.jump(again)

    def _iterations(self) -> Operand:
        """A hash of the iterations of the open loops."""
        hashed = constant(I64, 0)
        for loop in self._scopes.loops:
            hashed = mix(self._code, hashed, self._code.load(I64, self._iteration_counts[loop]))
        return hashed

    def _set_state(self, state: TaskState) -> None:
        self._task[Task.state] = state
        if self._waits.spins and self._waits.spins.isdisjoint(self._scopes.loops):
            self._task[Task.idle_turns] = 0

    def _return_and_resume(self, place: int) -> None:
        self._warp.stop(place)
        self.resume_labels[place] = self._code.label("resume")
        self._code.place(self.resume_labels[place])

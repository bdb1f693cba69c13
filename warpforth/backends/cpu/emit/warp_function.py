"""Writes the warp function, which runs one warp from the kernel's start or a wait to the next wait or the end.

Where lanes cannot diverge, a branch is a jump. Where they can, the block is *split*: lanes that branch
wait at its end while the rest go on, and control moves there once no lane is left.
"""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import ArgumentLayout, LaunchHeader
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.analysis import effort
from warpforth.backends.cpu.analysis.effort import Attempt
from warpforth.backends.cpu.analysis.memory_layout import MemoryLayout
from warpforth.backends.cpu.analysis.opcodes import ON_PIPES, ON_TILES
from warpforth.backends.cpu.analysis.pointers import split_pointers
from warpforth.backends.cpu.analysis.regions import CONSTANT_FOR_A_THREAD, Regions
from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.analysis.waits import Waits, spin_loops
from warpforth.backends.cpu.emit import polling, stack
from warpforth.backends.cpu.emit.calling import (
    BLOCK,
    CONTROL,
    FRAME,
    LAUNCH,
    REPORT,
    RESUME,
    SHARED,
    WARP_FUNCTION,
    WARP_INDEX,
    BlockState,
    FrameHeader,
    Status,
    Task,
    TaskState,
)
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import FlatRanges, Narrowing
from warpforth.backends.cpu.emit.operations import Operations
from warpforth.backends.cpu.emit.pipes import PipeLayout, Pipes, other_end
from warpforth.backends.cpu.emit.prefetch import Prefetcher
from warpforth.backends.cpu.emit.probes import Probes
from warpforth.backends.cpu.emit.shuffles import lanes_of_active_groups
from warpforth.backends.cpu.emit.spins import Spins, mix
from warpforth.backends.cpu.emit.storage import Storage
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I64, Code, Module, Operand, Variable, constant
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import require_room
from warpforth.ir.analysis.loop_ranges import tighten_loops
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import BarrierKind, LaneGroup
from warpforth.ir.block_tiles import BlockRole, PipeEnd
from warpforth.ir.nodes import Block, Branch, Function, Loop, Node, Op, is_op, used_atomics, walk
from warpforth.ir.passes.rotations import recognise_rotations
from warpforth.ir.passes.unroll import unroll

# Each operation is several instructions here, and there are few registers: unrolling gains less.
_MAX_NODES_UNROLLED = 400
# LLVM's time grows with the cube of a chain of masks that it can see through.
_MAX_VISIBLE_MASK_CHANGES = 48
# LLVM's scheduler orders every two accesses, spills among them, unless an instruction with effects lies between.
_LARGEST_SCHEDULED_RUN = 2500


def _trap_for_absent_lanes(op: Op) -> Trap:
    if op.opcode is opcodes.BARRIER:
        return Trap(Cause.BARRIER, op.site)
    if isinstance(op.attribute, BlockRole):
        return Trap(Cause.ROLE_WORD, op.site, op.attribute)
    if op.opcode in ON_TILES or op.opcode in ON_PIPES:
        return Trap(Cause.TILE if op.opcode in ON_TILES else Cause.PIPE_WORD, op.site)
    return Trap(Cause.GROUP_WORD if isinstance(op.attribute, LaneGroup) else Cause.WARP_WORD, op.site)


class WarpFunction:
    """Analyses a kernel, and adds its warp function to `module`. This class writes the control flow.

    Its public attributes are what `run` and the compiled code's description need.
    """

    def __init__(self, module: Module, function: Function, options: Options, attempt: Attempt) -> None:
        def ranges_of(body: Sequence[Node]) -> Ranges:
            ranges = FlatRanges(body, options.block)
            tighten_loops(body, ranges)
            return ranges

        spin_sites = spin_loops(function, on_plain_loads=options.sanitize or options.is_seeded)
        body = recognise_rotations(function.body, ranges_of)
        if attempt is Attempt.UNROLLED:
            body = unroll(body, _MAX_NODES_UNROLLED, effort.MAX_COST_TO_OPTIMISE)
        self.memory_layout = MemoryLayout(function, body, options.block, splits_warps=bool(spin_sites))
        body = split_pointers(function, body, self.memory_layout)
        self.layout, self.level = effort.choose(body, options.block, attempt, sanitize=options.sanitize)
        # The sanitizer tries several orders if the kernel can tell them apart.
        self.is_seeded = options.is_seeded or (options.sanitize and bool(spin_sites or used_atomics(body)))
        self.waits = Waits(body, spin_sites, self.layout.lanes, is_seeded=self.is_seeded)
        # Whether `run` must be the scheduler, and not the block loop.
        self.is_scheduled = self.is_seeded or bool(self.waits.places or function.roles)
        self.pipe_layout = PipeLayout(function.pipes)
        self.regions = Regions(body, self.waits.places)
        # Inlining would lose `dereferenceable`, without which no load from the frame leaves a loop.
        self.is_inlined = self.level > 0 and not (self.regions.has_barrier or self.is_scheduled)
        self._shapes = Shapes(body, self.layout, splits_warps=self.waits.splits_warps)
        self._code = Code(module, WARP_FUNCTION, "", short_blocks=not self.level)
        self._warp = Warp(self._code, self.layout, omits_fast_paths=not self.level)
        self.traps, self.host_calls = self._warp.traps, self._warp.host_calls
        self._block = TableRef(self._code, BLOCK)
        self._frame = TableRef(self._code, FRAME)
        self.arguments = ArgumentLayout(function.params)
        ranges = ranges_of(body)
        arithmetic = Arithmetic(self._code, function.precision, ranges, fma=options.fma)
        narrowing = Narrowing(self._warp, body, ranges, arithmetic)
        inputs = Inputs(self._warp, self.arguments, self.memory_layout, arithmetic.float, function.tables)
        header_size = self.pipe_layout.task_size if self.is_scheduled else FrameHeader.SIZE
        self._storage = Storage(
            self._warp, self._shapes, arithmetic, narrowing, inputs, self.regions.saved, header_size
        )
        self._vector_bytes = self.memory_layout.vector_bytes * self.layout.lanes
        self._vectors = self._storage.reserve(self._vector_bytes, outlasts_barriers=self.regions.has_barrier)
        self._operations = Operations(
            self._warp, self._shapes, ranges, arithmetic, narrowing, options, function.precision, self._vectors
        )
        self.probes = Probes(self._warp, body, is_scheduled=self.is_scheduled) if options.sanitize else None
        # A call back into Python takes far longer than any operation.
        self._calls_back = options.sanitize or any(is_op(node, opcodes.PRINT) for node in walk(body))
        self.operations_in_a_block = self._cost(body) * self.layout.warps
        self._labels: dict[Block | Loop, str] = {}
        self._waiting: dict[Block, Variable] = {}  # the split blocks that are open, innermost last
        self._weight_of_code = effort.weight_of_code(self.layout, options.processor)
        self._size_before_fence = 0
        self._mask_changes = 0  # the blocks so far that some lanes may jump out of
        self._resume_labels: dict[int, str] = {}
        self._open_loops: list[Loop] = []
        self._iteration_counts = {
            node: self._storage.reserve(WORD, outlasts_barriers=True)
            for node in walk(body)
            if isinstance(node, Loop) and node in self.regions.with_barrier
        }
        self._pipes = Pipes(self._warp, self.pipe_layout)
        self._spins = Spins(self._warp, self._storage, filter(self.waits.spins.__contains__, self._iteration_counts))
        self._barriers: dict[Site, int] | None = {} if function.roles else None  # the number of each's first copy
        self._last_barrier = 0
        self._prefetcher = Prefetcher(self._warp, self._shapes, body)
        self._last_barrier_behind = 0  # the latest barrier that no open loop can come round to again
        self._threads_may_end = function.threads_may_end
        # For each barrier that no thread may have ended before, the trap for when one has.
        self.full_barriers: dict[int, int] = {}
        self._emit_function(body)
        self.frame_size, self.saved_vectors = self._storage.frame_size, self._storage.saved_vectors
        self.tuning = effort.tuning(self._code.size)
        self._code.heading = self._heading()

    def _heading(self) -> str:
        def unaliased(table: Operand, size: int, access: str = "writable") -> str:
            return f"ptr noalias {access} align 8 dereferenceable({size}) {table.name}"

        tables = [
            unaliased(LAUNCH, self.arguments.launch_size, access=""),
            unaliased(BLOCK, BlockState.SIZE),
            unaliased(FRAME, self.frame_size),
        ]
        params_text = ", ".join([*tables, *map(str, (CONTROL, REPORT, SHARED, WARP_INDEX, RESUME))])
        inlining = "alwaysinline" if self.is_inlined else "noinline"
        return f"internal i64 @{WARP_FUNCTION}({params_text}) nounwind {inlining}{self.tuning}"

    def _emit_function(self, body: Sequence[Node]) -> None:
        code, warp = self._code, self._warp
        start, dispatch = code.label("start"), code.label("dispatch")
        code.jump(dispatch)
        code.place(start)
        self._frame[FrameHeader.live_lanes] = warp.bits(warp.launched)
        if self._vector_bytes:
            code.fill(self._vectors, self._vector_bytes)
        if self._emit_body(body):
            warp.stop(Status.FINISHED)
        if not self.is_inlined:
            self._resume_labels[stack.MEASURING] = code.label("measure")
            code.place(self._resume_labels[stack.MEASURING])
            code.do(f"ret {stack.pointer(code)}")
        code.place(dispatch)
        cases = " ".join(f"i64 {number}, label %{label}" for number, label in self._resume_labels.items())
        code.do(f"switch {RESUME}, label %{start} [{cases}]")

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Writes a sequence of nodes, and returns whether control runs off its end."""
        for node in body:
            if site := self.waits.pauses.get(node):
                self._pause(site)
            if needing := self.waits.gathers.get(node):
                self._gather(needing)
            if isinstance(node, Block):
                self._emit_block(node)
                continue
            self._bound_effort(node.site)
            if isinstance(node, Op):
                self._emit_op(node)
            elif isinstance(node, Loop):
                return self._emit_loop(node)
            elif isinstance(node, Branch):
                self._emit_branch(node)
                if node.condition is None:
                    return False
            else:
                self._emit_exit()
                return False
        return True

    def _bound_effort(self, site: Site) -> None:
        """Gives up if the code has grown too large, and cuts a long run of instructions for LLVM's scheduler."""
        code = self._code
        require_room(code.size * self._weight_of_code, site)
        if not self.level:
            return
        if code.size > effort.MAX_SIZE_TO_OPTIMISE:
            raise effort.TooLargeToOptimiseError
        if code.size - max(code.size_before_block, self._size_before_fence) > _LARGEST_SCHEDULED_RUN:
            code.do('call void asm sideeffect "", ""() nounwind willreturn memory(inaccessiblemem: readwrite)')
            self._size_before_fence = code.size

    def _emit_op(self, op: Op) -> None:
        if op.opcode is opcodes.BARRIER:
            self._emit_barrier(op)
        elif op.opcode in ON_PIPES:
            self._emit_pipe_operation(op)
        elif op.opcode is opcodes.ROLE_START:
            self._last_barrier = self._last_barrier_behind = 0  # those were another role's
        elif op.opcode not in CONSTANT_FOR_A_THREAD:
            if op.opcode is opcodes.FULL_WARP:
                self._require(self._warp.launched, self._live(), Trap(Cause.ENDED, op.site))
            if op.opcode in ON_TILES:
                self._require_every_lane(_trap_for_absent_lanes(op))
            elif op.opcode in opcodes.WARP_WIDE:
                self._require(self._needed_by(op), self._warp.mask, _trap_for_absent_lanes(op))
            args = [self._storage.read(arg) for arg in op.args]
            if form := self._operations.emit(op, args):
                self._storage.define(op, form)
                if op in self.waits.polls:
                    self._spins.observe(form, self._open_loops)
            if op.opcode is opcodes.LOAD and self.level:
                self._prefetcher.after(op, args[-3], args[-1], self._open_loops)
            if self.probes:
                self.probes.after(op, args)

    def _keeps_its_lanes(self, scope: Block | Loop) -> bool:
        """Whether no lane can jump out past the end of a block or a loop, or be left behind in another task."""
        return not self._shapes.escapes.get(scope) and scope not in self.waits.splitting

    def _emit_block(self, block: Block) -> None:
        code, warp = self._code, self._warp
        is_full = warp.is_full and self._keeps_its_lanes(block)
        self._labels[block] = code.label("end")
        self._storage.declare(block.results)
        if self._shapes.splits[block]:
            self._waiting[block] = code.variable(warp.mask_type, False)
        entering = warp.mask
        self._emit_body(block.body)
        code.place(self._labels[block])
        if waiting := self._waiting.pop(block, None):
            arrived = code.get(waiting)
            if block in self._shapes.escapes or (self.waits.splits_warps and block in self.regions.with_barrier):
                self._mask_changes += 1
                arrived = self._hide_if_chain_is_long(arrived)
                self._leave_if_empty(arrived)
            is_unchanged = self._keeps_its_lanes(block) and block not in self.regions.with_barrier
            warp.set_mask(entering if is_unchanged else arrived, is_full=is_full)
        warp.is_full = is_full
        self._storage.receive(block.results)

    def _emit_loop(self, loop: Loop) -> bool:
        self._labels[loop] = self._code.label("loop")
        self._storage.declare(loop.params)
        self._storage.send(loop.params, loop.inits)
        self._open_loops.append(loop)
        if count := self._iteration_counts.get(loop):
            self._code.store(constant(I64, 0), count)
        self._spins.enter(loop)
        self._code.continue_at(self._labels[loop])
        self._warp.is_full &= self._keeps_its_lanes(loop)
        self._storage.receive(loop.params)
        runs_off = self._emit_body(loop.body)
        self._open_loops.pop()
        self._leave_barriers_behind()
        return runs_off

    def _leave_barriers_behind(self) -> None:
        if not self._open_loops:
            self._last_barrier_behind = self._last_barrier

    def _emit_branch(self, branch: Branch) -> None:
        code, warp = self._code, self._warp
        if isinstance(branch.target, Loop):
            self._poll(branch.target)
            if branch.target in self.waits.spins:
                self._end_turn_of_spin(branch.target, branch)
            if count := self._iteration_counts.get(branch.target):
                code.store(code.binary("add", code.load(I64, count), 1), count)
        if branch.condition is None:
            self._take(branch)
            return
        condition = self._storage.read(branch.condition)
        if isinstance(condition, Operand):
            with code.leaving_if(condition):
                self._take(branch)
            return
        leaving = code.binary("and", warp.vector(condition), warp.mask)
        staying = code.binary("xor", leaving, warp.mask)
        self._wait(branch, leaving)
        warp.set_mask(staying)
        self._leave_if_empty(staying)

    def _take(self, branch: Branch) -> None:
        """Takes a branch in all of the active lanes."""
        if branch.target in self._waiting:
            self._wait(branch, self._warp.mask)
            self._go_to_waiting_lanes()
        else:
            self._storage.send(branch.bound, branch.args)
            self._code.jump(self._labels[branch.target])

    def _wait(self, branch: Branch, lanes: Operand) -> None:
        """Makes `lanes` wait at the end of the split block that they have branched to."""
        assert isinstance(branch.target, Block)
        code, waiting = self._code, self._waiting[branch.target]
        self._storage.send(branch.bound, branch.args, only=lanes if self._shapes.blends(branch.target) else None)
        code.set(waiting, self._hide_if_chain_is_long(code.binary("or", code.get(waiting), lanes)))

    def _hide_if_chain_is_long(self, mask: Operand) -> Operand:
        return self._warp.opaque(mask) if self._mask_changes > _MAX_VISIBLE_MASK_CHANGES else mask

    def _go_to_waiting_lanes(self) -> None:
        """With no lane active, goes to the nearest place where some may be waiting, or else ends the warp."""
        if self._waiting:
            self._code.jump(self._labels[next(reversed(self._waiting))])
        else:
            self._warp.stop(Status.EXITED)

    def _leave_if_empty(self, mask: Operand) -> None:
        with self._code.leaving_if(self._warp.none(mask)):
            self._go_to_waiting_lanes()

    def _emit_exit(self) -> None:
        code, warp = self._code, self._warp
        self._frame[FrameHeader.live_lanes] = code.binary(
            "xor", self._frame[FrameHeader.live_lanes], warp.bits(warp.mask)
        )
        if self._last_barrier_behind:  # an `EXIT` excuses a thread only from the barriers still ahead
            skipped = self._block[BlockState.skipped_barrier]
            with code.when(code.compare("ult", skipped, self._last_barrier_behind)):
                self._block[BlockState.skipped_barrier] = self._last_barrier_behind
                thread = code.binary("add", warp.first_thread, warp.first_lane(warp.mask))
                self._block[BlockState.skipping_thread] = thread
        self._go_to_waiting_lanes()

    def _live(self) -> Operand:
        """The mask of the lanes that were launched and have not taken an `EXIT`."""
        return self._warp.mask_of(self._frame[FrameHeader.live_lanes]) if self._threads_may_end else self._warp.launched

    def _require(self, needed: Operand, present: Operand, trap: Trap | int) -> None:
        """Traps unless the masks `needed` and `present` are equal."""
        if not self._warp.is_full and needed != present:
            with self._warp.trap_if(self._code.binary("xor", needed, present), trap):
                pass

    def _require_every_lane(self, trap: Trap) -> None:
        warp = self._warp
        if (
            self.layout.is_padded
        ):  # a lane that was never launched is no thread to report, so one that is here stands in
            with warp.trap_if(self._code.binary("xor", warp.all(warp.launched), True), trap):
                pass
        self._require(warp.all_lanes, warp.mask, trap)

    def _emit_barrier(self, barrier: Op) -> None:
        """Returns to `run`, and resumes after it.

        All live lanes must be here, so none is waiting anywhere, and no mask has to be saved.
        """
        warp = self._warp
        number = warp.traps.add(Trap(Cause.BARRIER, barrier.site))
        if barrier.attribute is BarrierKind.FULL and self._threads_may_end:
            self.full_barriers[number] = warp.traps.add(Trap(Cause.ENDED, barrier.site))
        self._require(self._live(), warp.mask, number)
        self._last_barrier = number if self._barriers is None else self._barriers.setdefault(barrier.site, number)
        if self.is_scheduled:
            self._frame[Task.barrier], self._frame[Task.iterations] = self._last_barrier, self._iterations()
            self._set_state(TaskState.AT_BARRIER)
        else:
            self._block[BlockState.iterations] = self._iterations()
        self._return_and_resume(number)
        self._leave_barriers_behind()
        warp.set_mask(self._live(), is_full=warp.is_full)

    def _iterations(self) -> Operand:
        """A hash of the iterations of the open loops."""
        hashed = constant(I64, 0)
        for loop in self._open_loops:
            hashed = mix(self._code, hashed, self._code.load(I64, self._iteration_counts[loop]))
        return hashed

    def _return_and_resume(self, place: int) -> None:
        self._warp.stop(place)
        self._resume_labels[place] = self._code.label("resume")
        self._code.place(self._resume_labels[place])

    def _set_state(self, state: TaskState) -> None:
        self._frame[Task.state] = state
        if self.waits.spins and self.waits.spins.isdisjoint(self._open_loops):
            self._frame[Task.idle_turns] = 0

    def _suspend(self, trap: Trap, state: TaskState) -> None:
        """Returns to the scheduler, and resumes here. Lanes that wait at the ends of blocks are kept in the frame.

        A task that spins or gathers may have been split meanwhile, and then has only the active lanes or only those.
        """
        code, warp, task, storage = self._code, self._warp, self._frame, self._storage
        waiting = {} if warp.is_full else self._waiting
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
            self._leave_if_empty(warp.mask)

    def _pause(self, site: Site) -> None:
        with self._code.when(TableRef(self._code, LAUNCH).is_set(LaunchHeader.schedule_seed)):
            self._suspend(Trap(Cause.PAUSE, site), TaskState.READY)

    def _end_turn_of_spin(self, loop: Loop, back_edge: Branch) -> None:
        for arg in back_edge.args:
            self._spins.observe(self._storage.read(arg), [loop])
        with self._spins.when_waiting(loop, self._code.load(I64, self._iteration_counts[loop])):
            self._suspend(Trap(Cause.SPIN, loop.site), TaskState.SPINNING)

    def _needed_by(self, op: Op) -> Operand:
        """The live lanes that must run an operation together."""
        if isinstance(op.attribute, LaneGroup):
            return self._code.binary("and", self._live(), lanes_of_active_groups(self._warp, op.attribute.size))
        return self._live()

    def _gather(self, op: Op) -> None:
        """Waits until the lanes that an operation needs are in this task. Those that already are may yet be absent."""
        code, warp, task = self._code, self._warp, self._frame
        if warp.is_full:
            return
        again = code.label("gather")
        code.continue_at(again)
        needed = warp.bits(self._needed_by(op))
        elsewhere = code.binary("and", needed, code.binary("xor", task[Task.lanes], -1))
        with code.leaving_if(code.compare("ne", elsewhere, 0), expected=False):
            task[Task.wanted], task[Task.iterations] = needed, self._iterations()
            self._suspend(_trap_for_absent_lanes(op), TaskState.GATHERING)
            code.jump(again)

    def _emit_pipe_operation(self, op: Op) -> None:
        pipes, end = self._pipes, op.attribute_as(PipeEnd)
        self._require_every_lane(_trap_for_absent_lanes(op))
        slot, *lap = (pipes.scalar(op, self._storage.read(arg)) for arg in op.args)
        if op.opcode is opcodes.PIPE_WAIT:
            with pipes.unless_ready(op, slot, *lap):
                self._suspend(Trap(Cause.DEADLOCK, op.site, end), TaskState.AT_PIPE)
            slot = pipes.scalar(op, self._storage.read(op.args[0]))
            pipes.hold(op, slot)
        else:
            pipes.arrive(op, slot)
        if self.probes:
            counted = other_end(end) if op.opcode is opcodes.PIPE_WAIT else end
            self.probes.after_pipe(op, self.pipe_layout.number(self._code, counted, slot))

    def _cost(self, body: Sequence[Node]) -> int:
        """How much one pass through `body` takes off the countdown to the next poll."""
        return polling.INTERVAL + 1 if self._calls_back else self.regions.unpolled_work(body)

    def _poll(self, loop: Loop) -> None:
        code = self._code
        if self.regions.is_polled(loop):
            with polling.when_due(code, self._block, self._cost(loop.body)):
                # A spin loop may be waiting for a later block, which has stopped.
                block = polling.last_block(code) if loop in self.waits.spins else self._block[BlockState.number]
                with self._warp.trap_if(polling.must_stop(code, block), Trap(Cause.STOPPED, loop.site)):
                    pass

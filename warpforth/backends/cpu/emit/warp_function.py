"""Writes the warp function, which runs one warp from the kernel's start or a wait to the next wait or the end.

Where lanes cannot diverge, a branch is a jump. Where they can, the block is *split*: lanes that branch
wait at its end while the rest go on, and control moves there once no lane is left.
"""

from collections.abc import Sequence
from contextlib import nullcontext

from warpforth.backends.cpu.abi.kernel import ArgumentLayout
from warpforth.backends.cpu.abi.places import Cause, HostCall, Numbering, Trap
from warpforth.backends.cpu.analysis import effort
from warpforth.backends.cpu.analysis.effort import Attempt
from warpforth.backends.cpu.analysis.flattening import Choices, flatten, flatten_as_chosen
from warpforth.backends.cpu.analysis.invariant_checks import hoistable_checks
from warpforth.backends.cpu.analysis.needless_checks import needless_checks
from warpforth.backends.cpu.analysis.opcodes import ON_PIPES
from warpforth.backends.cpu.analysis.regions import CONSTANT_FOR_A_THREAD, Regions
from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.analysis.waits import Waits
from warpforth.backends.cpu.emit import polling, stack
from warpforth.backends.cpu.emit.calling import (
    BLOCK,
    CONTROL,
    FRAME,
    LAUNCH,
    PROBED_WARP_FUNCTION,
    REPORT,
    RESUME,
    SHARED,
    WARP_FUNCTION,
    WARP_INDEX,
    BlockState,
    FrameHeader,
    Status,
)
from warpforth.backends.cpu.emit.convergence import Convergence
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import FlatRanges, Narrowing
from warpforth.backends.cpu.emit.operations import Operations
from warpforth.backends.cpu.emit.pipes import PipeLayout, Pipes
from warpforth.backends.cpu.emit.prefetch import Prefetcher
from warpforth.backends.cpu.emit.probes import Probes
from warpforth.backends.cpu.emit.scopes import OpenScopes
from warpforth.backends.cpu.emit.storage import Storage
from warpforth.backends.cpu.emit.suspensions import Suspensions
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.tracing import Tracer
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import Code, Module, Operand
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import require_room
from warpforth.ir.analysis.loop_ranges import tighten_loops
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Block, Branch, Function, Loop, Node, Op, is_op, walk
from warpforth.ir.passes.rotations import recognise_rotations
from warpforth.ir.probes import probes_hidden

# LLVM's time grows with the cube of a chain of masks that it can see through.
_MAX_VISIBLE_MASK_CHANGES = 48
# LLVM's scheduler orders every two accesses, spills among them, unless an instruction with effects lies between.
_LARGEST_SCHEDULED_RUN = 2500


class WarpFunction:
    """Analyses a kernel, and adds its warp function to `module`. This class writes the control flow.

    Its public attributes are what `run` and the compiled code's description need. For a graph with probes, `untraced`
    is the function that was written with them hidden, whose choices this one repeats.
    """

    def __init__(
        self,
        module: Module,
        function: Function,
        options: Options,
        attempt: Attempt,
        untraced: "WarpFunction | None" = None,
    ) -> None:
        def ranges_of(body: Sequence[Node]) -> Ranges:
            ranges = FlatRanges(body, options.block)
            tighten_loops(body, ranges)
            return ranges

        self.name = PROBED_WARP_FUNCTION if untraced else WARP_FUNCTION
        self.probed: WarpFunction | None = None  # that the traced block runs in place of this one
        self.choices: Choices
        body = recognise_rotations(function.body, ranges_of)
        if untraced:
            body, self.choices = flatten_as_chosen(function, body, untraced.choices)
        else:
            body, self.choices = flatten(function, body, options, attempt)
        self.body = body
        self.memory_layout, (self.layout, self.level) = self.choices.memory_layout, self.choices.effort
        with probes_hidden(body) if untraced else nullcontext():
            self.waits = Waits(
                body, self.choices.spin_sites, self.layout.lanes, options, has_roles=bool(function.roles)
            )
        self.pipe_layout = PipeLayout(function.pipes)
        ranges = ranges_of(body)
        self.regions = Regions(body, ranges, self.waits.places)
        # Inlining would lose `dereferenceable`, without which no load from the frame leaves a loop.
        self.is_inlined = self.level > 0 and not (self.regions.has_barrier or self.waits.is_scheduled or untraced)
        self._shapes = Shapes(body, self.layout, varying_loads=self.waits.split_loads)
        self._code = Code(module, self.name, "", short_blocks=not self.level)
        self._warp = Warp(self._code, self.layout, omits_fast_paths=not self.level)
        if untraced:
            self._warp.traps, self._warp.host_calls = untraced.traps, untraced.host_calls
        self.traps: Numbering[Trap] = self._warp.traps
        self.host_calls: Numbering[HostCall] = self._warp.host_calls
        self._block = TableRef(self._code, BLOCK)
        self._frame = TableRef(self._code, FRAME)
        self.arguments = ArgumentLayout(function.params)
        arithmetic = Arithmetic(self._code, function.precision, ranges)
        narrowing = Narrowing(self._warp, body, ranges, arithmetic)
        inputs = Inputs(self._warp, self.arguments, self.memory_layout, arithmetic.float, function.tables)
        header_size = self.pipe_layout.task_size if self.waits.is_scheduled else FrameHeader.SIZE
        self._storage = Storage(
            self._warp, self._shapes, arithmetic, narrowing, inputs, self.regions.saved, header_size
        )
        self._vector_bytes = self.memory_layout.vector_bytes * self.layout.lanes
        self._vectors = self._storage.reserve(self._vector_bytes, outlasts_barriers=self.regions.has_barrier)
        self._operations = Operations(
            self._warp, self._shapes, ranges, arithmetic, narrowing, options, function.precision, self._vectors
        )
        self._needless = needless_checks(body, ranges) if self.level and options.bounds_check else set()
        # The sanitizer and the debugger see the loads that come before a fault.
        self._hoists_checks = self.level > 0 and not (options.sanitize or options.is_traced)
        sanitizes = options.sanitize and not options.is_traced
        self.probes = Probes(self._warp, body, is_scheduled=self.waits.is_scheduled) if sanitizes else None
        self.tracer: Tracer | None = None
        if options.is_traced:
            self.tracer = Tracer(self._warp, self._vectors, untraced.tracer if untraced else None)
        # A call back into Python takes far longer than any operation.
        self._calls_back = sanitizes or any(is_op(node, opcodes.PRINT) for node in walk(body))
        self.operations_in_a_block = self._cost(body) * self.layout.warps
        self._weight_of_code = effort.weight_of_code(self.layout, options.processor)
        self._size_before_fence = 0
        self._mask_changes = 0  # the blocks so far that some lanes may jump out of
        self._scopes = OpenScopes(self._warp)
        self._convergence = Convergence(self._warp, threads_may_end=function.threads_may_end)
        cut_loops = [node for node in walk(body) if isinstance(node, Loop) and node in self.regions.with_barrier]
        self._suspensions = Suspensions(
            self._warp, self._storage, self._scopes, self._convergence, self.waits, cut_loops
        )
        self.full_barriers = self._suspensions.full_barriers
        self._pipes = Pipes(self._warp, self._storage, self._suspensions, self.pipe_layout, self.probes)
        self._prefetcher = Prefetcher(self._warp, self._shapes, body)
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
        if self.name == PROBED_WARP_FUNCTION and not self.level:  # the rest of the module may be optimised
            inlining += " optnone"
        return f"internal i64 @{self.name}({params_text}) nounwind {inlining}{self.tuning}"

    def add_probed(self, probed: "WarpFunction") -> None:
        """Makes `run` choose, for each block, between this function and the one that has the probes."""
        self.probed = probed
        self.frame_size = max(self.frame_size, probed.frame_size)
        self.full_barriers |= probed.full_barriers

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
            self._suspensions.resume_labels[stack.MEASURING] = code.label("measure")
            code.place(self._suspensions.resume_labels[stack.MEASURING])
            code.do(f"ret {stack.pointer(code)}")
        code.place(dispatch)
        cases = " ".join(f"i64 {number}, label %{label}" for number, label in self._suspensions.resume_labels.items())
        code.do(f"switch {RESUME}, label %{start} [{cases}]")

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Writes a sequence of nodes, and returns whether control runs off its end."""
        for node in body:
            self._suspensions.before(node)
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
        if code.size > effort.MAX_SIZE_TO_OPTIMISE and self.name == WARP_FUNCTION:
            raise effort.TooLargeToOptimiseError
        if code.size - max(code.size_before_block, self._size_before_fence) > _LARGEST_SCHEDULED_RUN:
            code.do('call void asm sideeffect "", ""() nounwind willreturn memory(inaccessiblemem: readwrite)')
            self._size_before_fence = code.size

    def _emit_op(self, op: Op) -> None:
        if op.opcode is opcodes.BARRIER:
            self._suspensions.barrier(op)
        elif op.opcode is opcodes.ROLE_START:
            self._suspensions.start_role()
        elif op.opcode is opcodes.PROBE and self.tracer:
            self.tracer.probe(op, lambda: [self._storage.read(arg) for arg in op.args])
        elif op.opcode in ON_PIPES:
            self._convergence.check(op)
            self._pipes.emit(op)
        elif op in self._needless:
            if op.opcode is opcodes.BOUNDED:
                self._storage.define(op, self._storage.read(op.args[0]))
        elif op.opcode not in CONSTANT_FOR_A_THREAD:
            self._convergence.check(op)
            args = [self._storage.read(arg) for arg in op.args]
            if form := self._operations.emit(op, args):
                self._storage.define(op, form)
            self._suspensions.after(op, form)
            if op.opcode is opcodes.LOAD and self.level:
                self._prefetcher.after(op, args[-3], args[-1], self._scopes.loops)
            if self.probes:
                self.probes.after(op, args)
            if self.tracer:
                self.tracer.after(op, args, form)

    def _keeps_its_lanes(self, scope: Block | Loop) -> bool:
        """Whether no lane can jump out past the end of a block or a loop, or be left behind in another task."""
        return not self._shapes.escapes.get(scope) and scope not in self.waits.splitting

    def _emit_block(self, block: Block) -> None:
        code, warp = self._code, self._warp
        is_full = warp.is_full and self._keeps_its_lanes(block)
        self._scopes.labels[block] = code.label("end")
        self._storage.declare(block.results)
        if self._shapes.splits[block]:
            self._scopes.waiting[block] = code.variable(warp.mask_type, False)
        entering = warp.mask
        self._emit_body(block.body)
        code.place(self._scopes.labels[block])
        if waiting := self._scopes.waiting.pop(block, None):
            arrived = code.get(waiting)
            if block in self._shapes.escapes or (self.waits.splits_warps and block in self.regions.with_barrier):
                self._mask_changes += 1
                arrived = self._hide_if_chain_is_long(arrived)
                self._scopes.leave_if_empty(arrived)
            is_unchanged = self._keeps_its_lanes(block) and block not in self.regions.with_barrier
            warp.set_mask(entering if is_unchanged else arrived, is_full=is_full)
        warp.is_full = is_full
        self._storage.receive(block.results)

    def _emit_loop(self, loop: Loop) -> bool:
        self._scopes.labels[loop] = self._code.label("loop")
        self._storage.declare(loop.params)
        self._storage.send(loop.params, loop.inits)
        if self._hoists_checks and loop.back_edge:
            self._check_ahead(loop)
        self._scopes.loops.append(loop)
        self._suspensions.enter_loop(loop)
        self._code.continue_at(self._scopes.labels[loop])
        self._warp.is_full &= self._keeps_its_lanes(loop)
        self._storage.receive(loop.params)
        runs_off = self._emit_body(loop.body)
        self._scopes.loops.pop()
        self._suspensions.leave_barriers_behind()
        return runs_off

    def _check_ahead(self, loop: Loop) -> None:
        """Makes a loop's invariant index checks before it starts."""
        ahead, invariant = hoistable_checks(loop, self._needless)
        if ahead:
            self._storage.receive(loop.params)
            for op in ahead:
                self._emit_op(op)
            self._needless.update(invariant)

    def _emit_branch(self, branch: Branch) -> None:
        code, warp = self._code, self._warp
        if isinstance(branch.target, Loop):
            self._poll(branch.target)
            self._suspensions.repeat_loop(branch.target, branch)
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
        self._scopes.leave_if_empty(staying)

    def _take(self, branch: Branch) -> None:
        """Takes a branch in all of the active lanes."""
        if branch.target in self._scopes.waiting:
            self._wait(branch, self._warp.mask)
            self._scopes.go_to_waiting_lanes()
        else:
            self._storage.send(branch.bound, branch.args)
            with self._code.back_edge(unrolls=not (isinstance(branch.target, Loop) and branch.target.stays_rolled)):
                self._code.jump(self._scopes.labels[branch.target])

    def _wait(self, branch: Branch, lanes: Operand) -> None:
        """Makes `lanes` wait at the end of the split block that they have branched to."""
        assert isinstance(branch.target, Block)
        code, waiting = self._code, self._scopes.waiting[branch.target]
        self._storage.send(branch.bound, branch.args, only=lanes if self._shapes.blends(branch.target) else None)
        code.set(waiting, self._hide_if_chain_is_long(code.binary("or", code.get(waiting), lanes)))

    def _hide_if_chain_is_long(self, mask: Operand) -> Operand:
        return self._warp.opaque(mask) if self._mask_changes > _MAX_VISIBLE_MASK_CHANGES else mask

    def _emit_exit(self) -> None:
        code, warp = self._code, self._warp
        self._frame[FrameHeader.live_lanes] = code.binary(
            "xor", self._frame[FrameHeader.live_lanes], warp.bits(warp.mask)
        )
        self._suspensions.note_exit()
        self._scopes.go_to_waiting_lanes()

    def _cost(self, body: Sequence[Node]) -> int:
        """How much one pass through `body` takes off the countdown to the next poll."""
        return polling.INTERVAL + 1 if self._calls_back else self.regions.unpolled_work(body)

    def _poll(self, loop: Loop) -> None:
        code = self._code
        if self.regions.is_polled(loop):
            with polling.when_due(code, self._block, self._cost(loop.body)):
                if self.tracer:
                    self.tracer.note_poll()
                # A spin loop may be waiting for a later block, which has stopped.
                block = polling.last_block(code) if loop in self.waits.spins else self._block[BlockState.number]
                with self._warp.trap_if(polling.must_stop(code, block), Trap(Cause.STOPPED, loop.site)):
                    pass

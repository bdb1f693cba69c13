"""Expands roles, pipes and panels. Each slot of a pipe has two mbarriers, whose phases end when it is full and empty.

A warp arrives at an mbarrier through its first lane. The copy engine counts its bytes there, and on other cards each
thread's `cp.async`s arrive by themselves. The two blocks of a cluster arrive at each other's empty barriers too.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from warpforth import dtypes, limits
from warpforth.backends.nvptx.block_tiles import tensor_maps
from warpforth.backends.nvptx.block_tiles.control import for_each, unless, when
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.kernel import PAIR, TiledKernel
from warpforth.backends.nvptx.block_tiles.panel_copies import PanelCopy
from warpforth.backends.nvptx.block_tiles.panel_layout import PanelLayout
from warpforth.backends.nvptx.block_tiles.pipe_plans import PipePlans
from warpforth.backends.nvptx.block_tiles.role_plans import plan_roles
from warpforth.backends.nvptx.hidden_params import TrapSite
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, Access, BarrierKind, PanelFill, Register, RegisterKind
from warpforth.ir.block_tiles import BAND_ROWS, BlockRole, Panel, Pipe, PipeEnd
from warpforth.ir.nodes import Block, Branch, Const, Exit, Node, Op, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Pointer, Space
from warpforth.ir.windows import window_of

_THREAD, _BLOCK = Register(RegisterKind.TID, 0), Register(RegisterKind.BID, 0)
_COUNT = Access(dtypes.U32, Space.PRIVATE)
_NOTHING = Const(0)  # stands for the result of an operation that has none


def expand_pipes(body: Sequence[Node], kernel: TiledKernel) -> list[Node]:
    return _PipeExpander(body, kernel).expand(body)


class _PipeExpander(Rewriter):
    def __init__(self, body: Sequence[Node], kernel: TiledKernel) -> None:
        super().__init__()
        self._kernel = kernel
        self._shared = kernel.shared
        self._pipes = PipePlans(body, kernel)
        self._roles = plan_roles(body, kernel, self._pipes.is_mapped)
        self._role = kernel.function.roles[0]  # whose copy of the kernel is being expanded
        self._is_first_warp: Value = Const(True)  # of that role
        # Where each pipe's sender keeps its latest lap, and the slots that it has reserved in that.
        self._progress = {
            pipe: Array(f"{pipe} sent", dtypes.U32, (2,), Space.PRIVATE) for pipe in kernel.function.pipes
        }
        kernel.private += self._progress.values()
        kernel.has_clusters = bool(self._pipes.paired)

    def expand(self, body: Sequence[Node]) -> list[Node]:
        self.site = self._kernel.function.site
        if self._kernel.function.pipes:
            self._initialise()
        return self.rewrite(body)

    def rewrite_op(self, old: Op) -> Value:
        args = list(map(self.value, old.args))
        match old.opcode:
            case opcodes.ROLE_START:
                self._start(old.attribute_as(BlockRole))
            case opcodes.ROLE_END:
                for pipe in self._kernel.function.pipes:
                    if pipe.sender == self._role:
                        self._drain(pipe)
            case opcodes.PIPE_WAIT:
                self._wait(old.attribute_as(PipeEnd), *args)
            case opcodes.STAGE:
                return args[0]
            case opcodes.PIPE_ARRIVE:
                end = old.attribute_as(PipeEnd)
                (self._send if end.is_sending else self._release)(end.pipe, *args)
            case opcodes.PANEL_FILL:
                self._fill(old, args)
            case opcodes.PANEL_LOAD | opcodes.PANEL_STORE:
                return self._access(old, args)
            case opcodes.BARRIER:  # each role has its own instruction, so it cannot be the aligned kind
                instruction(self, "barrier.sync 0;")
            case opcodes.ASSERT | opcodes.ASSERT_WITH_TEXT:
                self._kernel.traps.check(self, old, args)
            case _:
                return super().rewrite_op(old)
        return _NOTHING

    def _read(self, register: Register) -> Value:
        return self.op(opcodes.REGISTER, attribute=register)

    def _elect(self) -> Value:
        """True in one lane of the warp. ptxas gives the code under it no loop over the lanes."""
        return instruction(self, "elect.sync _|$0, 0xffffffff;", output="b")

    def _initialise(self) -> None:
        kernel = self._kernel
        with when(self, self.op(opcodes.EQ, self._read(_THREAD), 0)):
            for pipe in kernel.function.pipes:
                counts = self._arrivals_to_fill(pipe), len(pipe.receiver.warps) * self._blocks(pipe)
                for slot in range(pipe.stages):
                    barriers = self._shared.full_barrier(self, pipe, slot), self._shared.empty_barrier(self, pipe, slot)
                    for barrier, count in zip(barriers, counts, strict=True):
                        instruction(self, f"mbarrier.init.shared.b64 [$0], {count};", "r", barrier)
            if kernel.has_clusters:
                instruction(self, "fence.mbarrier_init.release.cluster;")
            if kernel.has_warpgroups:
                self._fence_proxies()
        if kernel.has_clusters:
            instruction(self, "barrier.cluster.arrive;\nbarrier.cluster.wait;")
        else:
            self.op(opcodes.BARRIER, attribute=BarrierKind.FULL)

    def _blocks(self, pipe: Pipe) -> int:
        """How many blocks must release a slot."""
        return PAIR if pipe in self._pipes.paired else 1

    def _arrivals_to_fill(self, pipe: Pipe) -> int:
        if self._roles[pipe.sender].is_one_thread:
            return 1
        return len(pipe.sender.warps) + (len(pipe.sender.threads) if self._copies_arrive(pipe) else 0)

    def _copies_arrive(self, pipe: Pipe) -> bool:
        """Whether each thread's copies arrive when they land. Before `wgmma` reads them, it must wait and fence."""
        return pipe in self._pipes.copied_by_threads and not self._kernel.has_warpgroups

    def _fence_proxies(self) -> None:
        """Orders ordinary accesses to shared memory with those of `wgmma` and the copy engine."""
        instruction(self, "fence.proxy.async.shared::cta;")

    def _start(self, role: BlockRole) -> None:
        self._role, plan = role, self._roles[role]
        if plan.registers:
            way = "inc" if plan.registers > self._kernel.starting_registers else "dec"
            instruction(self, f"setmaxnreg.{way}.sync.aligned.u32 {plan.registers};")
        warp = self.op(opcodes.SHR, self._read(_THREAD), limits.WARP.bit_length() - 1)
        if (
            self._kernel.has_warpgroups and any(pipe.sender == role for pipe in self._pipes.mapped)
        ) or plan.is_one_thread:
            # The shuffle shows ptxas that the lanes agree.
            self._is_first_warp = self.op(
                opcodes.EQ, self.op(opcodes.SHFL, warp, 0, type=opcodes.INT), role.warps.start
            )
        if plan.is_one_thread:
            self._end_unless(self._is_first_warp)
            self._end_unless(self._elect())

    def _end_unless(self, goes_on: Value) -> None:
        self.body.append(block := Block())
        block.body += [Branch(block, [], goes_on, self.site), Exit(self.site)]

    @contextmanager
    def _in_one_thread(self) -> Iterator[None]:
        if self._roles[self._role].is_one_thread:
            yield
        else:
            with when(self, self._is_first_warp), when(self, self._elect()):
                yield

    def _progress_of(self, pipe: Pipe) -> tuple[Value, Value]:
        array = self._progress[pipe]
        lap = self.op(opcodes.ADDRESS, attribute=array, type=Pointer(Space.PRIVATE, frozenset({array})))
        return lap, self.op(opcodes.OFFSET, lap, array.dtype.size, type=lap.type)

    def _wait(self, end: PipeEnd, slot: Value, lap: Value) -> None:
        if end.is_sending:  # a new barrier takes the phase before its first to have ended
            barrier, phase = self._shared.empty_barrier(self, end.pipe, slot), self.op(opcodes.ADD, lap, 1)
            for address, count in zip(self._progress_of(end.pipe), (lap, self.op(opcodes.ADD, slot, 1)), strict=True):
                self.op(opcodes.STORE, count, address, attribute=_COUNT)
        else:
            barrier, phase = self._shared.full_barrier(self, end.pipe, slot), lap
        self._wait_for_phase(barrier, phase, slot, lap, TrapSite(self.site, end))

    def _wait_for_phase(self, barrier: Value, phase: Value, slot: Value, lap: Value, site: TrapSite) -> None:
        assert site.end
        stage = self.op(opcodes.ADD, self.op(opcodes.MUL, lap, site.end.pipe.stages), slot)
        self._kernel.traps.wait(self, barrier, self.op(opcodes.AND, phase, 1), stage, site)

    def _drain(self, pipe: Pipe) -> None:
        """Keeps the block, and so its shared memory, until each slot's last copies have landed.

        In a cluster it waits for the slot's release, since the other block also arrives at that barrier.
        """
        if pipe not in self._pipes.mapped and not self._copies_arrive(pipe):
            return
        latest, slots = (
            self.op(opcodes.LOAD, each, attribute=_COUNT, type=opcodes.INT) for each in self._progress_of(pipe)
        )
        find = self._shared.empty_barrier if pipe in self._pipes.paired else self._shared.full_barrier
        with for_each(self, range(pipe.stages)) as slot:
            lap = self.op(opcodes.ADD, latest, self.op(opcodes.FLAG, self.op(opcodes.GE, slot, slots)))
            site = TrapSite(self.site, PipeEnd(pipe, is_sending=True), is_draining=True)
            self._wait_for_phase(find(self, pipe, slot), lap, slot, lap, site)

    def _arrive_as_a_warp(self, barrier: Value, blocks: int = 1) -> None:
        self.op(opcodes.WARP_SYNC)
        lane = self._read(LANE)
        if blocks > 1:  # each of the first lanes arrives in the block of its number
            barrier = instruction(
                self,
                "mapa.shared::cluster.u32 $0, $1, $2;",
                "rr",
                barrier,
                self.op(opcodes.AND, lane, blocks - 1),
                output="r",
            )
        text = f"@$0 mbarrier.arrive.shared{'::cluster' if blocks > 1 else ''}.b64 _, [$1];"
        instruction(self, text, "br", self.op(opcodes.LT, lane, blocks), barrier)

    def _send(self, pipe: Pipe, slot: Value) -> None:
        barrier = self._shared.full_barrier(self, pipe, slot)
        if self._roles[self._role].is_one_thread:
            # The phase cannot end before this arrival, so bytes may land before they are expected.
            size = sum(map(_bytes_in, pipe.panels))
            instruction(self, f"mbarrier.arrive.expect_tx.shared.b64 _, [$0], {size};", "r", barrier)
            return
        if self._copies_arrive(pipe):
            instruction(self, "cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", "r", barrier)
        elif pipe in self._pipes.copied_by_threads:
            instruction(self, "cp.async.wait_all;")
        if self._kernel.has_warpgroups and pipe in self._pipes.written_by_threads:
            self._fence_proxies()
        self._arrive_as_a_warp(barrier)

    def _release(self, pipe: Pipe, slot: Value) -> None:
        if pipe in self._pipes.mapped and pipe in self._pipes.read_by_threads:
            self._fence_proxies()
        self._arrive_as_a_warp(self._shared.empty_barrier(self, pipe, slot), self._blocks(pipe))

    def _fill(self, old: Op, args: Sequence[Value]) -> None:
        panel, array, is_band = old.attribute_as(PanelFill)
        slot, window, layout = args[0], window_of(old).mapped(self.value), PanelLayout(panel)
        ranges, role = self._pipes.index_ranges(old), self._role
        registers = self._roles[role].registers or self._kernel.starting_registers
        down: Value = Const(0)  # from the panel's start, in bytes
        if is_band:
            slot, band = (self.op(each, slot, panel.bands) for each in (opcodes.UDIV, opcodes.UREM))
            down = self.op(opcodes.MUL, band, BAND_ROWS * layout.swizzle)
            layout = PanelLayout(panel._replace(rows=BAND_ROWS, is_paired=False), whole_rows=panel.rows)
        start = self._shared.panel(self, panel, slot)
        target = self.op(opcodes.OFFSET, start, down, type=start.type)
        copy = PanelCopy(self, layout, target, window, ranges, registers - self._kernel.sum_registers.get(role, 0))
        # The mask tells the range analysis that the number is not negative.
        thread = self.op(opcodes.SUB, self._read(_THREAD), role.threads.start)
        thread = self.op(opcodes.AND, thread, 2 ** (len(role.threads) - 1).bit_length() - 1)
        is_aligned: Value = Const(False)
        if self._kernel.has_aligned_rows(array):
            is_aligned = tensor_maps.starts_on_a_chunk(self, window, ranges[-1])
            with when(self, is_aligned):
                if self._kernel.has_map(array):
                    self._ask_the_engine(copy, self._pipes.pipe_of(panel), slot)
                else:
                    copy.by_chunks(thread, len(role.threads))
        with unless(self, is_aligned):
            copy.unaligned(thread, len(role.threads))

    def _ask_the_engine(self, copy: PanelCopy, pipe: Pipe, slot: Value) -> None:
        panel = copy.layout.panel
        with self._in_one_thread():
            barrier = self._shared.full_barrier(self, pipe, slot)
            if not self._roles[self._role].is_one_thread:
                instruction(self, f"mbarrier.expect_tx.shared.b64 [$0], {_bytes_in(panel)};", "r", barrier)
            if copy.window.array in self._kernel.function.written:
                instruction(self, "fence.proxy.async.global;")
            is_shared = panel.is_paired and pipe in self._pipes.paired
            copy.by_the_engine(barrier, self.op(opcodes.AND, self._read(_BLOCK), 1) if is_shared else None)

    def _access(self, old: Op, args: Sequence[Value]) -> Value:
        *stored, row, column, slot = args
        panel = old.attribute_as(Panel)
        start = self._shared.panel(self, panel, slot)
        address = self.op(opcodes.OFFSET, start, PanelLayout(panel).offset(self, row, column), type=start.type)
        opcode = opcodes.STORE if stored else opcodes.LOAD
        return self.op(opcode, *stored, address, attribute=Access(panel.element, Space.SHARED), type=old.type)


def _bytes_in(panel: Panel) -> int:
    return panel.rows * panel.columns * panel.dtype.size

"""The pass that replaces each sum with its registers, and each operation on sums with those of one thread."""

from collections import Counter
from collections.abc import Iterator, Sequence

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.backends.nvptx.block_tiles.sums import (
    each,
    fma,
    mma,
    ordering,
    reductions,
    registers,
    rounding,
    turns,
    wgmma,
)
from warpforth.backends.nvptx.block_tiles.sums.layouts import choose_layouts
from warpforth.backends.nvptx.block_tiles.sums.liveness import Liveness
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers, sum_type
from warpforth.backends.nvptx.block_tiles.sums.staged_stores import StagedStores
from warpforth.backends.nvptx.block_tiles.sums.stores import DirectStore
from warpforth.backends.nvptx.block_tiles.sums.waits import Waits
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole, PanelView, Product, WideSum
from warpforth.ir.nodes import Block, Const, Loop, Node, Op, Value, is_op, operands, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Basic
from warpforth.ir.windows import window_of

_ARITHMETIC = (opcodes.END_EACH, opcodes.ROW_MAX, opcodes.ROW_SUM)
_MOST_PEELED_NODES = 256


def expand_sums(body: Sequence[Node], kernel: TiledKernel) -> list[Node]:
    """Also puts before each release the wait for the products that read its stage."""
    liveness = Liveness(body)
    kernel.sum_registers.update(liveness.most_registers())
    if not any(isinstance(node, Op) and isinstance(node.type, WideSum) for node in walk(body)):
        return list(body)
    return _Expander(body, kernel, liveness).rewrite(body)


class _Expander(Rewriter):
    _role: BlockRole  # that is being copied
    _lane: Lane  # in that role
    _copier: each.RegionCopier  # of the region that is being copied

    def __init__(self, body: Sequence[Node], kernel: TiledKernel, liveness: Liveness) -> None:
        super().__init__(kernel.function.precision)
        self._kernel, self._liveness = kernel, liveness
        self._registers: dict[Value, Registers] = {}  # of each sum in the old graph
        by_role = choose_layouts(body, self._is_asynchronous)
        self._layouts = {op: layout for layouts in by_role.values() for op, layout in layouts.items()}
        self._sharing_rows = {role for role in by_role if any(each.abreast > 1 for each in by_role[role].values())}
        self._regions = each.regions_in(body, self._layouts)
        self._waits = Waits(body, self._is_asynchronous)
        runs = list(turns.runs_in(body, self._is_asynchronous, self._waits.before))
        self._first_in_run, self._last_in_run = {run[0] for run in runs}, {run[-1] for run in runs}
        self._turns: turns.Turns | None = None
        self._staged = StagedStores(self, body, kernel, self._layouts)

    def _is_asynchronous(self, product: Op) -> bool:
        return self._kernel.has_warpgroups and wgmma.can_multiply(product.attribute_as(Product))

    def _lane_in(self, op: Op) -> Lane:
        return self._lane._replace(layout=self._layouts[op])

    def declare(self, old: Value) -> list[Value]:
        if not isinstance(old.type, WideSum):
            return super().declare(old)
        self._registers[old] = [Value(Basic.FLOAT) for _ in range(registers.count(old.type))]
        return self._registers[old]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return self._registers[arg] if isinstance(arg.type, WideSum) else super().supply(bound, arg)

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        if isinstance(old.type, WideSum):
            self._registers[old] = [next(supplied) for _ in range(registers.count(old.type))]
        else:
            super().forward(old, supplied)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """Leaves each region to its `END_EACH`, and puts the waits before their nodes."""
        computed: list[Value] = []  # the sums since the last product or wait
        for node, _ in each.outside_regions(body):
            if wait := self._waits.before.get(node):
                assert not isinstance(node, Block)
                self.site = node.site
                if overlapped := [sum for sum in computed if self._liveness.is_needed_after(sum, node)]:
                    wgmma.finish_first(self, self._variables_of(overlapped))
                wgmma.wait(self, wait.running, self._variables_of(wait.freed))
            yield node
            if wait or (isinstance(node, Op) and node.opcode in opcodes.PRODUCTS):
                computed = []
            elif isinstance(node, Op) and node.opcode in _ARITHMETIC:
                computed.append(node)
            elif isinstance(node, Block):
                sums = (sum for sum in node.results if isinstance(sum.type, WideSum))
                computed += (sum for sum in sums if sum not in self._waits.pending)

    def _variables_of(self, sums: Sequence[Value]) -> Registers:
        return [register for sum in sums for register in self._registers[sum] if not isinstance(register, Const)]

    def copy_loop(self, old: Loop) -> None:
        """Peels the first iteration of a loop that adds products to zeros, so that nothing need write those."""
        if not (old.back_edge and self._starts_from_zeros(old)):
            return super().copy_loop(old)
        for param, init in zip(old.params, old.inits, strict=True):
            self.forward(param, iter(self.supply(param, init)))
        if self.copy(old.body[:-1]):
            self.site = old.site
            self.copy_loop_from(old, [self.supply(*pair) for pair in zip(old.params, old.back_edge.args, strict=True)])
        return None

    def _starts_from_zeros(self, loop: Loop) -> bool:
        pairs = zip(loop.params, loop.inits, strict=True)
        zeros = [param for param, init in pairs if init in self._registers and _are_zeros(self._registers[init])]
        inside = list(walk(loop.body)) if zeros else []
        if len(inside) > _MOST_PEELED_NODES or loop.unrolls or loop.back_edge in self._waits.before:
            return False
        if any(isinstance(node, Loop) or is_op(node, opcodes.EACH) for node in inside):
            return False
        uses = Counter(value for node in inside for value in operands(node))
        additions = (op for op in inside if isinstance(op, Op) and op.opcode is opcodes.MULTIPLY_ADD)
        return any(op.args[0] in zeros and uses[op.args[0]] == 1 and self._is_asynchronous(op) for op in additions)

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode in opcodes.OF_AN_ELEMENT:
            return self._copier.of_element(old)
        if isinstance(old.type, WideSum):
            self._registers[old] = self._registers_of(old, old.type)
        elif old.opcode is opcodes.SUM_STORE:
            self._store(old)
        elif old.opcode is opcodes.ROLE_START:
            super().rewrite_op(old)
            self._start_role(old.attribute_as(BlockRole))
        else:
            if old.opcode is opcodes.ROLE_END:
                self._end_role(old.attribute_as(BlockRole))
            return super().rewrite_op(old)
        return Const(0)  # which nothing uses

    def _start_role(self, role: BlockRole) -> None:
        self._role, self._turns = role, None
        if self._kernel.sum_registers[role]:
            self._lane = Lane.of(self, role)
            if role.takes_turns and role.groups > 1 and self._first_in_run:
                self._turns = turns.Turns(self, self._lane, role)

    def _end_role(self, role: BlockRole) -> None:
        self._staged.finish(role)
        if self._turns and not self._kernel.function.threads_may_end:  # since lanes may end apart, and cannot meet
            self._turns.finish()

    def _registers_of(self, old: Op, type: WideSum) -> Registers:
        match old.opcode:
            case opcodes.SUM_FILL:
                return [registers.holding(self, self.value(old.args[0]))] * registers.count(type)
            case opcodes.SUM_ROUND:
                return rounding.rounded(self, self._lane, self._registers[old.args[0]], type.dtype)
            case opcodes.MULTIPLY | opcodes.MULTIPLY_ADD:
                return self._multiply(old, type)
            case opcodes.SETTLE:
                return self._settled(old.args[0])
            case opcodes.ROW_MAX | opcodes.ROW_SUM:
                return reductions.reduce_rows(self, old, self._registers[old.args[0]])
            case opcodes.END_EACH:
                if ordering.accesses_memory(self._regions[old].nodes):
                    self._order_accesses()
                self._copier = each.RegionCopier(self, self._lane_in(old), self._regions[old], self._registers)
                return self._copier.copy()
        raise AssertionError(f"{old.opcode.name} makes no sum")

    def _settled(self, sum: Value) -> Registers:
        return wgmma.settled(self, self._registers[sum]) if sum in self._waits.pending else self._registers[sum]

    def _multiply(self, old: Op, type: WideSum) -> Registers:
        product, (*sums, old_left, old_right) = old.attribute_as(Product), old.args
        left = self._panel(product.left, old_left) if isinstance(product.left, PanelView) else self._registers[old_left]
        factors = self._lane_in(old), product, left, self._panel(product.right, old_right)
        if not self._is_asynchronous(old):
            added: Registers = self._settled(sums[0]) if sums else [Const(0.0)] * registers.count(type)
            if product.right.panel.dtype == dtypes.F32:
                return fma.multiply(self, *factors, added)
            return mma.multiply(self, *factors, added, self._kernel.target.ptx_architecture or 0)
        if self._turns and old in self._first_in_run:
            self._turns.take()
        added = self._registers[sums[0]] if sums and not _are_zeros(self._registers[sums[0]]) else []
        is_pending = bool(added) and sums[0] in self._waits.pending
        pending = wgmma.start(self, *factors, added, is_pending=is_pending, registers=self._kernel.starting_registers)
        if self._turns and old in self._last_in_run:
            self._turns.pass_on()
        return pending

    def _panel(self, view: PanelView, stage: Value) -> Value:
        return self._kernel.shared.panel(self, view.panel, self.value(stage))

    def _order_accesses(self) -> None:
        role, roles = self._role, self._kernel.function.roles
        ordering.order_accesses(self, role, roles, warps_share_rows=role in self._sharing_rows)

    def _store(self, old: Op) -> None:
        self._order_accesses()
        sum, window = old.args[0], window_of(old).mapped(self.value)
        direct = DirectStore(self, self._lane_in(old), sum_type(sum), self._registers[sum], window)
        if old in self._staged:
            self._staged.store(old, self._lane_in(old), self._registers[sum], window, direct.singly)
        else:
            direct.store()


def _are_zeros(sum: Registers) -> bool:
    return all(isinstance(register, Const) and register.value == 0 for register in sum)

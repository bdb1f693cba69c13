"""Checks that the sums which are live at once in a role fit in the registers that sm_90 can give its threads."""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.frontend.block_kinds import sum_in
from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.frontend.checks.protocol.findings import Note, ProtocolError
from warpforth.ir import block_tiles, opcodes
from warpforth.ir.block_tiles import ROWS_OF_A_WARPGROUP, WARPGROUP, BlockRole, PanelView, WideSum
from warpforth.ir.nodes import Block, Branch, Call, Loop, Node, Op, Value, is_op
from warpforth.text import quoted

_ROOM = 16  # the registers that are left for all else
_REGISTER_BYTES = 4
_OF_A_COLUMN = 2  # a thread has a part of two rows
_MOST_NOTES = 6
Live = dict[Value, int]  # the sums that later code reads, each with the registers that those uses need


def check_registers(expansions: dict[BlockRole, Expansion]) -> None:
    """Raises `ProtocolError`."""
    peaks = {role: _Liveness(expansion) for role, expansion in expansions.items()}
    groups = sum(role.groups for role in peaks)
    for role, peak in peaks.items():
        # The other roles keep only what their own sums need.
        others = sum(other.groups * peaks[other].least for other in peaks if other != role)
        share = (block_tiles.starting_registers(peaks) * groups - others) // role.groups
        most = min(share - share % block_tiles.REGISTER_STEP, block_tiles.MOST_REGISTERS)
        if peak.at and peak.registers > most - _ROOM:
            needed = f"{peak.registers} registers in each thread of {quoted(role.name)}"
            complaint = f"brings the sums to {needed}, and there is room for {max(most - _ROOM, 0)}"
            largest = sorted(peak.live.items(), key=lambda each: (-each[1], each[0].serial))[:_MOST_NOTES]
            origins = ((expansions[role].origins(value), size) for value, size in largest)
            notes = [
                Note(each[-1].site, f"this sum takes {size}") for each, size in origins if each and size > _OF_A_COLUMN
            ]
            note = f"a thread can have {most} here: use narrower sums, fewer of them at once, or fewer warpgroups"
            raise ProtocolError("limit-exceeded", peak.at.site, complaint, *notes, help=note)


def _registers_of(sum: WideSum, dtype: dtypes.DType) -> int:
    return max(ROWS_OF_A_WARPGROUP * sum.columns * dtype.size // (WARPGROUP * _REGISTER_BYTES), _OF_A_COLUMN)


class _Liveness:
    """Finds the operation after which the sums take the most registers. It never counts more than are needed."""

    def __init__(self, expansion: Expansion) -> None:
        self._kinds = expansion.kinds
        self._cost = expansion.graph.cost
        self._at_targets: dict[Block | Loop, Live] = {}
        self.registers, self.live = 0, Live()
        self.at: Op | None = None
        self._before(expansion.graph.body, {})

    @property
    def least(self) -> int:
        """The fewest registers that a thread of the role can do with."""
        return max(self.registers + _ROOM, block_tiles.FEWEST_REGISTERS)

    def _before(self, body: Sequence[Node], live: Live) -> Live:
        """What is live before a body, given what is live after it."""
        for node in reversed(body):
            self._cost.spend(1)
            if isinstance(node, Op):
                self._visit(node, live)
            elif isinstance(node, Block):
                self._at_targets[node] = live
                live = self._before(node.body, {})
            elif isinstance(node, Loop):
                self._at_targets.setdefault(node, {})
                while (start := self._before(node.body, {})) != self._at_targets[node]:
                    self._at_targets[node] = start
                live = _passed(start, node.params, node.inits, {})
            elif isinstance(node, Branch):
                live = _passed(self._at_targets[node.target], node.bound, node.args, live)
            elif isinstance(node, Call):
                live = {value: size for value, size in live.items() if value not in node.results}
        return live

    def _visit(self, op: Op, live: Live) -> None:
        if op in live:
            # A sum that holds one number need not be in registers until something changes it.
            held = {value: size for value, size in live.items() if not is_op(value, opcodes.SUM_FILL)}
            if (total := sum(held.values())) >= self.registers and op in held:
                self.registers, self.live, self.at = total, held, op
            del live[op]
        if op.opcode is opcodes.END_EACH or not (op.opcode in opcodes.ROLE_WIDE or op.opcode is opcodes.ELEMENT):
            return
        is_a_product = op.opcode in opcodes.PRODUCTS
        for position, arg in enumerate(op.args, -len(op.args)):
            if operand := sum_in(next(iter(self._kinds.of(arg)))):
                right = next(iter(self._kinds.of(op.args[-1])))
                is_rounded = is_a_product and position == -2 and isinstance(right, PanelView)
                dtype = right.panel.element if is_rounded and isinstance(right, PanelView) else operand.dtype
                live[arg] = max(live.get(arg, 0), _registers_of(operand, dtype))


def _passed(at_target: Live, bound: Sequence[Value], args: Sequence[Value], otherwise: Live) -> Live:
    """What is live before a jump, given what is live at its target and where it falls through."""
    live, sources = otherwise.copy(), dict(zip(bound, args, strict=True))
    for value, size in at_target.items():
        source = sources.get(value, value)
        live[source] = max(live.get(source, 0), size)
    return live

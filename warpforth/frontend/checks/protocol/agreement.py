"""Checks that all of a role's threads reach each of its words, and with the same operands."""

from collections.abc import Iterator
from itertools import repeat

from warpforth import limits
from warpforth.frontend.checks.divergence import Divergence
from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.frontend.checks.protocol.findings import Finding, Note
from warpforth.frontend.summary import OWN_INDEX, WITHIN_LANES
from warpforth.ir import attributes, opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Branch, Const, Exit, Number, Op, Value
from warpforth.text import quoted

_BETWEEN_LANES = OWN_INDEX & WITHIN_LANES[limits.WARP]
_HELP = "all the threads of a role run it together, with the same operands"


def first_disagreement(expansion: Expansion, role: BlockRole) -> Finding | None:
    """It is an error if the threads are certain to differ, and a warning if a warp's lanes may."""
    findings = list(_RoleDivergence(expansion, role).findings())
    return min(findings, key=lambda each: each.code != "wrong-role", default=None)


class _RoleDivergence(Divergence):
    """Computes, for each of the role's threads, the values that depend on nothing but its index."""

    def __init__(self, expansion: Expansion, role: BlockRole) -> None:
        self._role = role
        self._by_thread: dict[Value, list[Number]] = {}
        self._differing: set[Value] = set()  # for certain
        self._skipped_by: dict[Op, list[Branch]] = {}
        self._exits: list[Branch] = []  # by which only some threads go on
        super().__init__(expansion.graph, expansion.forms, None)

    def _check(self, *, barriers: bool) -> None:
        """Each word's own check has reported its barriers and warp words."""

    def _visit_op(self, op: Op) -> None:
        super()._visit_op(op)
        if op.opcode in opcodes.ROLE_WIDE:
            self._skipped_by[op], self.varies[op] = [*self._taken, *self._exits], 0

    def _visit_jump(self, jump: Branch | Exit) -> None:
        super()._visit_jump(jump)
        if isinstance(jump, Exit):
            self._exits += self._taken

    def refine(self, op: Op, sources: int) -> int:
        if numbers := self._by_thread.get(op) or self._evaluate(op):
            self._by_thread[op] = numbers
            if len(set(numbers)) == 1:
                return 0
            self._differing.add(op)
        elif op.opcode in (opcodes.ADD, opcodes.SUB) and not all(self.varies[arg] for arg in op.args):
            self._differing.update([op] * (not self._differing.isdisjoint(op.args)))
        return super().refine(op, sources)

    def _evaluate(self, op: Op) -> list[Number] | None:
        threads = self._role.threads
        if op.opcode is opcodes.REGISTER:
            return {
                Register(RegisterKind.TID, 0): [*threads],
                attributes.LANE: [each % limits.WARP for each in threads],
                attributes.WARP_ID: [each // limits.WARP for each in threads],
            }.get(op.attribute_as(Register), [0])
        if op.opcode.fold is None or not all(isinstance(arg, Const) or arg in self._by_thread for arg in op.args):
            return None
        if any(operand is not opcodes.INT and operand is not opcodes.BOOL for operand in op.opcode.operands):
            return None
        columns = [repeat(arg.value) if isinstance(arg, Const) else self._by_thread[arg] for arg in op.args]
        numbers = list(map(op.opcode.fold, *columns))
        return None if None in numbers else numbers

    def _code_for(self, value: Value | None) -> str | None:
        if value in self._differing:
            return "wrong-role"
        return "divergent-barrier" if value and self.varies[value] & _BETWEEN_LANES else None

    def findings(self) -> Iterator[Finding]:
        role = quoted(self._role.name)
        for op, branches in self._skipped_by.items():
            for branch in branches:
                if code := self._code_for(branch.condition):
                    complaint = f"{'is' if code == 'wrong-role' else 'may be'} reached by only some threads of {role}"
                    yield Finding(code, op.site, complaint, [Note(branch.site, "they part here")], _HELP)
            for arg in () if op.opcode is opcodes.END_EACH else op.args:
                if code := self._code_for(arg):
                    verb = "differs" if code == "wrong-role" else "may differ"
                    notes = [Note(arg.site, f"this {verb}")] if isinstance(arg, Op) else []
                    yield Finding(
                        code, op.site, f"has an operand that {verb} between the threads of {role}", notes, _HELP
                    )

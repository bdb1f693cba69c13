"""What depends on the thread, and the `divergent-barrier` warning."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.frontend.checks.linear import BlockStart, Linear, LinearForms
from warpforth.frontend.checks.spreads import THRESHOLDS, Spreads
from warpforth.frontend.summary import LANE, THREAD, WITHIN_BLOCK, WITHIN_WARP, input_bits
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.walk.events import Trace
from warpforth.ir import attributes, opcodes
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Branch, Call, Exit, Node, Op, Value, integer_of, operands
from warpforth.limits import WARP, Dim3
from warpforth.text import quoted


class _Group(NamedTuple):
    """Threads that must reach something together."""

    name: str
    member: str
    what: str
    own_bit: int
    bits: int


_BLOCK = _Group("block", "thread", "barrier", THREAD, WITHIN_BLOCK)
_WARP = _Group("warp", "lane", "warp word", LANE, WITHIN_WARP)


class Divergence(Uniformity):
    """Where it cannot tell whether a warp's lanes agree, it takes them to: the CPU still checks."""

    def __init__(self, trace: Trace, forms: LinearForms, block: Dim3 | None) -> None:
        super().__init__()
        self._forms = forms
        self._cells = trace.cells
        self._blamed: set[Branch | Op | Call] = set()
        self.problems: list[Problem] = []
        for depth, value in enumerate(reversed(trace.inputs)):
            self.varies[value] = input_bits(depth)
        self._spreads = block and Spreads(forms, block, self._of_term)
        self.analyse(trace.body)
        self._spreads = None  # it refers to this, and a cycle would wait for the collector
        self.barrier, self.warp_word = self._check(_BLOCK), self._check(_WARP)  # as in a summary

    def _visit(self, body: Sequence[Node]) -> None:
        if body:  # code that was abandoned has none
            self._cells.spend(len(body))
        super()._visit(body)

    def _visit_jump(self, jump: Branch | Exit) -> None:
        self._cells.spend(len(operands(jump)) + len(self._taken))
        super()._visit_jump(jump)

    def of_register(self, register: Register) -> int:
        if register in (attributes.LANE, Register(RegisterKind.TID, 0)):
            return THREAD | LANE
        return THREAD if register.kind in (RegisterKind.TID, RegisterKind.WARP) else 0

    def of_effect(self, op: Op) -> int:
        self._cells.spend(len(self._taken))
        return THREAD | LANE if op.opcode in (*opcodes.ATOMICS, opcodes.TILE_LOAD) else 0

    def _of_term(self, term: Hashable) -> int:
        return (
            self.of_register(term)
            if isinstance(term, Register)
            else self.varies[term]
            if isinstance(term, Value)
            else 0
        )

    def refine(self, op: Op, sources: int) -> int:
        if op.opcode is opcodes.CAST_LIKE:  # it takes only the kind of its second input
            return self.varies[op.args[0]]
        if self._spreads and sources & THREAD and self._spreads.evens_out(op):
            return 0
        if op.opcode in (opcodes.SUB, opcodes.CROSSES_LIMIT) and sources & THREAD:
            # `GLOBAL-ID TID-X -` is the same for the whole block, and so is the trip count of `TID-X 4 + TID-X DO`.
            sources = self.varies[op.args[2]] if op.opcode is opcodes.CROSSES_LIMIT else 0
            for term in self._difference(op).terms:
                sources |= self._of_term(term)
        return sources & WITHIN_BLOCK if sources & WITHIN_WARP and self._evens_out_a_warp(op) else sources

    def _difference(self, op: Op) -> Linear:
        return self._forms.of(op.args[0]).plus(self._forms.of(op.args[1]), -1)

    def _evens_out_a_warp(self, op: Op) -> bool:
        opcode = op.opcode
        if opcode is opcodes.BALLOT or opcode is opcodes.SHFL_XOR:  # the second is how reductions are written
            return True
        if opcode is opcodes.SHFL:
            return not self.varies[op.args[1]] & WITHIN_WARP
        if opcode is opcodes.SUB:
            terms = self._forms.of(op).terms
            varying = {term: factor for term, factor in terms.items() if self._of_term(term) & WITHIN_WARP}
            return len(varying) == 2 and attributes.LANE in varying and not sum(varying.values())
        if opcode in THRESHOLDS:
            return self._changes_between_warps(op)
        number = integer_of(op.args[1]) if len(op.args) == 2 else None
        if opcode in (opcodes.SHR, opcodes.ASHR):
            return number is not None and number >= WARP.bit_length() - 1
        return opcode in (opcodes.DIV, opcodes.AND) and number is not None and number % WARP == 0

    def _changes_between_warps(self, test: Op) -> bool:
        """As `TID-X 32 <` does."""
        difference = self._difference(test)
        uneven = [(term, n) for term, n in difference.terms.items() if n % WARP and not isinstance(term, BlockStart)]
        if len(uneven) != 1 or abs(uneven[0][1]) != 1:
            return False
        if any(self._of_term(term) & WITHIN_WARP for term in difference.terms if term != uneven[0][0]):
            return False
        threshold = THRESHOLDS[test.opcode]
        return (difference.constant - threshold + (uneven[0][1] < 0)) % WARP == 0

    def visit_call(self, call: Call) -> None:
        self._cells.spend(call.callee.summary.size + len(self._taken))
        for result, output in zip(call.results, call.callee.summary.outputs, strict=True):
            self.varies[result] = self._seen_by_caller(output.varies, call.args)

    def _seen_by_caller(self, sources: int, args: Sequence[Value]) -> int:
        seen = sources & (THREAD | LANE)
        while sources > THREAD | LANE:
            position = sources.bit_length() - 1
            sources ^= 1 << position
            if (depth := position // 2 - 1) < len(args):
                seen |= self.varies[args[-1 - depth]] & (WITHIN_WARP if position % 2 else WITHIN_BLOCK)
        return seen

    def _check(self, group: _Group) -> int | None:
        """Returns the inputs that decide who reaches what the group must reach together, if there is any."""
        deciding: int | None = None
        for node, bypasses in self.bypasses.items():
            inside: int | None = (
                0 if isinstance(node, Op) and (node.opcode is opcodes.BARRIER) == (group is _BLOCK) else None
            )
            if isinstance(node, Call):
                inside = node.callee.summary.barrier if group is _BLOCK else node.callee.summary.warp_word
                inside = inside and self._seen_by_caller(inside, node.args)
            if inside is None:
                continue
            deciding = deciding or 0
            culprits = [branch for branch, sources in bypasses.items() if sources & group.own_bit]
            if culprits or inside & group.own_bit:
                self._report(group, node, culprits)
            else:
                for sources in (inside, *bypasses.values()):
                    deciding |= sources & group.bits
        return deciding

    def _report(self, group: _Group, node: Op | Call, culprits: list[Branch]) -> None:
        if not self._blamed.isdisjoint([node, *culprits]):
            return
        self._blamed.update([node, *culprits])
        name, members = quoted(node.site.text), f"{group.member}s"
        subject = f"the {group.what} in {name}" if isinstance(node, Call) else f"this {name}"
        related = [Label(culprit.site, f"{members} of one {group.name} can part here") for culprit in culprits[:1]]
        message = f"an input that depends on the {group.member} decides who reaches {subject}"
        if culprits:
            message = f"only some of the {group.name}'s {members} may reach {subject}"
        note = f"every {group.member} of the {group.name} must reach it: move it out"
        note += "" if isinstance(node, Call) else ", or end the other threads by a top-level `EXIT`"
        self.problems.append(Problem("divergent-barrier", node.site, message, "", related, note))

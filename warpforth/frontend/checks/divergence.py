"""Finds the values and the branches that depend on the thread, for the `divergent-barrier` warning."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.frontend.checks.block_ranges import THRESHOLDS, BlockRanges
from warpforth.frontend.checks.linear_forms import BlockStart, LinearForm, LinearForms
from warpforth.frontend.summary import LANE, THREAD, WITHIN_BLOCK, WITHIN_WARP, input_bits
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import attributes, opcodes
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Branch, Call, Exit, Node, Op, Value, integer_of, operands
from warpforth.limits import WARP, Dim3
from warpforth.text import quoted


class _Group(NamedTuple):
    """A block or a warp: threads that must all reach a barrier or a warp word together."""

    name: str
    member: str
    what: str
    own_bit: int  # the source that means varying with the thread's index within this group
    bits: int  # all the sources that mean varying within this group


_BLOCK = _Group(name="block", member="thread", what="barrier", own_bit=THREAD, bits=WITHIN_BLOCK)
_WARP = _Group(name="warp", member="lane", what="warp word", own_bit=LANE, bits=WITHIN_WARP)


class Divergence(Uniformity):
    """Computes each value's sources of variation, and reports barriers that only some threads may reach.

    The sources are the masks that `summary` describes. If the analysis cannot tell whether a warp's lanes agree, it
    assumes that they do: the CPU still checks at run time.
    """

    def __init__(self, graph: UnitGraph, forms: LinearForms, block: Dim3 | None) -> None:
        super().__init__()
        self._forms = forms
        self._cost = graph.cost
        self._reported: set[Branch | Op | Call] = set()
        self.problems: list[Problem] = []
        for depth, value in enumerate(reversed(graph.inputs)):
            self.varies[value] = input_bits(depth)
        self._block_ranges = block and BlockRanges(forms, block, self._of_term)
        self.analyse(graph.body)
        self._block_ranges = None  # breaks a reference cycle, which only the garbage collector could free
        self.barrier, self.warp_word = self._check(_BLOCK), self._check(_WARP)  # as in a summary

    def _visit(self, body: Sequence[Node]) -> None:
        if body:  # an abandoned graph is empty, and must not raise again
            self._cost.spend(len(body))
        super()._visit(body)

    def _visit_jump(self, jump: Branch | Exit) -> None:
        self._cost.spend(len(operands(jump)) + len(self._taken))
        super()._visit_jump(jump)

    def of_register(self, register: Register) -> int:
        if register in (attributes.LANE, Register(RegisterKind.TID, 0)):
            return THREAD | LANE
        return THREAD if register.kind in (RegisterKind.TID, RegisterKind.WARP) else 0

    def of_effect(self, op: Op) -> int:
        self._cost.spend(len(self._taken))
        return THREAD | LANE if op.opcode in (*opcodes.ATOMICS, opcodes.TILE_LOAD) else 0

    def _of_term(self, term: Hashable) -> int:
        """Returns the sources of variation of one term of a linear form."""
        if isinstance(term, Register):
            return self.of_register(term)
        return self.varies[term] if isinstance(term, Value) else 0

    def refine(self, op: Op, sources: int) -> int:
        """Removes from an operation's sources of variation those that provably cancel out."""
        if op.opcode is opcodes.CAST_LIKE:  # it takes only the kind of its second input
            return self.varies[op.args[0]]
        if self._block_ranges and sources & THREAD and self._block_ranges.is_uniform(op):
            return 0
        if op.opcode in (opcodes.SUB, opcodes.CROSSES_LIMIT) and sources & THREAD:
            # `GLOBAL-ID TID-X -` is the same for the whole block, and so is the trip count of `TID-X 4 + TID-X DO`.
            sources = self.varies[op.args[2]] if op.opcode is opcodes.CROSSES_LIMIT else 0
            for term in self._difference(op).terms:
                sources |= self._of_term(term)
        return sources & WITHIN_BLOCK if sources & WITHIN_WARP and self._is_uniform_in_a_warp(op) else sources

    def _difference(self, op: Op) -> LinearForm:
        return self._forms.of(op.args[0]).plus(self._forms.of(op.args[1]), -1)

    def _is_uniform_in_a_warp(self, op: Op) -> bool:
        """Whether an operation gives all of a warp's lanes one result, though its operands vary."""
        opcode = op.opcode
        if opcode is opcodes.BALLOT or opcode is opcodes.SHFL_XOR:  # reductions are written with `SHFL-XOR`
            return True
        if opcode is opcodes.SHFL:
            return not self.varies[op.args[1]] & WITHIN_WARP
        if opcode is opcodes.SUB:
            terms = self._forms.of(op).terms
            varying = {term: factor for term, factor in terms.items() if self._of_term(term) & WITHIN_WARP}
            return len(varying) == 2 and attributes.LANE in varying and not sum(varying.values())
        if opcode in THRESHOLDS:
            return self._changes_only_between_warps(op)
        number = integer_of(op.args[1]) if len(op.args) == 2 else None
        if opcode in (opcodes.SHR, opcodes.ASHR):
            return number is not None and number >= WARP.bit_length() - 1
        return opcode in (opcodes.DIV, opcodes.AND) and number is not None and number % WARP == 0

    def _changes_only_between_warps(self, test: Op) -> bool:
        """Whether a comparison's outcome changes only at a multiple of 32 threads, as that of `TID-X 32 <` does."""
        difference = self._difference(test)
        uneven = [(term, n) for term, n in difference.terms.items() if n % WARP and not isinstance(term, BlockStart)]
        if len(uneven) != 1 or abs(uneven[0][1]) != 1:
            return False
        if any(self._of_term(term) & WITHIN_WARP for term in difference.terms if term != uneven[0][0]):
            return False
        threshold = THRESHOLDS[test.opcode]
        return (difference.constant - threshold + (uneven[0][1] < 0)) % WARP == 0

    def visit_call(self, call: Call) -> None:
        self._cost.spend(call.callee.summary.size + len(self._taken))
        for result, output in zip(call.results, call.callee.summary.outputs, strict=True):
            self.varies[result] = self._seen_by_caller(output.varies, call.args)

    def _seen_by_caller(self, sources: int, args: Sequence[Value]) -> int:
        """Translates a callee's mask of sources into the caller's, given the call's arguments."""
        seen = sources & (THREAD | LANE)
        while sources > THREAD | LANE:
            position = sources.bit_length() - 1
            sources ^= 1 << position
            if (depth := position // 2 - 1) < len(args):
                seen |= self.varies[args[-1 - depth]] & (WITHIN_WARP if position % 2 else WITHIN_BLOCK)
        return seen

    def _check(self, group: _Group) -> int | None:
        """Reports each barrier or warp word that only part of the group may reach.

        Returns a mask of the inputs that decide who reaches the others, or None if the unit has no such word.
        """
        deciding: int | None = None
        for node, bypasses in self.bypasses.items():
            inside = self._sources_inside(node, group)
            if inside is None:
                continue
            deciding = deciding or 0
            divergent_branches = [branch for branch, sources in bypasses.items() if sources & group.own_bit]
            if divergent_branches or inside & group.own_bit:
                self._report(group, node, divergent_branches)
            else:
                for sources in (inside, *bypasses.values()):
                    deciding |= sources & group.bits
        return deciding

    def _sources_inside(self, node: Op | Call, group: _Group) -> int | None:
        """Returns the sources that decide who synchronises inside a node, or None if this group never does there."""
        if isinstance(node, Op):
            return 0 if (node.opcode is opcodes.BARRIER) == (group is _BLOCK) else None
        sources: int | None = node.callee.summary.barrier if group is _BLOCK else node.callee.summary.warp_word
        return self._seen_by_caller(sources, node.args) if sources else sources

    def _report(self, group: _Group, node: Op | Call, divergent_branches: list[Branch]) -> None:
        if not self._reported.isdisjoint([node, *divergent_branches]):
            return
        self._reported.update([node, *divergent_branches])
        name, members = quoted(node.site.text), f"{group.member}s"
        subject = f"the {group.what} in {name}" if isinstance(node, Call) else f"this {name}"
        related = [
            Label(branch.site, f"{members} of one {group.name} can part here") for branch in divergent_branches[:1]
        ]
        message = f"an input that depends on the {group.member} decides who reaches {subject}"
        if divergent_branches:
            message = f"only some of the {group.name}'s {members} may reach {subject}"
        note = f"every {group.member} of the {group.name} must reach it: move it out"
        if not isinstance(node, Call):
            note += ", or end the other threads by a top-level `EXIT`"
        self.problems.append(Problem("divergent-barrier", node.site, message, related=related, help=note))

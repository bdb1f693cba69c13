"""Finds the values and the branches that depend on the thread, for the `divergent-barrier` warning."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from warpforth.frontend.checks.block_ranges import THRESHOLDS, BlockRanges
from warpforth.frontend.checks.linear_forms import BlockStart, LinearForm, LinearForms
from warpforth.frontend.summary import FIELD_BITS, OWN_INDEX, THREAD, WITHIN_BLOCK, WITHIN_LANES, input_bits
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import attributes, opcodes
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Branch, Call, Exit, Node, Op, Value, group_size, integer_of, operands
from warpforth.limits import WARP, Dim3
from warpforth.text import quoted


class _Group(NamedTuple):
    """A block, a warp or a part of a warp: threads that must all reach a barrier or a warp word together."""

    name: str
    member: str
    what: str
    bits: int  # the sources that mean varying within this group
    lanes: int = 0


_BLOCK = _Group(name="block", member="thread", what="barrier", bits=WITHIN_BLOCK)
_OF_LANES = {
    size: _Group(name="warp" if size == WARP else "group", member="lane", what="warp word", bits=bits, lanes=size)
    for size, bits in WITHIN_LANES.items()
}
# What can still vary in a value that is uniform within each group of some size.
_BEYOND_LANES = {
    size: WITHIN_BLOCK | sum(bits for larger, bits in WITHIN_LANES.items() if larger > size) for size in WITHIN_LANES
}
_OWN_INDICES = (attributes.LANE, Register(RegisterKind.TID, 0))
_SHIFTS_RIGHT = (opcodes.SHR, opcodes.ASHR)
# The operations that may give a group one result, though their operands vary.
_MAY_CANCEL = {opcodes.BALLOT, opcodes.SHFL, opcodes.SHFL_XOR, opcodes.SUB, opcodes.DIV, opcodes.AND, *_SHIFTS_RIGHT}
_MAY_CANCEL |= THRESHOLDS.keys()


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
        # These three are as in a summary.
        self.warp_word_lanes = 0
        self.barrier, self.warp_word = self._check(barriers=True), self._check(barriers=False)

    def _visit(self, body: Sequence[Node]) -> None:
        if body:  # an abandoned graph is empty, and must not raise again
            self._cost.spend(len(body))
        super()._visit(body)

    def _visit_jump(self, jump: Branch | Exit) -> None:
        self._cost.spend(len(operands(jump)) + len(self._taken))
        super()._visit_jump(jump)

    def of_register(self, register: Register) -> int:
        if register in _OWN_INDICES:
            return OWN_INDEX
        return THREAD if register.kind in (RegisterKind.TID, RegisterKind.WARP) else 0

    def of_effect(self, op: Op) -> int:
        self._cost.spend(len(self._taken))
        return OWN_INDEX if op.opcode in opcodes.ATOMICS or op.opcode is opcodes.TILE_LOAD else 0

    def _of_term(self, term: Hashable) -> int:
        """Returns the sources of variation of one term of a linear form."""
        if isinstance(term, Register):
            return self.of_register(term)
        return self.varies[term] if isinstance(term, Value) else 0

    def refine(self, op: Op, sources: int) -> int:
        """Removes from an operation's sources of variation those that provably cancel out."""
        if op.opcode is opcodes.CAST_LIKE:  # it takes only the kind of its second input
            return self.varies[op.args[0]]
        if op.opcode is opcodes.PTX:  # its Forth tells how the outputs vary
            return 0
        if self._block_ranges and sources & THREAD and self._block_ranges.is_uniform(op):
            return 0
        if op.opcode in (opcodes.SUB, opcodes.CROSSES_LIMIT) and sources & THREAD:
            # `GLOBAL-ID TID-X -` is the same for the whole block, and so is the trip count of `TID-X 4 + TID-X DO`.
            sources = self.varies[op.args[2]] if op.opcode is opcodes.CROSSES_LIMIT else 0
            for term in self._difference(op).terms:
                sources |= self._of_term(term)
        if op.opcode not in _MAY_CANCEL or not sources & WITHIN_LANES[WARP]:
            return sources
        if self._is_uniform_within(op, WARP):
            return sources & WITHIN_BLOCK
        size = 1
        while size * 2 < WARP and self._is_uniform_within(op, size * 2):
            size *= 2
        return sources & _BEYOND_LANES[size]

    def _difference(self, op: Op) -> LinearForm:
        return self._forms.of(op.args[0]).plus(self._forms.of(op.args[1]), -1)

    def _is_uniform_within(self, op: Op, size: int) -> bool:
        """Whether an operation gives each aligned group of `size` lanes one result, though its operands vary."""
        opcode, within = op.opcode, WITHIN_LANES[size]
        if opcode is opcodes.BALLOT or opcode is opcodes.SHFL_XOR:  # reductions are written with `SHFL-XOR`
            return size <= group_size(op)
        if opcode is opcodes.SHFL:
            return size <= group_size(op) and not self.varies[op.args[1]] & within
        if opcode is opcodes.SUB:
            terms = self._forms.of(op).terms
            varying = {term: factor for term, factor in terms.items() if self._of_term(term) & within}
            return len(varying) == 2 and not sum(varying.values()) and any(_is_lane_within(t, size) for t in varying)
        if opcode in THRESHOLDS:
            return self._changes_only_between_groups(op, size)
        number = integer_of(op.args[1])
        if opcode in _SHIFTS_RIGHT:
            return number is not None and number >= size.bit_length() - 1
        return number is not None and number % size == 0

    def _changes_only_between_groups(self, test: Op, size: int) -> bool:
        """Whether a comparison's outcome changes only at a multiple of `size` threads, as `TID-X 32 <` does for 32."""
        difference = self._difference(test)
        uneven = [(term, n) for term, n in difference.terms.items() if n % size and not isinstance(term, BlockStart)]
        if len(uneven) != 1 or abs(uneven[0][1]) != 1:
            return False
        if any(self._of_term(term) & WITHIN_LANES[size] for term in difference.terms if term != uneven[0][0]):
            return False
        threshold = THRESHOLDS[test.opcode]
        return (difference.constant - threshold + (uneven[0][1] < 0)) % size == 0

    def visit_call(self, call: Call) -> None:
        self._cost.spend(call.callee.summary.size + len(self._taken))
        for result, output in zip(call.results, call.callee.summary.outputs, strict=True):
            self.varies[result] = self._seen_by_caller(output.varies, call.args)

    def _seen_by_caller(self, sources: int, args: Sequence[Value]) -> int:
        """Translates a callee's mask of sources into the caller's, given the call's arguments."""
        seen = sources & OWN_INDEX
        while sources > OWN_INDEX:
            field = (sources.bit_length() - 1) // FIELD_BITS
            levels = sources >> field * FIELD_BITS
            sources ^= levels << field * FIELD_BITS
            if field <= len(args):
                seen |= self.varies[args[-field]] & _in_every_field(levels)
        return seen

    def _check(self, *, barriers: bool) -> int | None:
        """Reports each barrier, or else each warp word, that only part of its group may reach.

        Returns a mask of the inputs that decide who reaches the others, or None if the unit has no such word.
        """
        deciding: int | None = None
        for node, bypasses in self.bypasses.items():
            if (group := _group_of(node, barriers=barriers)) is None:
                continue
            self.warp_word_lanes = max(self.warp_word_lanes, group.lanes)
            deciding, inside = deciding or 0, 0
            if isinstance(node, Call):
                summary = node.callee.summary
                inside = self._seen_by_caller(summary.barrier if barriers else summary.warp_word, node.args)
            divergent_branches = [branch for branch, sources in bypasses.items() if sources & OWN_INDEX & group.bits]
            if divergent_branches or inside & OWN_INDEX:
                self._report(group, node, divergent_branches)
            else:
                deciding |= inside
                for sources in bypasses.values():
                    deciding |= sources & group.bits
        return deciding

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


def is_collective(node: Node) -> bool:
    """Whether a node is a barrier or a warp word, or calls a word that has one."""
    if isinstance(node, Op):
        return node.opcode is opcodes.BARRIER or node.opcode in opcodes.WARP_WIDE
    return isinstance(node, Call) and bool(_group_of(node, barriers=True) or _group_of(node, barriers=False))


def _group_of(node: Op | Call, *, barriers: bool) -> _Group | None:
    """The block, or else the lanes, that must reach a node together. None if the node asks no such thing."""
    if isinstance(node, Op):
        if (node.opcode is opcodes.BARRIER) != barriers:
            return None
        return _BLOCK if barriers else _OF_LANES[group_size(node)]
    summary = node.callee.summary
    if barriers:
        return None if summary.barrier is None else _BLOCK
    return _OF_LANES.get(summary.warp_word_lanes)


def _is_lane_within(term: Hashable, size: int) -> bool:
    """Whether a term looks like a lane's place in a group of `size` or more, as `LANE` and `TID-X 7 AND` do."""
    if not isinstance(term, Op) or term.opcode not in (opcodes.AND, opcodes.REM) or size == WARP:
        return term == attributes.LANE
    number = integer_of(term.args[1])
    return number is not None and (number + (term.opcode is opcodes.AND)) % size == 0


@cache
def _in_every_field(levels: int) -> int:
    return WITHIN_BLOCK * levels

"""Expands an outline for one role: it enters the callees' outlines, and drops the branches that constants decide."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from warpforth.frontend.checks.divergence import Divergence
from warpforth.frontend.checks.linear_forms import LinearForms
from warpforth.frontend.checks.protocol.findings import CallStep, Place
from warpforth.frontend.checks.unit_kinds import UnitKinds
from warpforth.frontend.outline import OPAQUE_OUTLINE, Outline, Step
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.analysis.hypotheses import ABSORBING
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Branch, Call, Const, Loop, Node, Op, Value, data_at, passed_along
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array
from warpforth.meter import ExhaustedError, Meter

END = Place("", 0)  # of the unit
_CHOOSING = ("if", "of")
_COUNTED_LOOPS = ("?do", "+do")
_WORK_FOR_A_NODE = 200  # the most that the checks may spend, on average


class Expansion:
    """One role's code, or a word's for any role, with what the checks share.

    A branch is *undecided* if compiling may decide it and the checker cannot, as when it tests an input. Each such
    branch is taken, or each is not, as `takes_undecided` says.
    """

    def __init__(self, outline: Outline, unit: UnitGraph, role: BlockRole | None, takes_undecided: bool) -> None:
        """Raises `ExhaustedError` if it reaches a word of which nothing is known."""
        expander = _Expander(unit, role, takes_undecided)
        inputs = [Value() for _ in outline.inputs]
        expander.undecided.update(inputs)
        expander.values.update(zip(outline.inputs, inputs, strict=True))
        self.can_end = expander.copy(outline.body)
        outputs = list(map(expander.value, outline.outputs)) if self.can_end else []
        self.graph = UnitGraph(unit.precision, Meter(_WORK_FOR_A_NODE * outline.size), expander.body, inputs, outputs)
        self.role = role
        self.has_undecided = expander.has_undecided
        self.is_data_constant = not unit.changes_data

    @cached_property
    def kinds(self) -> UnitKinds:
        return UnitKinds(self.graph)

    @cached_property
    def forms(self) -> LinearForms:
        return LinearForms(self.graph)

    @cached_property
    def operations(self) -> list[Op]:
        return [node for node in self.graph.nodes if isinstance(node, Op)]

    @cached_property
    def incoming(self) -> dict[Value, list[Value]]:
        """The values that each block result and loop param may be."""
        incoming: dict[Value, list[Value]] = {}
        for node in self.graph.nodes:
            if isinstance(node, (Loop, Branch)):
                for bound, arg in passed_along(node):
                    incoming.setdefault(bound, []).append(arg)
        return incoming

    @cached_property
    def _divergence(self) -> Divergence:
        return Divergence(self.graph, self.forms, None)

    def is_uniform_choice(self, branch: Branch) -> bool:
        """Whether a branch is an `IF` or an `OF` that the whole block takes alike."""
        is_a_choice = branch.site.text.casefold() in _CHOOSING
        return is_a_choice and branch.condition is not None and not self._divergence.varies[branch.condition]

    def origins(self, value: Value) -> list[Op]:
        """The operations that may have made a value, in the order of the source."""
        seen, pending = {value}, [value]
        while pending:
            pending += (fresh := set(self.incoming.get(pending.pop(), ())) - seen)
            seen |= fresh
        return sorted((each for each in seen if isinstance(each, Op)), key=lambda each: each.serial)


def skips_a_loop(branch: Branch) -> bool:
    """Whether a branch is the one by which `+DO` or `?DO` skips its loop."""
    return branch.condition is not None and branch.site.text.casefold() in _COUNTED_LOOPS


class _Frame(NamedTuple):
    rest: Iterator[Node]
    calls: tuple[CallStep, ...]
    call: Call | None


class _Expander(Rewriter):
    def __init__(self, unit: UnitGraph, role: BlockRole | None, takes_undecided: bool) -> None:
        super().__init__(unit.precision)
        self.undecided: set[Value] = set()
        self.has_undecided = False
        self._role = role
        self._takes_undecided = takes_undecided
        self._calls: tuple[CallStep, ...] = ()
        self._constant_data: dict[Array, Value] | None = None if unit.changes_data else {}

    def new_site(self, old: Step) -> Place:
        return Place(old.word, old.number, self._calls)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """Yields each callee's nodes in place of its call. It does not recurse, since calls may nest very deep."""
        frames = [_Frame(iter(body), self._calls, None)]
        while frames:
            rest, self._calls, call = frames[-1]
            node = next(rest, None)
            if node is None:
                frames.pop()
                if call:
                    outputs = map(self.value, call.callee.summary.outline.outputs)
                    self.values.update(zip(call.results, outputs, strict=True))
            elif not isinstance(node, Call):
                yield self._decided(node) if isinstance(node, Branch) else node
            elif (outline := node.callee.summary.outline) is None:
                self._copy_call(node)
            elif outline is OPAQUE_OUTLINE:
                raise ExhaustedError
            else:
                self.values.update(zip(outline.inputs, map(self.value, node.args), strict=True))
                frames.append(_Frame(iter(outline.body), (*self._calls, CallStep(node.site.number, node.callee)), node))

    def _decided(self, branch: Branch) -> Branch:
        if not (branch.condition and self.value(branch.condition) in self.undecided):
            return branch
        if branch.site.word.casefold() not in _CHOOSING:
            return branch
        self.has_undecided = True
        return Branch(branch.target, branch.args, Const(self._takes_undecided), branch.site)

    def _copy_call(self, old: Call) -> None:
        args, results = list(map(self.value, old.args)), [each for r in old.results for each in self.declare(r)]
        self.body.append(Call(old.callee, args, results, self.new_site(old.site)))
        if old.callee.summary.is_pure and all(map(self._may_be_constant, args)):
            self.undecided.update(results)

    def _may_be_constant(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self.undecided

    def rewrite_op(self, old: Op) -> Value:
        opcode, args = old.opcode, list(map(self.value, old.args))
        if opcode is opcodes.IN_ROLE and self._role:
            return Const(-int(old.attribute == self._role))
        if opcode is opcodes.PRESENT:
            return args[0]
        if opcode in ABSORBING and any(isinstance(arg, Const) and arg.value == ABSORBING[opcode] for arg in args):
            return Const(ABSORBING[opcode])
        array = data_at(args[-1]) if opcode is opcodes.LOAD or opcode is opcodes.STORE else None
        if array and self._constant_data is not None:
            if opcode is opcodes.STORE:
                self._constant_data[array] = args[0]
            if array in self._constant_data:
                return self._constant_data[array]
        new = super().rewrite_op(old)
        if isinstance(new, Op) and (array or opcode is opcodes.IN_ROLE or self._may_fold(opcode, args)):
            self.undecided.add(new)
        return new

    def _may_fold(self, opcode: opcodes.Opcode, args: Sequence[Value]) -> bool:
        if opcode.fold is None or self.undecided.isdisjoint(args):
            return False
        return opcode in ABSORBING or all(map(self._may_be_constant, args))

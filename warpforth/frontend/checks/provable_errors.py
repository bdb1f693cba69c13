"""Finds the errors that can be proved from linear forms: `out-of-bounds`, `misaligned` and `runaway-loop`."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.frontend.checks.linear_forms import ANYTHING, LinearForm, LinearForms, counts_up
from warpforth.frontend.checks.runaway_loops import runaway_problem
from warpforth.frontend.summary import Summary
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of, has_early_exit
from warpforth.ir.attributes import Access, Member, Register
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Loop, Node, Op, Value, integer_of
from warpforth.ir.types import Array, Scalar, Space
from warpforth.text import count, quoted

CODES = ("out-of-bounds", "misaligned", "runaway-loop")
_ORDERINGS = (opcodes.LT, opcodes.LE, opcodes.GT, opcodes.GE)


class _Guard(NamedTuple):
    """A condition that execution has passed, and that may rule out some threads or iterations.

    `is_bound` marks a plain upper or lower bound. That lets neighbouring values through, so it cannot excuse a
    misaligned address.
    """

    depends: frozenset[Hashable]
    is_bound: bool

    def keys(self) -> list[tuple[Hashable, bool]]:
        return [(term, self.is_bound) for term in self.depends]


def collectives_of(call: Call) -> frozenset[opcodes.Opcode]:
    """The barriers and warp words that a call runs, unless a constant that it passes may rule them out."""
    summary: Summary = call.callee.summary
    if (summary.barrier or summary.warp_word) and any(isinstance(arg, Const) for arg in call.args):
        return frozenset()
    return summary.collectives


class ProvableErrors:
    """Visits a unit's reachable code, and reports the accesses and loops that are certain to go wrong."""

    def __init__(self, graph: UnitGraph, forms: LinearForms) -> None:
        self.problems: list[Problem] = []
        self.callees: set[tuple[str, str]] = set()  # the identities of the words that reachable code calls
        self.collectives: set[opcodes.Opcode] = set()  # as in a summary
        self._graph = graph
        self._forms = forms
        self._guards: list[_Guard] = []
        # How many of the guards depend on each term, counting the bounds apart from the others.
        self._guarded: Counter[tuple[Hashable, bool]] = Counter()
        self._reached: set[Block | Loop | None] = set()  # the targets of reachable jumps, with None for an `EXIT`
        self._iterations: dict[Hashable, int] = {}  # of each loop for which that is certain
        self._reported: set[Value] = set()
        self._visit(graph.body)

    def _visit(self, body: Sequence[Node]) -> None:
        """Checks a list of nodes, skipping the code that a constant condition rules out."""
        for position, node in enumerate(body):
            if isinstance(node, Op):
                if node.opcode is opcodes.INDEX:
                    self._check_indices(node, node.attribute_as(Array))
                elif node.opcode in opcodes.ACCESSES or node.opcode is opcodes.COPY_ASYNC:
                    for address in node.args if node.opcode is opcodes.COPY_ASYNC else node.args[-1:]:
                        self._check_access(node, self._graph.resolve(address))
                elif node.opcode in opcodes.COLLECTIVES:
                    self.collectives.add(node.opcode)
            elif isinstance(node, Block):
                if not self._visit_block(node):
                    return
            elif isinstance(node, Loop):
                self._check_loop(node)
                self._visit(node.body)
            elif isinstance(node, Call):
                self.callees.add(node.callee.identity)
                self.collectives |= collectives_of(node)
            elif isinstance(node, Exit):
                self._reached.add(None)
            elif isinstance(node, Branch) and not self._visit_branch(node):
                self._check_skipped(node, body[position + 1 : position + 2])
                return

    def _check_skipped(self, skip: Branch, following: Sequence[Node]) -> None:
        """Reports a `+DO` with a negative step whose constant bounds make it skip its body."""
        for block in following:
            loop = block.body[0] if isinstance(block, Block) else None
            if isinstance(loop, Loop) and loop.site is skip.site and (counter := counter_of(loop)):
                step = integer_of(counter.step) or 0
                if loop.starts_below_limit and step < 0:
                    self.problems += filter(None, [runaway_problem(loop, step, LinearForm(0, {}))])

    def _visit_block(self, block: Block) -> bool:
        """Checks a block. Returns whether the code after it is reachable."""
        outer, self._reached, guards = self._reached, set(), len(self._guards)
        self._visit(block.body)
        is_reached = block in self._reached
        self._reached.discard(block)
        if not self._reached:  # every thread that entered the block comes out here, so its guards lapse
            while len(self._guards) > guards:
                self._guarded.subtract(self._guards.pop().keys())
        self._reached |= outer
        return is_reached

    def _visit_branch(self, branch: Branch) -> bool:
        """Records a branch's condition as a guard. Returns whether execution can fall through it."""
        condition = branch.condition
        is_constant = isinstance(condition, Const)
        if isinstance(condition, Const) and not condition.value:
            return True
        if isinstance(branch.target, Block):
            self._reached.add(branch.target)
        if isinstance(condition, Op) and condition.opcode is not opcodes.CROSSES_LIMIT:
            self._guards.append(_Guard(self._forms.of(condition).depends, self._is_bound(condition)))
            self._guarded.update(self._guards[-1].keys())
        return condition is not None and not is_constant

    def _is_bound(self, test: Value) -> bool:
        """Whether a condition only compares linear forms by order, with a bound other than -1, 0 or 1."""
        while isinstance(test, Op) and test.opcode not in _ORDERINGS:
            if test.opcode not in (opcodes.EQ, opcodes.NE, opcodes.NOT, opcodes.FLAG):
                return False
            test = test.args[0]
        if not isinstance(test, Op):
            return False
        sides = [self._forms.of(arg) for arg in test.args]
        if any(not side.terms and abs(side.constant) <= 1 for side in sides):
            return False
        return not any(isinstance(term, Value) and self._depends(term) for side in sides for term in side.terms)

    def _depends(self, term: Hashable) -> frozenset[Hashable]:
        return self._forms.of(term).depends if isinstance(term, Value) else frozenset()

    def _is_guarded(self, term: Hashable, *, bounds_count: bool = True) -> bool:
        """Whether a condition that has been passed may restrict this term's values."""
        return any(self._guarded[each, is_bound] for each in (term, ANYTHING) for is_bound in (False, bounds_count))

    def _check_loop(self, loop: Loop) -> None:
        """Records a counted loop's number of iterations if it is certain, and reports a runaway loop."""
        counter = counter_of(loop)
        if counter is None:
            return
        step = self._forms.of(counter.step)
        start_minus_limit = self._forms.of(counter.start).plus(self._forms.of(counter.limit), -1)
        if (
            not step.terms
            and step.constant
            and not start_minus_limit.terms
            and (start_minus_limit.constant < 0) == (step.constant > 0)
        ):
            span = -start_minus_limit.constant - 1 if step.constant > 0 else start_minus_limit.constant
            iterations = span // abs(step.constant) + 1
            if iterations == 1 or not has_early_exit(loop):
                self._iterations[loop] = iterations
        first = self._first_step(step)
        if (
            first is not None
            and (problem := runaway_problem(loop, first, start_minus_limit))
            and not has_early_exit(loop)
        ):
            self.problems.append(problem)

    def _first_step(self, step: LinearForm) -> int | None:
        """Returns a number with the sign that the first thread's step is sure to have, or None."""
        extents = []
        for term, factor in step.terms.items():
            if isinstance(term, Register) and term.is_extent:
                extents.append(factor)
            elif not counts_up(term) or isinstance(term, Loop) or self._is_guarded(term):
                return None
        parts = [step.constant, *extents]
        return sum(parts) if min(parts) >= 0 or max(parts) <= 0 else None

    def _check_indices(self, address: Op, array: Array) -> None:
        for axis, (index, extent) in enumerate(zip(map(self._forms.of, address.args), array.shape, strict=True)):
            reach: int | str | None = self._value_outside(index, extent - 1 if isinstance(extent, int) else math.inf)
            if isinstance(extent, Scalar) and index.terms == {extent: 1} and index.constant >= 0:
                reach = quoted(f"{extent.name} {index.constant} +" if index.constant else extent.name)
            if reach is not None:
                self._reported.add(address)
                along = f" in dimension {axis + 1}" if len(array.shape) > 1 else ""
                message = f"{quoted(address.site.text)} reaches index {reach}{along} of {quoted(array.name)}"
                note = "an index runs from 0 up to, but not including, its dimension"
                self.problems.append(
                    Problem("out-of-bounds", address.site, f"{message}, which is {array.written_type}", help=note)
                )
                return

    def _check_access(self, access: Op, address: Value) -> None:
        if address in self._reported or (found := self._offset_of(address)) is None:
            return
        (array, offset), moved = found, access.attribute_as(Access)
        dtype = moved.dtype or array.dtype
        width = dtype.size * moved.elements
        if width > limits.WIDEST_ACCESS or dtype.is_record:
            return
        is_divided = array.within and access.opcode is not opcodes.COPY_ASYNC  # as `lowering/fields.py` does
        problem = self._misaligned(access, array, offset, dtype.size if is_divided else width)
        problem = problem or self._out_of_bounds(access, array, offset, width)
        while problem is None and (start := self._forms.of(address).field):  # it must be one of its array's records
            address = self._graph.resolve(start.args[0])
            if address in self._reported or (found := self._offset_of(address)) is None:
                return
            size = found[0].dtype.size
            problem = self._misaligned(access, *found, size) or self._out_of_bounds(access, *found, size)
        if problem:
            self._reported.add(address)
            self.problems.append(problem)

    def _offset_of(self, address: Value) -> tuple[Array, LinearForm] | None:
        """Returns the array or the field that an address is in, if that is known, and the bytes from its start."""
        form = self._forms.of(address)
        if array := form.array:
            return array, form.plus(LinearForm(0, {array: 1}), -1)
        if start := form.field:
            record, field = start.attribute_as(Member)
            of_any_array = Array(record.name, record, (None,), Space.GLOBAL).field(field)
            return of_any_array, form.plus(LinearForm(0, {start: 1}), -1)
        return None

    def _misaligned(self, access: Op, array: Array, offset: LinearForm, size: int) -> Problem | None:
        uneven = [term for term, factor in offset.terms.items() if factor % size]
        if uneven:
            others = frozenset[Hashable]().union(*map(self._depends, uneven))
            stepping = [
                term
                for term in uneven
                if counts_up(term)
                and others.isdisjoint((term, ANYTHING))
                and self._iterations.get(term) != 1
                and not self._is_guarded(term, bounds_count=False)
            ]
            if not stepping:
                return None
            how = f"moves by {count(abs(offset.terms[stepping[0]]), 'byte')} at a time through"
        elif offset.constant % size:
            how = f"is {count(offset.constant % size, 'byte')} past a multiple of {size} in"
        else:
            return None
        note = f"addresses count bytes: scale the index with `{'CELLS' if size == dtypes.CELL_BYTES else f'{size} *'}`"
        if access.attribute_as(Access).elements > 1 and not array.within:
            note = f"a wide access starts at an index that is a multiple of {max(size // array.dtype.size, 1)}"
        if array.dtype.is_record and size == array.dtype.size:
            note = "addresses count bytes: `[]+` moves by whole records, and a field's word goes within one"
        return Problem(
            "misaligned",
            access.site,
            f"{quoted(access.site.text)} needs an address aligned to {size} bytes, but this one {how} "
            f"{quoted(array.name)}",
            help=note,
        )

    def _out_of_bounds(self, access: Op, array: Array, offset: LinearForm, width: int) -> Problem | None:
        length = array.length
        reach = self._value_outside(offset, math.inf if length is None else array.size - width)
        if reach is None:
            return None
        if array.is_data:
            byte = reach if reach < 0 else max(reach, array.size)
            message = f"{quoted(access.site.text)} reaches byte {byte:,} of {quoted(array.name)}"
            note = "only `ALLOT` and `,` straight after its name give it room"
            return Problem("out-of-bounds", access.site, f"{message}, which has {count(array.size, 'byte')}", help=note)
        element = reach // array.dtype.size if reach < 0 else max(reach // array.dtype.size, length or 0)
        message = f"{quoted(access.site.text)} reaches element {element:,} of {quoted(array.name)}"
        if not length:
            return Problem("out-of-bounds", access.site, message, help="the elements are numbered from 0")
        note = f"the elements are numbered from 0 to {length - 1:,}"
        return Problem("out-of-bounds", access.site, f"{message}, which has {count(length, 'element')}", help=note)

    def _value_outside(self, form: LinearForm, highest: float) -> int | None:
        """Returns a value outside 0 to `highest` that the form is sure to take, or None."""
        if not all(map(counts_up, form.terms)):
            return None
        for direction in (-1, 1):
            # The furthest that the form is sure to get in this direction.
            reach = form.constant
            for term, factor in form.terms.items():
                if not self._is_guarded(term):
                    reach += factor * (self._iterations.get(term, 1) - 1) if factor * direction > 0 else 0
                elif factor * direction < 0:
                    break
            else:
                if (direction < 0 and reach < 0) or (direction > 0 and reach > highest):
                    return reach
        return None

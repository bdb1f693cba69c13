"""The warnings that need a proof about values: `out-of-bounds`, `misaligned` and `runaway-loop`."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.frontend.events import Trace
from warpforth.frontend.linear import ANYTHING, Linear, LinearForms, counts_up
from warpforth.frontend.problems import Label, Problem, count
from warpforth.frontend.source import quoted
from warpforth.ir import opcodes
from warpforth.ir.loops import counter_of, has_early_exit
from warpforth.ir.nodes import Block, Branch, Const, Exit, Loop, Node, Op, Value
from warpforth.ir.types import Array, Scalar

_ORDERINGS = (opcodes.LT, opcodes.LE, opcodes.GT, opcodes.GE)


class _Guard(NamedTuple):
    """A condition that execution has passed. A mere upper or lower bound lets neighbouring values through."""

    depends: frozenset[Hashable]
    is_bound: bool


class Proofs:
    def __init__(self, trace: Trace, forms: LinearForms) -> None:
        self.problems: list[Problem] = []
        self._trace = trace
        self._forms = forms
        self._guards: list[_Guard] = []
        self._reached: set[Block | Loop | None] = set()
        self._iterations: dict[Hashable, int] = {}
        self._blamed: set[Value] = set()
        self._visit(trace.body)

    def _visit(self, body: Sequence[Node]) -> None:
        """Visits only what a constant condition does not rule out."""
        for node in body:
            if isinstance(node, Op):
                if node.opcode is opcodes.INDEX:
                    self._check_indices(node, node.attribute)
                elif node.opcode in opcodes.ACCESSES or node.opcode is opcodes.COPY_ASYNC:
                    for address in node.args if node.opcode is opcodes.COPY_ASYNC else node.args[-1:]:
                        self._check_access(node, self._trace.resolve(address))
            elif isinstance(node, Block):
                if not self._visit_block(node):
                    return
            elif isinstance(node, Loop):
                self._check_loop(node)
                self._visit(node.body)
            elif isinstance(node, Exit):
                self._reached.add(None)
            elif isinstance(node, Branch) and not self._visit_branch(node):
                return

    def _visit_block(self, block: Block) -> bool:
        outer, self._reached, guards = self._reached, set(), len(self._guards)
        self._visit(block.body)
        is_reached = block in self._reached
        self._reached.discard(block)
        if not self._reached:  # all who entered are here again
            del self._guards[guards:]
        self._reached |= outer
        return is_reached

    def _visit_branch(self, branch: Branch) -> bool:
        condition = branch.condition
        is_constant = isinstance(condition, Const)
        if isinstance(condition, Const) and not condition.value:
            return True
        if isinstance(branch.target, Block):
            self._reached.add(branch.target)
        if isinstance(condition, Op) and condition.opcode is not opcodes.CROSSED:
            self._guards.append(_Guard(self._forms.of(condition).depends, self._is_bound(condition)))
        return condition is not None and not is_constant

    def _is_bound(self, test: Value) -> bool:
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
        return any(
            (term in guard.depends or ANYTHING in guard.depends) and (bounds_count or not guard.is_bound)
            for guard in self._guards
        )

    def _check_loop(self, loop: Loop) -> None:
        counter = counter_of(loop)
        if counter is None:
            return
        step = self._forms.of(counter.step)
        excess = self._forms.of(counter.start).plus(self._forms.of(counter.limit), -1)
        if step.terms or not step.constant:
            return
        if not excess.terms and (excess.constant < 0) == (step.constant > 0):
            span = -excess.constant - 1 if step.constant > 0 else excess.constant
            iterations = span // abs(step.constant) + 1
            if iterations == 1 or not has_early_exit(loop):
                self._iterations[loop] = iterations
            return
        only_grows = all(counts_up(term) and factor > 0 for term, factor in excess.terms.items())
        least_excess = {"do": 0, "?do": 1}.get(loop.site.key, math.inf)  # `+DO` never runs away
        if step.constant == 1 and excess.constant >= least_excess and only_grows and not has_early_exit(loop):
            assert loop.back_edge
            self.problems.append(
                Problem(
                    "runaway-loop",
                    loop.site,
                    "this loop's start is not below its limit, so the index must wrap round before it ends",
                    related=[Label(loop.back_edge.site, "ends only when the index reaches the limit")],
                    help="the limit comes first, `limit start DO`, and the body always runs at least once",
                )
            )

    def _check_indices(self, address: Op, array: Array) -> None:
        for axis, (index, extent) in enumerate(zip(map(self._forms.of, address.args), array.shape, strict=True)):
            reach: int | str | None = self._stray(index, extent - 1 if isinstance(extent, int) else math.inf)
            if isinstance(extent, Scalar) and index.terms == {extent: 1} and index.constant >= 0:
                reach = quoted(f"{extent.name} {index.constant} +" if index.constant else extent.name)
            if reach is not None:
                self._blamed.add(address)
                along = f" in dimension {axis + 1}" if len(array.shape) > 1 else ""
                message = f"{quoted(address.site.text)} reaches index {reach}{along} of {quoted(array.name)}"
                note = "an index runs from 0 up to, but not including, its dimension"
                self.problems.append(
                    Problem("out-of-bounds", address.site, f"{message}, which is {array.spelt_type}", help=note)
                )
                return

    def _check_access(self, access: Op, address: Value) -> None:
        form = self._forms.of(address)
        if (array := form.array) is None or address in self._blamed:
            return
        offset = form.plus(Linear(0, {array: 1}), -1)
        width = (access.attribute.dtype or array.dtype).size * access.attribute.elements
        if width > limits.WIDEST_ACCESS:
            return
        if problem := self._misaligned(access, array, offset, width) or self._out_of_bounds(
            access, array, offset, width
        ):
            self._blamed.add(address)
            self.problems.append(problem)

    def _misaligned(self, access: Op, array: Array, offset: Linear, size: int) -> Problem | None:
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
        if access.attribute.elements > 1:
            note = f"a wide access starts at an index that is a multiple of {max(size // array.dtype.size, 1)}"
        return Problem(
            "misaligned",
            access.site,
            f"{quoted(access.site.text)} needs an address aligned to {size} bytes, but this one {how} "
            f"{quoted(array.name)}",
            help=note,
        )

    def _out_of_bounds(self, access: Op, array: Array, offset: Linear, width: int) -> Problem | None:
        length = array.length
        reach = self._stray(offset, math.inf if length is None else array.size - width)
        if reach is None:
            return None
        element = reach // array.dtype.size if reach < 0 else max(reach // array.dtype.size, length or 0)
        message = f"{quoted(access.site.text)} reaches element {element:,} of {quoted(array.name)}"
        if not length:
            return Problem("out-of-bounds", access.site, message, help="the elements are numbered from 0")
        note = f"the elements are numbered from 0 to {length - 1:,}"
        return Problem("out-of-bounds", access.site, f"{message}, which has {count(length, 'element')}", help=note)

    def _stray(self, form: Linear, highest: float) -> int | None:
        """A value outside 0 to `highest` that the form is sure to take."""
        if not all(map(counts_up, form.terms)):
            return None
        for direction in (-1, 1):
            # The furthest that it is sure to get this way.
            reach = form.constant
            for term, factor in form.terms.items():
                if not self._is_guarded(term):
                    reach += factor * (self._iterations.get(term, 1) - 1) if factor * direction > 0 else 0
                elif factor * direction < 0:
                    break
            else:
                if reach < 0 if direction < 0 else reach > highest:
                    return reach
        return None

"""Finds which checks a span needs."""

import itertools
from collections.abc import Collection, Sequence

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.needless_checks import needless_checks
from warpforth.backends.cpu.analysis.spans.steps import FAULTS
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Const, Node, Op, Value, walk

_CHECKED = {opcodes.BOUNDED, opcodes.LOAD, opcodes.STORE}


def cannot_fail(body: Sequence[Node], ranges: Ranges, *, checks_bounds: bool) -> set[Op]:
    """The checks and the accesses that need no test."""
    ops = [node for node in walk(body) if isinstance(node, Op) and node.opcode in _CHECKED]
    safe = (
        op for op in ops if not checks_bounds or (isinstance(op.attribute, ArrayAccess) and op.attribute.is_checked)
    )
    return needless_checks(body, ranges).union(safe)


def only_first_span_can_fault(body: Sequence[Node], needless: Collection[Op]) -> bool:
    """Whether every test that is left comes before any branch, and reads only the launch's arguments."""
    of_arguments: set[Value] = set()
    for op in itertools.takewhile(lambda node: isinstance(node, Op), body):
        assert isinstance(op, Op)
        is_computed = op.opcode is not opcodes.REGISTER and op.opcode is not opcodes.LOAD
        if is_computed and all(isinstance(arg, Const) or arg in of_arguments for arg in op.args):
            of_arguments.add(op)
    tests = (node for node in walk(body) if isinstance(node, Op) and (node.opcode in _CHECKED or node.opcode in FAULTS))
    return all(op in needless or op in of_arguments for op in tests)

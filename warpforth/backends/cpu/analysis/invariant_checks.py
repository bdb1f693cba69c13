"""Finds the index checks that need be made only before a loop, and not in each of its iterations."""

from collections.abc import Collection
from typing import NamedTuple

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.opcodes import VECTOR_LOAD, VECTOR_STORE
from warpforth.ir import opcodes
from warpforth.ir.nodes import Loop, Op, Value

_MOST_REPEATED = 64  # checks that vary, which are made before the loop as well as in it


class Hoisting(NamedTuple):
    # The first iteration's checks up to the last invariant one, with what they need. Those that vary are among them,
    # so that a thread with two bad indices still faults at the first.
    ahead: list[Op]
    invariant: list[Op]


def hoistable_checks(loop: Loop, needless: Collection[Op]) -> Hoisting:
    """Looks at the start of a loop's body, as far as nothing there branches, stores or has another way to fault."""
    changing: set[Value] = set(loop.params)
    loaded: set[Value] = set()
    computed: list[Op] = []
    checks: list[Op] = []
    for node in loop.body:
        if not isinstance(node, Op):
            break
        is_check = node.opcode is opcodes.BOUNDED and node not in needless
        is_arithmetic = node.opcode.pure or node.opcode is opcodes.BOUNDED
        if is_arithmetic and loaded.isdisjoint(node.args):
            computed.append(node)
            checks += [node] if is_check else []
            changing.update([] if changing.isdisjoint(node.args) else [node])
        elif (is_arithmetic and not is_check) or _is_unseen(node):
            loaded.add(node)
        else:
            break
    del checks[_MOST_REPEATED:]
    while checks and checks[-1] in changing:
        checks.pop()
    needed: set[Value] = set(checks)
    for op in reversed(computed):
        needed.update(op.args if op in needed else ())
    return Hoisting([op for op in computed if op in needed], [check for check in checks if check not in changing])


def _is_unseen(op: Op) -> bool:
    """Whether an operation cannot fault, and leaves nothing in the kernel's arrays."""
    is_safe_load = op.opcode is opcodes.LOAD and op.attribute_as(ArrayAccess).is_checked
    return is_safe_load or op.opcode in (VECTOR_LOAD, VECTOR_STORE)

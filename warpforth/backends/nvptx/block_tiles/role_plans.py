"""Decides, for each role, how many of its threads run and how many registers they have."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.ir import opcodes
from warpforth.ir.attributes import PanelFill, Register, RegisterKind
from warpforth.ir.block_tiles import MOST_REGISTERS, REGISTER_STEP, BlockRole, PipeEnd, starting_registers
from warpforth.ir.nodes import Node, Op, walk
from warpforth.ir.types import Pointer, Space

_BESIDE_SUMS = 72  # the registers that a role wants for all but its sums
_AMPLE = 96  # with so many beside its sums, a role gains nothing from more
# What a role that only fetches would like, and the least that it can do with: as one thread, as threads that also use
# the copy engine, and as threads that make every copy.
_FOR_ONE_THREAD, _FOR_SOME_COPYING, _FOR_COPYING = (40, 24), (72, 32), (72, 56)

_HARMLESS = {opcodes.ROLE_START, opcodes.ROLE_END, opcodes.LOAD, opcodes.BOUNDED, opcodes.FAULT_IF, *opcodes.DIVISIONS}
_ON_A_PIPE = {opcodes.PIPE_WAIT, opcodes.STAGE, opcodes.PIPE_ARRIVE}


class RolePlan(NamedTuple):
    is_one_thread: bool  # all that it does is to ask the copy engine, so its other threads end at once
    registers: int | None  # for `setmaxnreg`, or None to keep those that it starts with


def plan_roles(body: Sequence[Node], kernel: TiledKernel, is_mapped: Callable[[Op], bool]) -> dict[BlockRole, RolePlan]:
    """`is_mapped` tells whether the copy engine is sure to make a `PANEL_FILL`."""
    roles = kernel.function.roles
    if not kernel.has_warpgroups:
        return dict.fromkeys(roles, RolePlan(is_one_thread=False, registers=None))
    operations: dict[BlockRole | None, list[Op]] = defaultdict(list)
    role = None
    for op in (node for node in walk(body) if isinstance(node, Op)):
        role = op.attribute_as(BlockRole) if op.opcode is opcodes.ROLE_START else role
        operations[role].append(op)
    single = {role for role in roles if _suits_one_thread(operations[role], is_mapped)}
    fetching = {}
    for role in roles:
        if not kernel.sum_registers.get(role) and not any(map(_needs_registers, operations[role])):
            fills = [is_mapped(op) for op in operations[role] if op.opcode is opcodes.PANEL_FILL]
            for_threads = _FOR_SOME_COPYING if fills and all(fills) else _FOR_COPYING
            fetching[role] = _FOR_ONE_THREAD if role in single else for_threads
    # ptxas ignores `setmaxnreg` in a kernel that makes a call, as printing does.
    registers = {} if kernel.function.prints else share_registers(roles, kernel.sum_registers, fetching)
    return {role: RolePlan(role in single, registers.get(role)) for role in roles}


def _suits_one_thread(operations: Sequence[Op], is_mapped: Callable[[Op], bool]) -> bool:
    """Whether no other role, and no later kernel, could tell that only one of a role's threads had run."""
    registers = (op.attribute_as(Register) for op in operations if op.opcode is opcodes.REGISTER)
    are_threads_alike = all(each.is_extent or each.kind is RegisterKind.BID for each in registers)

    def suits(op: Op) -> bool:
        if op.opcode is opcodes.PANEL_FILL:
            # One thread expects a stage's bytes all at once, so a band that was left out would be a deadlock.
            return is_mapped(op) and not op.attribute_as(PanelFill).is_band
        if op.opcode in _ON_A_PIPE:
            return op.attribute_as(PipeEnd).is_sending
        if op.opcode is opcodes.STORE:
            return _is_private(op.args[-1].type)
        return op.opcode.pure or op.opcode in _HARMLESS or (op.opcode in opcodes.ASSERTIONS and are_threads_alike)

    return all(map(suits, operations))


def _needs_registers(op: Op) -> bool:
    """Whether the operation shows that its role computes, or has arrays in its registers."""
    if op.opcode in _ON_A_PIPE:
        return not op.attribute_as(PipeEnd).is_sending
    return op.opcode is opcodes.MMA or _is_private(op.type)


def _is_private(type: object) -> bool:
    return isinstance(type, Pointer) and type.space is Space.PRIVATE


def share_registers(
    roles: Sequence[BlockRole], sums: Mapping[BlockRole, int], fetching: Mapping[BlockRole, tuple[int, int]]
) -> dict[BlockRole, int]:
    """The registers of each role that does not keep its own. In all, the block has no more than it started with.

    `sums` has the registers that each role's sums take. `fetching` has what each role that only fetches would like,
    and the least that it can do with.
    """
    start = starting_registers(roles)
    if start == MOST_REGISTERS or max(sums.values(), default=0) + _AMPLE <= start or not any(sums.values()):
        return {}
    shares = {role: min(least, start) for role, (_, least) in fetching.items()}
    working = [role for role in roles if role not in fetching]
    shares |= {role: _rounded_down(sums.get(role, 0) + _BESIDE_SUMS) for role in working}

    def spare_for(takers: Sequence[BlockRole]) -> int:
        """What each of their threads can gain. It is negative if they must give some up."""
        spare = sum(role.groups * (start - share) for role, share in shares.items())
        return _rounded_down(spare // sum(role.groups for role in takers))

    def add(takers: Sequence[BlockRole], registers: int) -> None:
        shares.update({role: min(shares[role] + registers, MOST_REGISTERS) for role in takers})

    # The roles that work have equal parts of what is lacking, or of what is over once the others are content.
    add(working, min(spare_for(working), 0))
    for role, (wish, _) in fetching.items():
        add([role], min(spare_for([role]), min(wish, start) - shares[role]))
    add(working, spare_for(working))
    if min(shares.values()) < min(_FOR_ONE_THREAD):
        return {}
    return {role: share for role, share in shares.items() if share != start}


def _rounded_down(registers: int) -> int:
    return registers // REGISTER_STEP * REGISTER_STEP

"""Finds the arrays whose accesses a GPU can make faster, if the launch proves something of where they lie.

A kernel with roles has none but records. Its copies are wide already, and a load that ptxas could move earlier would
take the sums' registers.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import (
    Block,
    Branch,
    Const,
    Function,
    Loop,
    Node,
    Op,
    Value,
    integer_of,
    ops_in,
    passed_along,
    used_atomics,
    walk,
)
from warpforth.ir.types import Array, Pointer, Scalar, Space

_MOST_PAIRS = 256  # of a read-only array and a written one, since every launch compares the addresses of each pair
# Each gives its last two operands' sum, or one of them.
_ADDING = {opcodes.OFFSET, opcodes.ADD, opcodes.SUB, opcodes.OR, opcodes.SELECT, opcodes.MIN, opcodes.MAX}


def joinable_records(params: Iterable[Scalar | Array]) -> frozenset[str]:
    """The arrays of records that are all better aligned than they must be, if the first is."""
    records = (param for param in params if param.dtype.is_record)
    return frozenset(each.name for each in records if each.dtype.size % (2 * each.dtype.alignment) == 0)


def joinable_arrays(function: Function) -> frozenset[str]:
    """The other arrays in which a thread may access neighbours.

    It makes several narrow loads, or several stores, at constant distances from a place that suits a wider one.
    """
    if function.roles:
        return frozenset()
    counts, alignments = Counter[tuple[Array, object]](), _alignments_of_runs(function.body)
    for op, is_repeated in _accesses(function.body, is_in_loop=False):
        if op.attribute_as(Access).width < alignments.get(op.args[-1], 1):
            for array in global_arrays_at(op.args[-1]):
                counts[array, op.opcode] += 1 + is_repeated
    repeated = {array for (array, _), count in counts.items() if count > 1 and not array.dtype.is_record}
    return frozenset(param.name for param in function.params if param in repeated)


def read_only_arrays(function: Function) -> frozenset[str]:
    """The arrays that a kernel loads and never writes.

    One with a fence, or that reads an atomic's result, has none: it may wait for another kernel to write them.
    """
    ops = ops_in(function.body)
    used = {op.opcode for op in ops}
    if function.roles or opcodes.FENCE in used or (used & opcodes.ATOMICS and used_atomics(function.body)):
        return frozenset()
    loaded = {array for op in ops if op.opcode is opcodes.LOAD for array in global_arrays_at(op.args[-1])}
    unwritten, written = (each.intersection(function.params) for each in (loaded - function.written, function.written))
    return frozenset(array.name for array in unwritten if len(unwritten) * len(written) <= _MOST_PAIRS)


def global_arrays_at(address: Value) -> frozenset[Array]:
    """The arrays in global memory that an address may point into, if those are known."""
    type = address.type
    return type.arrays if isinstance(type, Pointer) and type.space is Space.GLOBAL else frozenset()


def _alignments_of_runs(body: Sequence[Node]) -> dict[Value, int]:
    """The power of two that may divide each integer and address, apart from added constants and loops' steps.

    It errs upwards, which costs only a variant: LLVM proves the alignment of what it joins.
    """
    found: dict[Value, int] = {}

    def of(value: Value) -> int:
        return limits.WIDEST_ACCESS if type(value) is Const else found.get(value, 1)

    def of_factor(value: Value) -> int:
        return math.gcd(integer_of(value) or 0, limits.WIDEST_ACCESS) if type(value) is Const else of(value)

    for node in walk(body):
        if not isinstance(node, Op):
            if isinstance(node, Loop) or (isinstance(node, Branch) and isinstance(node.target, Block)):
                found.update((bound, min(of(arg), found.get(bound, of(arg)))) for bound, arg in passed_along(node))
        elif node.opcode is opcodes.ADDRESS:
            found[node] = limits.WIDEST_ACCESS
        elif node.opcode in _ADDING:
            found[node] = min(map(of, node.args[-2:]))
        elif node.opcode is opcodes.BOUNDED:
            found[node] = of(node.args[0])
        elif node.opcode is opcodes.AND:
            found[node] = max(map(of_factor, node.args))
        elif node.opcode is opcodes.MUL:
            found[node] = min(math.prod(map(of_factor, node.args)), limits.WIDEST_ACCESS)
        elif node.opcode is opcodes.SHL:
            found[node] = min(of(node.args[0]) << (integer_of(node.args[1]) or 0) % 64, limits.WIDEST_ACCESS)
    return found


def _accesses(body: Sequence[Node], *, is_in_loop: bool) -> Iterator[tuple[Op, bool]]:
    """Each plain load and store, and whether a loop encloses it."""
    for node in body:
        if isinstance(node, Op):
            if node.opcode is opcodes.LOAD or node.opcode is opcodes.STORE:
                yield node, is_in_loop
        elif isinstance(node, (Block, Loop)):
            yield from _accesses(node.body, is_in_loop=is_in_loop or isinstance(node, Loop))

"""Finds the arrays whose accesses a GPU can make faster, if the launch proves something of where they lie.

A kernel with roles has none but records. Its copies are wide already, and a load that ptxas could move earlier would
take the sums' registers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Block, Function, Loop, Node, Op, Value, is_op, used_atomics, walk
from warpforth.ir.types import Array, Pointer, Scalar, Space


def joinable_records(params: Iterable[Scalar | Array]) -> frozenset[str]:
    """The arrays of records that are all better aligned than they must be, if the first is."""
    records = (param for param in params if param.dtype.is_record)
    return frozenset(each.name for each in records if each.dtype.size % (2 * each.dtype.alignment) == 0)


def joinable_arrays(function: Function) -> frozenset[str]:
    """The other arrays in which a thread may access neighbours: it makes several narrow loads, or several stores."""
    counts = Counter[tuple[Array, object]]()
    for op, is_repeated in () if function.roles else _accesses(function.body, is_in_loop=False):
        if op.attribute_as(Access).width < limits.WIDEST_ACCESS:
            for array in global_arrays_at(op.args[-1]):
                counts[array, op.opcode] += 1 + is_repeated
    repeated = {array for (array, _), count in counts.items() if count > 1 and not array.dtype.is_record}
    return frozenset(param.name for param in function.params if param in repeated)


def read_only_arrays(function: Function) -> frozenset[str]:
    """The arrays that a kernel loads and never writes.

    One with a fence, or that reads an atomic's result, has none: it may wait for another kernel to write them.
    """
    ops = [node for node in walk(function.body) if isinstance(node, Op)]
    has_atomics = any(op.opcode in opcodes.ATOMICS for op in ops)
    if function.roles or any(is_op(op, opcodes.FENCE) for op in ops) or (has_atomics and used_atomics(function.body)):
        return frozenset()
    loaded = {array for op in ops if op.opcode is opcodes.LOAD for array in global_arrays_at(op.args[-1])}
    return frozenset(array.name for array in (loaded - function.written).intersection(function.params))


def global_arrays_at(address: Value) -> frozenset[Array]:
    """The arrays in global memory that an address may point into, if those are known."""
    type = address.type
    return type.arrays if isinstance(type, Pointer) and type.space is Space.GLOBAL else frozenset()


def _accesses(body: Sequence[Node], *, is_in_loop: bool) -> Iterator[tuple[Op, bool]]:
    """Each plain load and store, and whether a loop encloses it."""
    for node in body:
        if isinstance(node, (Block, Loop)):
            yield from _accesses(node.body, is_in_loop=is_in_loop or isinstance(node, Loop))
        elif isinstance(node, Op) and node.opcode in (opcodes.LOAD, opcodes.STORE):
            yield node, is_in_loop

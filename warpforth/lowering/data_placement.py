"""Decides where an inlined kernel's data lies.

Data that nothing writes becomes a table in global memory, which all threads share. The rest is private, and the kernel
starts by giving it its initial contents.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.frontend.kinds import BaseKind, Kinds, arrays_of
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.builder import Builder
from warpforth.ir.loop_builder import for_each_offset
from warpforth.ir.nodes import Const, Node, Op, Value, data_at, operands, ops_in, walk
from warpforth.ir.probes import probes_hidden
from warpforth.ir.types import Array, Space
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.typer import UntypableError
from warpforth.text import quoted
from warpforth.words.data import FOR_LARGE_DATA

_CELL, _BYTE = Access(dtypes.I64), Access(dtypes.U8)
_MOST_STORES = 32  # that initialise one array. With more, it is copied from a table.
_COPIES = (opcodes.MOVE, opcodes.COPY_ASYNC)


class PlacedData(NamedTuple):
    body: list[Node]
    private: tuple[Array, ...] = ()
    tables: tuple[Array, ...] = ()


def place_data(body: list[Node], header_private: Sequence[Array]) -> PlacedData:
    """Places the data that a body uses, and changes the body to match. Raises `UntypableError`.

    `header_private` are the arrays that headers declare, which count towards the limit on private memory if used.
    """
    ops = ops_in(body)
    first_uses: dict[Array, Op] = {}
    for op in ops:
        if op.opcode is opcodes.ADDRESS and (array := data_at(op)):
            first_uses.setdefault(array, op)
    if not first_uses:
        return PlacedData(body)
    kinds = KernelKinds(body)
    with probes_hidden(body):
        untraced = ops_in(body)
        _require_known_addresses(untraced, kinds)
        written = _in_private_memory(body, untraced, kinds)
    tables = {array: _as_table(array) for array in first_uses if array not in written}
    for op in ops:
        if (array := data_at(op)) and array in tables:
            op.attribute = tables[array]
    named = {op.attribute for op in ops if op.opcode in (opcodes.ADDRESS, opcodes.INDEX)}
    total, build = sum(array.size for array in header_private if array in named), Builder()
    private = tuple(array for array in first_uses if array in written)
    for array in private:
        build.site, total = first_uses[array].site, total + array.size
        if total > limits.PRIVATE_BYTES:
            complaint = (
                f"is written, and brings private memory to {total:,} bytes: the most is {limits.PRIVATE_BYTES:,}"
            )
            raise UntypableError("limit-exceeded", build.site, complaint, FOR_LARGE_DATA)
        if table := _initialise(build, array):
            tables[array] = table
    return PlacedData([*build.body, *body], private, tuple(tables.values()))


def _as_table(array: Array) -> Array:
    return array._replace(space=Space.GLOBAL)


def _addresses(op: Op) -> Sequence[Value]:
    """The addresses that an operation goes through. Of two, it writes the last."""
    return op.args if op.opcode in _COPIES else op.args[-1:] if op.opcode in opcodes.ACCESSES else ()


def _data_in(kinds: Kinds, value: Value) -> Iterator[Array]:
    return (each for each in kinds.of(value) if isinstance(each, Array) and each.is_data)


def _require_known_addresses(ops: Sequence[Op], kinds: Kinds) -> None:
    """Refuses an access whose array is unknown, if it may be data, which such an address cannot reach."""
    lost: set[Array] = set()
    for op in ops:
        if op.opcode in opcodes.WRITES or BaseKind.OPAQUE in kinds.of(op):
            values = op.args[:-1] if op.opcode in opcodes.ACCESSES else op.args
            lost.update(array for value in values for array in _data_in(kinds, value))
    for op in ops:
        for address in _addresses(op):
            if not arrays_of(kinds.of(address)) and (possible := set(_data_in(kinds, address)) or lost):
                name = quoted(min(array.name for array in possible))
                complaint = f"may use an address in {name}, but which array it is in is not known here"
                note = (
                    "an address loses its array in a table, in arithmetic other than `+` and `-`, and where it meets a "
                    "number or an address in other memory: keep an index, and add it to the name"
                )
                raise UntypableError("unknown-array", op.site, complaint, note)


def _in_private_memory(body: Sequence[Node], ops: Sequence[Op], kinds: Kinds) -> set[Array]:
    """Finds the data that may be written, and the data that shares an address with a private array."""
    changing = {*opcodes.WRITES, *_COPIES, opcodes.ATOMIC_LOAD}  # LLVM cannot select an atomic load from a table
    stores = (op for op in ops if op.opcode in changing)
    written = {array for op in stores for array in _data_in(kinds, op.args[-1])}
    groups = {
        arrays for node in walk(body) for value in operands(node) if len(arrays := arrays_of(kinds.of(value))) > 1
    }
    while joined := [group for group in groups if any(array in written or not array.is_data for array in group)]:
        groups.difference_update(joined)
        written.update(*joined)
    return written


def _initialise(build: Builder, array: Array) -> Array | None:
    """Emits the stores of private data's initial contents, and returns the table that they copy, if any."""
    contents = array.contents or b""
    whole = len(contents) - len(contents) % _CELL.width
    places = [(offset, _CELL) for offset in range(0, whole, _CELL.width)]
    places += [(offset, _BYTE) for offset in range(whole, len(contents))]
    stores = [(offset, access) for offset, access in places if any(contents[offset : offset + access.width])]

    def address(within: Array, offset: Value | int) -> Value:
        return build.op(opcodes.ADD, build.op(opcodes.ADDRESS, attribute=within), offset)

    def copy(offset: Value) -> None:
        value = build.op(opcodes.LOAD, address(_as_table(array), offset), attribute=_CELL)
        build.op(opcodes.STORE, value, address(array, offset), attribute=_CELL)

    if is_copied := len(stores) > _MOST_STORES:
        for_each_offset(build, Const(whole), _CELL.width, copy)
    for offset, access in stores:
        if not is_copied or access is _BYTE:
            value = int.from_bytes(contents[offset : offset + access.width], "little", signed=True)
            build.op(opcodes.STORE, value, address(array, offset), attribute=access)
    return _as_table(array) if is_copied else None

"""Keeps the contents of variables, tables and declared arrays from one phrase to the next.

A phrase is compiled with its data as a kernel would have it, except that the data starts as the last phrase left it,
and is handed back at the end. So nothing changes here unless the phrase finishes.
"""

import struct
from collections import ChainMap
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpforth import dtypes, limits
from warpforth.debugger.phrases.cells import Address, Cell, address_in, input_named
from warpforth.debugger.phrases.checking import Phrase
from warpforth.debugger.phrases.code import Code, Printed, arrays_in
from warpforth.debugger.phrases.reports import Result, own_lane
from warpforth.dtypes import CELL_BYTES
from warpforth.frontend.program.includes import is_standard
from warpforth.interactive.repl.output import Lanes
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.builder import Builder
from warpforth.ir.loop_builder import for_each_offset
from warpforth.ir.nodes import Const, Loop, Node, Op, Value, data_at, walk
from warpforth.ir.types import Array, Scalar, Space
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.variables import promote_variables

# An array's bytes in each lane, or in them all. A variable may hold an address instead, which keeps its array.
Contents = Sequence[bytes | Address]

_Item = TypeVar("_Item")
_CELL, _BYTE, _FLOAT = Access(dtypes.I64), Access(dtypes.U8), Access(dtypes.F64)
_STORES = opcodes.WRITES | {opcodes.MOVE, opcodes.COPY_ASYNC}


class AllotmentError(Exception):
    """Data cannot grow as asked. The message follows the name of the word that asked."""


class Memory:
    """The contents of each array that has been changed."""

    def __init__(self) -> None:
        self.contents: ChainMap[Hashable, Contents] = ChainMap()

    def __getitem__(self, array: Array) -> Contents:
        return self.contents.get(_key(array)) or _initial(array)

    def __setitem__(self, array: Array, contents: Contents) -> None:
        self.contents[_key(array)] = merged(contents)

    def current(self, array: Array) -> Array:
        """Data at its present size, with the first lane's bytes as its initial ones. Any other array is unchanged."""
        if not array.is_data:
            return array
        first = self[array][0]
        return Array.of_data(array.name, first if isinstance(first, bytes) else bytes(CELL_BYTES), _library(array))

    def allot(self, array: Array, lanes: Sequence[Sequence[Printed]]) -> None:
        """Adds to data, as the words that each lane ran ask. Raises `AllotmentError`."""
        grown = []
        for lane, actions in enumerate(lanes):
            if isinstance(before := in_lane(self[array], lane), Address):
                raise AllotmentError("would make a table of a variable that holds an address")
            data = bytearray(before)
            for printout, values in actions:
                _allot(data, printout.text, *values)
            grown.append(bytes(data))
        if len(set(map(len, grown))) > 1:
            raise AllotmentError("would give the data a different size in each lane")
        self[array] = grown


def _initial(array: Array) -> Contents:
    return [array.contents or bytes(array.size)]


def _library(array: Array) -> str:
    """Tells data apart from any other of its name. A string belongs to no library, so its text does that."""
    return array.library or repr(array.contents)


def _key(array: Array) -> Hashable:
    return (_library(array), array.name) if array.is_data else array


def _allot(data: bytearray, word: str, value: Cell = 0) -> None:
    if isinstance(value, Address):
        raise AllotmentError("would put an address in a table, where it loses its array: keep an index")
    if word in (",", "F,"):
        data += cell_bytes(value)
    elif word == "C,":
        data.append(int(value) & 0xFF)
    else:
        size = len(data) + (-len(data) % CELL_BYTES if word == "ALIGN" else int(value))
        if not 0 <= size <= limits.TABLE_BYTES:
            raise AllotmentError(f"would give the data {size:,} bytes, and it may have 0 to {limits.TABLE_BYTES:,}")
        data[size:] = bytes(max(size - len(data), 0))


def cell_bytes(number: int | float) -> bytes:
    return struct.pack("<d" if isinstance(number, float) else "<q", number)


def cell_contents(cells: Lanes) -> Contents:
    return [cell if isinstance(cell, Address) else cell_bytes(cell) for cell in cells]


def merged(lanes: Sequence[_Item]) -> Sequence[_Item]:
    """A single item, if every lane has the same. Floats are the same if their bits are."""
    distinct = {cell_bytes(each) if isinstance(each, float) else each for each in lanes} if len(lanes) > 1 else ()
    return lanes if len(distinct) > 1 else lanes[:1]


def in_lane(lanes: Sequence[_Item], lane: int) -> _Item:
    return lanes[lane if len(lanes) > 1 else 0]


class Transfer:
    """Carries the stack and the data into one phrase, and back out."""

    def __init__(self, memory: Memory, lanes: int) -> None:
        self._memory, self._lanes = memory, lanes
        self._inputs: dict[str, Sequence[int | float]] = {}
        self._buffers: dict[Array, NDArray[Any]] = {}  # by the param that each is passed as
        self._returned: dict[Array, NDArray[Any]] = {}  # those that are read back, by their own arrays
        self._variables: list[Array] = []  # whose values follow the phrase's own results

    def value_of(self, build: Builder, cells: Lanes) -> Value:
        """Emits what gives each lane its own of some cells."""
        addresses = [cell for cell in cells if isinstance(cell, Address)]
        if not addresses:
            return self._number(build, [cell for cell in cells if not isinstance(cell, Address)])
        offset = self._number(build, [each.offset for each in addresses])
        first, *others = arrays = list(dict.fromkeys(each.array for each in addresses))
        value = address_in(build, self._memory.current(first), offset)
        for number, array in enumerate(others, 1):
            is_chosen = build.op(
                opcodes.EQ, self._number(build, [arrays.index(each.array) for each in addresses]), number
            )
            value = build.op(opcodes.SELECT, is_chosen, address_in(build, self._memory.current(array), offset), value)
        return value

    def _number(self, build: Builder, numbers: Sequence[int | float]) -> Value:
        if len(merged(numbers)) == 1:
            return Const(numbers[0])
        self._inputs[name := str(len(self._inputs))] = numbers
        return input_named(build, name, is_float=isinstance(numbers[0], float))

    def compile(self, phrase: Phrase) -> Code:
        """Raises `CompileError`."""
        body, precision = phrase.body, phrase.surroundings.header.precision
        ops = [node for node in walk(body) if isinstance(node, Op)]
        _refuse_params(phrase, ops)
        for op in ops:
            if op.opcode is opcodes.ADDRESS:
                op.attribute = self._memory.current(op.attribute_as(Array))
        before, after = Builder(precision), Builder(precision)
        before.site = after.site = phrase.site
        floats = _only_floats_in(ops)
        accesses: dict[Array, Access] = {}  # each array that the phrase can reach, with how it is moved if a variable
        # Loading a variable may name another array, which an address in it points into.
        while pending := [each for each in arrays_in([*before.body, *body]) if each not in accesses]:
            for array in pending:
                accesses[array] = _FLOAT if array in floats else _CELL
                self._load(before, array, accesses[array])
        changed = accesses if any(op.opcode in _STORES for op in ops) else {}
        self._variables = list(filter(_is_variable, changed))
        for array in self._variables:
            value = after.op(opcodes.LOAD, after.op(opcodes.ADDRESS, attribute=array), attribute=accesses[array])
            after.op(opcodes.PRINT, value, attribute=Result())
        after.body = promote_variables([*before.body, *body, *after.body], precision)
        written = _written_in(after.body)
        for array in changed:
            if _is_shared(array) or (array in written and array.space is Space.PRIVATE and not _is_variable(array)):
                self._returned[array] = self._copy(after, array, is_inward=False)
        return Code(phrase, after.body, self._lanes)

    def _load(self, build: Builder, array: Array, access: Access) -> None:
        """Emits what gives an array the contents that its initial bytes cannot."""
        if _is_shared(array):
            self._copy(build, array, is_inward=True)
        elif array.space is Space.PRIVATE and (contents := self._memory[array]) != _initial(array):
            if _is_variable(array):
                form = "<d" if access is _FLOAT else "<q"
                cells = [each if isinstance(each, Address) else struct.unpack(form, each)[0] for each in contents]
                address = build.op(opcodes.ADDRESS, attribute=array)
                build.op(opcodes.STORE, self.value_of(build, cells), address, attribute=access)
            else:
                self._copy(build, array, is_inward=True)

    def _copy(self, build: Builder, array: Array, *, is_inward: bool) -> NDArray[Any]:
        """Emits a copy between an array and a new buffer. Every lane copies all of a shared array, alike."""
        copies = 1 if array.space is Space.SHARED else self._lanes
        buffer = _buffer(self._memory[array], array.size, copies)
        param = Array(f"copy {len(self._buffers)}", dtypes.I64, buffer.shape[:2], Space.GLOBAL)
        self._buffers[param] = buffer
        start, lane = build.op(opcodes.ADDRESS, attribute=array), own_lane(build, copies)

        def copy(offset: Value, access: Access, byte: int = 0) -> None:
            cell = build.op(opcodes.INDEX, build.op(opcodes.SHR, offset, 3), lane, attribute=param)
            ends = [build.op(opcodes.ADD, start, offset), build.op(opcodes.ADD, cell, byte) if byte else cell]
            source, target = reversed(ends) if is_inward else ends
            build.op(opcodes.STORE, build.op(opcodes.LOAD, source, attribute=access), target, attribute=access)

        if copies < self._lanes:  # which keeps the lanes in one vector, and so in step
            build.op(opcodes.WARP_SYNC)
        whole = array.size - array.size % CELL_BYTES
        if whole:
            for_each_offset(build, Const(whole), CELL_BYTES, lambda offset: copy(offset, _CELL))
            (loop,) = (node for node in walk(build.body[-1:]) if isinstance(node, Loop))
            loop.stays_rolled = True  # unrolling would take longer than it saved
        for offset in range(whole, array.size):
            copy(Const(offset), _BYTE, offset - whole)
        return buffer

    def run(self, code: Code, timeout: float | None) -> list[Lanes]:
        """Runs the phrase, keeps the data that it changed, and returns what it left. Raises `KernelFault`."""
        inputs = [[self._inputs[name][lane] for name in code.inputs] for lane in range(self._lanes)]
        lanes = code.run(inputs, self._buffers, timeout)
        results = [merged(list(cells)) for cells in zip(*lanes, strict=True)]
        for array in reversed(self._variables):
            self._memory[array] = cell_contents(results.pop())
        for array, buffer in self._returned.items():
            self._memory[array] = [own.tobytes()[: array.size] for own in buffer.swapaxes(0, 1)]
        return results


def _is_shared(array: Array) -> bool:
    """The standard library keeps nothing in its own shared arrays from one call to the next."""
    return array.space is Space.SHARED and not is_standard(array.library)


def _only_floats_in(ops: Sequence[Op]) -> set[Array | None]:
    """The data whose first cell is accessed only as a float."""
    accesses = [(data_at(op.args[-1]), op.attribute) for op in ops if op.opcode in opcodes.ACCESSES]
    return {array for array, _ in accesses} - {array for array, access in accesses if access != _FLOAT}


def _is_variable(array: Array) -> bool:
    return array.is_data and array.size == CELL_BYTES


def _buffer(contents: Contents, size: int, lanes: int) -> NDArray[Any]:
    """Bytes by cell and then by lane, so that a warp copies each cell as one vector."""
    buffer = np.zeros((-(-size // CELL_BYTES), lanes, CELL_BYTES), np.uint8)
    for lane in range(lanes):
        own = in_lane(contents, lane)
        assert isinstance(own, bytes)
        buffer[:, lane].flat[:size] = np.frombuffer(own, np.uint8)
    return buffer


def _written_in(body: Sequence[Node]) -> set[Array]:
    kinds = KernelKinds(body)
    targets = (op.args[-1] for op in walk(body) if isinstance(op, Op) and op.opcode in _STORES)
    return {each.whole for address in targets for each in kinds.of(address) if isinstance(each, Array)}


def _refuse_params(phrase: Phrase, ops: Sequence[Op]) -> None:
    for op in ops:
        name = op.attribute
        if type(name) in (Scalar, BlockRole) or (isinstance(name, Array) and name.space is Space.GLOBAL):
            advice = "`warpforth run` and `warpforth trace` launch a kernel on its sample data"
            raise phrase.surroundings.refusal(op.site, "bad-header", "needs what only a launch passes", advice)

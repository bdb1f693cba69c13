"""The graph: values, and control flow in the manner of WebAssembly.

A `Branch` leaves a `Block` or repeats a `Loop`; nothing else transfers control. The body of either
never runs off its end, and a loop's one back edge is the last node of its body. A value made inside
a block is seen outside only through the block's results, which is what lets threads leave a loop
at different times.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from warpforth import limits
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, LaneGroup, PanelFill, Register
from warpforth.ir.block_tiles import BlockRole, Pipe
from warpforth.ir.opcodes import Opcode
from warpforth.ir.strides import StrideUse
from warpforth.ir.types import Array, Basic, Pointer, Precision, Scalar, Type

Number = int | float | bool
_Attribute = TypeVar("_Attribute")

_TILE_ROW_ALIGNMENT = 16

next_serial = itertools.count().__next__


class Value:
    """An SSA value. A plain `Value` is a word's input, a loop's param, or the result of a block or a call."""

    __slots__ = ("serial", "type")

    def __init__(self, type: Type = Basic.CELL) -> None:
        self.type = type
        self.serial = next_serial()


class Const(Value):
    """A constant. It is not a node of any body, and so can be used anywhere."""

    __slots__ = ("value",)

    def __init__(self, value: Number) -> None:
        self.type = _CONSTANT_TYPES[type(value)]
        self.serial = -1
        self.value = value


_CONSTANT_TYPES = {int: Basic.INT, float: Basic.FLOAT, bool: Basic.BOOL}


class Op(Value):
    """An operation, which is also the value that it computes.

    In every node, `site` is the word that it came from: a token in a word's graph, and a `Site` in a kernel's.
    """

    __slots__ = ("args", "attribute", "opcode", "site")

    def __init__(self, opcode: Opcode, args: Sequence[Value], type: Type, attribute: Hashable, site: Any) -> None:
        self.type = type
        self.serial = next_serial()
        self.opcode = opcode
        self.args = args
        self.attribute = attribute
        self.site = site

    def attribute_as(self, wanted: type[_Attribute]) -> _Attribute:
        """The attribute, which must be of this class."""
        assert isinstance(self.attribute, wanted), f"{self.opcode.name} has no {wanted.__name__}"
        return self.attribute


@dataclass(eq=False, slots=True)
class Call:
    """A call of a defined word. Inlining removes every call."""

    callee: Any
    args: Sequence[Value]
    results: Sequence[Value]
    site: Any
    below: Sequence[Value] = ()  # the rest of the stack, if the callee prints it with `.S`


@dataclass(eq=False, slots=True)
class Block:
    """A body that branches leave. Each passes the values of `results`, and control goes on after the block."""

    results: list[Value] = field(default_factory=list)
    body: list[Node] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Loop:
    """A body that repeats. `params` start as `inits`, and only a branch to an enclosing block leaves it."""

    params: list[Value]
    inits: list[Value]
    site: Any
    body: list[Node] = field(default_factory=list)
    unrolls: bool = False  # whether `UNROLL` asks for that
    stays_rolled: bool = False  # whether LLVM is kept from unrolling it
    starts_below_limit: bool = False  # whether its index is sure to, as after `+DO`

    @property
    def back_edge(self) -> Branch | None:
        last = self.body[-1]
        return last if isinstance(last, Branch) and last.target is self else None


@dataclass(eq=False, slots=True)
class Branch:
    """Leaves an enclosing block or repeats a loop, passing `args`. With a condition, it does so only if that holds."""

    target: Block | Loop
    args: list[Value]
    condition: Value | None
    site: Any

    @property
    def bound(self) -> list[Value]:
        """The values that receive `args`."""
        return self.target.results if isinstance(self.target, Block) else self.target.params


@dataclass(eq=False, slots=True)
class Exit:
    """Ends the thread. Later barriers do not wait for it."""

    site: Any


Node = Op | Call | Block | Loop | Branch | Exit


class _Reference(NamedTuple):
    """One operation's use of one address."""

    address: Pointer
    alignment: int
    writes: bool


def _references(op: Op) -> Iterator[_Reference]:
    if op.opcode is opcodes.TILE_LOAD:
        uses, alignment = [(op.args[0], False)], _TILE_ROW_ALIGNMENT
    elif op.opcode is opcodes.COPY_ASYNC or op.opcode in opcodes.ACCESSES:
        is_copy = op.opcode is opcodes.COPY_ASYNC
        uses = [(op.args[0], False), (op.args[1], True)] if is_copy else [(op.args[-1], op.opcode in opcodes.WRITES)]
        alignment = min(op.attribute_as(Access).width, limits.WIDEST_ACCESS)  # a tile moves in several accesses
    elif op.opcode is opcodes.SUM_STORE:
        uses, alignment = [(op.args[1], True)], 1
    else:
        return
    for address, writes in uses:
        if isinstance(address.type, Pointer):
            yield _Reference(address=address.type, alignment=alignment, writes=writes)


def _reads_position(op: Op) -> bool:
    if op.opcode is opcodes.REGISTER:
        return not op.attribute_as(Register).is_extent
    return op.opcode is opcodes.TILE_LOAD  # each lane loads its own share


@dataclass(frozen=True, eq=False)
class Function:
    """A whole kernel: typed, with every word inlined."""

    name: str
    params: tuple[Scalar | Array, ...]  # and then the scratch arrays, and the hidden scalars of `layout_params`
    shared: tuple[Array, ...]
    private: tuple[Array, ...]
    body: list[Node]
    site: Site
    precision: Precision
    block: limits.Dim3 | None  # the block's shape, if the header allows only one
    tables: tuple[Array, ...] = ()  # the data that nothing writes, which all threads share
    stride_uses: tuple[tuple[str, StrideUse], ...] = ()  # what the body needs of each strided array, by its name
    roles: tuple[BlockRole, ...] = ()
    pipes: tuple[Pipe, ...] = ()

    @property
    def arrays(self) -> tuple[Array, ...]:
        return tuple(param for param in self.params if isinstance(param, Array)) + self.shared + self.private

    def reached_by(self, address: Pointer) -> tuple[Array, ...]:
        """The arrays that an address can point into."""
        if len(address.arrays) == 1:
            return tuple(address.arrays)
        if any(array.is_data for array in address.arrays):
            return tuple(array for array in (*self.private, *self.tables) if array in address.arrays)
        in_space = (array for array in self.arrays if array.space is address.space)
        return tuple(array for array in in_space if not address.arrays or array in address.arrays)

    @cached_property
    def threads_may_end(self) -> bool:
        """Whether a thread can end early, by `EXIT`."""
        return any(isinstance(node, Exit) for node in walk(self.body))

    @cached_property
    def prints(self) -> bool:
        return opcodes.PRINT in opcodes_in(self.body)

    @cached_property
    def windowed(self) -> tuple[Array, ...]:
        """The arrays that fill a panel or take a sum."""
        ops = ops_in(self.body) if self.roles else []
        found = {op.attribute_as(PanelFill).array for op in ops if op.opcode is opcodes.PANEL_FILL}
        found |= {op.attribute_as(Array) for op in ops if op.opcode is opcodes.SUM_STORE}
        return tuple(array for array in self.arrays if array in found)

    @cached_property
    def first_position_read(self) -> Site | None:
        """The first word that depends on which thread of the launch runs it, if any does."""
        return next((node.site for node in walk(self.body) if isinstance(node, Op) and _reads_position(node)), None)

    @cached_property
    def written(self) -> frozenset[Array]:
        """The arrays that the kernel may write."""
        return frozenset(array for each in self._accesses if each.writes for array in self.reached_by(each.address))

    @cached_property
    def alignments(self) -> dict[Array, int]:
        """The alignment that each array's start needs: the width of the widest access that is known to reach it."""
        widest = {array: array.dtype.alignment for array in (*self.arrays, *self.tables)}
        for address, width, _ in self._accesses:
            widest.update({array: width for array in address.arrays if width > widest[array]})
        return widest

    @cached_property
    def _accesses(self) -> set[_Reference]:
        return {reference for op in ops_in(self.body) if not op.opcode.pure for reference in _references(op)}


def walk(body: Sequence[Node]) -> Iterator[Node]:
    """Yields every node in the order of the source, with a block or a loop before its body."""
    pending = [iter(body)]
    while pending:
        for node in pending[-1]:
            yield node
            if type(node) is not Op and isinstance(node, (Block, Loop)):  # `isinstance` is slow to say no
                pending.append(iter(node.body))
                break
        else:
            pending.pop()


def ops_in(body: Sequence[Node]) -> list[Op]:
    """The operations that `walk` yields, in a third of the time."""
    ops, pending = [], [iter(body)]
    while pending:
        for node in pending[-1]:
            if type(node) is Op:
                ops.append(node)
            elif isinstance(node, (Block, Loop)):
                pending.append(iter(node.body))
                break
        else:
            pending.pop()
    return ops


def opcodes_in(body: Sequence[Node]) -> set[Opcode]:
    return {op.opcode for op in ops_in(body)}


def structures_in(body: Sequence[Node]) -> list[Block | Loop]:
    """The blocks and loops, in the order of `walk`."""
    found, pending = [], [iter(body)]
    while pending:
        for node in pending[-1]:
            if type(node) is not Op and isinstance(node, (Block, Loop)):
                found.append(node)
                pending.append(iter(node.body))
                break
        else:
            pending.pop()
    return found


def loops_in(body: Sequence[Node]) -> list[Loop]:
    return [node for node in structures_in(body) if isinstance(node, Loop)]


def operands(node: Node) -> Sequence[Value]:
    if isinstance(node, (Op, Call)):
        return node.args
    if isinstance(node, Loop):
        return node.inits
    if isinstance(node, Branch):
        return node.args if node.condition is None else [node.condition, *node.args]
    return ()


def passed_along(edge: Branch | Loop) -> Iterator[tuple[Value, Value]]:
    """Each value that a branch, or the entry to a loop, binds, with the argument that it gets."""
    bound, args = (edge.params, edge.inits) if isinstance(edge, Loop) else (edge.bound, edge.args)
    return zip(bound, args, strict=True)


def is_op(value: object, opcode: Opcode) -> bool:
    return type(value) is Op and value.opcode is opcode


def integer_of(value: Value) -> int | None:
    """The number, if the value is an integer constant."""
    return int(value.value) if type(value) is Const and value.type is opcodes.INT else None


def data_at(value: object) -> Array | None:
    """The data whose start a value is, if it is that."""
    if isinstance(value, Op) and value.opcode is opcodes.ADDRESS and value.attribute_as(Array).is_data:
        return value.attribute_as(Array)
    return None


def group_size(op: Op) -> int:
    """How many lanes a warp word spans."""
    return op.attribute.size if isinstance(op.attribute, LaneGroup) else limits.WARP


def allow_nesting(depth: int) -> None:
    """Raises Python's recursion limit, if the passes need that for a source that nests `depth` structures deep."""
    frames_for_each_level = 12
    if depth > 24:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + frames_for_each_level * limits.NESTING))


def acquiring_atomics(body: Sequence[Node]) -> set[Op]:
    """The atomics that need acquire ordering: those whose result is used, in a kernel that can release."""
    can_release = not opcodes_in(body).isdisjoint((opcodes.FENCE, opcodes.ATOMIC_STORE))
    return used_atomics(body) if can_release else set()


def used_atomics(body: Sequence[Node]) -> set[Op]:
    """The atomics whose result is used."""
    used = (value for node in walk(body) for value in operands(node))
    return {value for value in used if isinstance(value, Op) and value.opcode in opcodes.ATOMICS}

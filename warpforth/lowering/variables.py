"""Keeps variables in SSA values, where the inlined kernel only loads and stores them by name.

This comes before types are assigned, so an address in a variable keeps its array, and every analysis sees its value.
"""

import struct
from collections.abc import Iterator, Sequence

from warpforth import dtypes, limits
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.attributes import Access, Probe
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value, data_at, operands, ops_in, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.probes import probes_hidden
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Basic, Precision

_PLAIN_ACCESSES = (opcodes.LOAD, opcodes.STORE, opcodes.ACCUMULATE)
_UNUSED = Const(0)


def promote_variables(body: list[Node], precision: Precision) -> list[Node]:
    """Rewrites an inlined body without the cells of data whose addresses go nowhere but to their loads and stores."""
    if not any(data_at(op) for op in ops_in(body) if op.opcode is opcodes.ADDRESS):
        return body
    with probes_hidden(body):
        initial = _initial_values(body)
    return _Promoter(body, initial, precision).rewrite(body) if initial else body


def _initial_values(body: Sequence[Node]) -> dict[Array, Value]:
    """Finds the variables that can be promoted, each with its first value."""
    uses: dict[Array, set[dtypes.DType | None]] = {}  # the types that are moved, and None for any other use
    for node in walk(body):
        args = operands(node)
        for position, arg in enumerate(args):
            if (array := data_at(arg)) and array.size == dtypes.CELL_BYTES:
                moved = None
                if isinstance(node, Op) and node.opcode in _PLAIN_ACCESSES and position == len(args) - 1:
                    access = node.attribute_as(Access)
                    moved = (access.dtype or array.dtype) if access.elements == 1 else None
                uses.setdefault(array, set()).add(moved)
    return {
        array: Const(*struct.unpack("<d" if dtypes.F64 in moved else "<q", array.contents or b""))
        for array, moved in uses.items()
        if moved in ({dtypes.I64}, {dtypes.F64})
    }


class _Promoter(Rewriter):
    """Gives each block a result, and each loop a param, for each variable that it stores to."""

    stage = Stage.INLINED

    def __init__(self, body: list[Node], initial: dict[Array, Value], precision: Precision) -> None:
        super().__init__(precision)
        self._current = initial  # the new value of each variable, at the point that is being copied
        self._carried: dict[Value, Array] = {}  # the variable of each result and param that was added
        self._added: dict[Block | Loop, list[Value]] = {}
        self._loops: dict[int, Loop] = {}  # by the id of each one's body
        self._probes: dict[Array, Probe] = {}  # in a traced kernel
        self._passed = 0
        self._add_carriers(body)
        for node in walk(body):
            if isinstance(node, Branch):  # `supply` ignores these arguments, which need only differ from the params
                self._count(node.site, len(self._added[node.target]))
                node.args = [_UNUSED] * len(self._added[node.target]) + node.args

    def _add_carriers(self, body: Sequence[Node]) -> dict[Array, None]:
        """Adds the results and the params to the old graph, and returns the variables that a body stores to."""
        stored: dict[Array, None] = {}
        for node in body:
            if isinstance(node, (Block, Loop)):
                inner = self._add_carriers(node.body)
                stored |= inner
                self._count(self.site, len(inner))
                added = self._added[node] = [Value() for _ in inner]
                self._carried.update(zip(added, inner, strict=True))
                if isinstance(node, Block):
                    node.results[:0] = added
                else:  # a counted loop's index stays its last param
                    node.params[:0], node.inits[:0] = added, [_UNUSED] * len(added)
                    self._loops[id(node.body)] = node
            elif isinstance(node, Op) and node.opcode in opcodes.WRITES and (array := self._variable_of(node)):
                stored[array], self.site = None, node.site
        return stored

    def _count(self, site: Site, values: int) -> None:
        self._passed += values
        if self._passed > limits.NODES:
            raise TooLargeError(site, f"branches and loops pass on variables more than {limits.NODES:,} times")

    def _variable_of(self, access: Op) -> Array | None:
        array = data_at(access.args[-1])
        return array if array in self._current else None

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return [self._current[self._carried[bound]]] if bound in self._carried else super().supply(bound, arg)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """Yields a body's nodes. At the start of a loop and after a block, the variables take the values passed."""
        if loop := self._loops.get(id(body)):
            self._take_values_of(loop)
        for node in body:
            yield node
            if isinstance(node, Block):
                self._take_values_of(node)

    def _take_values_of(self, structure: Block | Loop) -> None:
        self._current.update((self._carried[each], self.value(each)) for each in self._added[structure])

    def rewrite_op(self, old: Op) -> Value:
        if isinstance(probe := old.attribute, Probe) and probe.variable and probe.variable in self._current:
            self._probes[probe.variable] = probe
            return self.op(old.opcode, self._current[probe.variable], attribute=probe)
        array = self._variable_of(old) if old.opcode in _PLAIN_ACCESSES else None
        if array is None:
            return super().rewrite_op(old)
        if old.opcode is not opcodes.LOAD:
            value, is_float = self.value(old.args[0]), old.attribute_as(Access).dtype == dtypes.F64
            if old.opcode is opcodes.ACCUMULATE:
                value = self.op(opcodes.FADD if is_float else opcodes.ADD, self._current[array], value)
            elif is_float and value.type is not Basic.FLOAT:
                value = self.op(opcodes.CAST_LIKE, value, 0.0)
            self._current[array] = value
            if array in self._probes:
                self.op(opcodes.PROBE, value, attribute=self._probes[array])
        return self._current[array]

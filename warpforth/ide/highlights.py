"""Document highlights, which tell the uses that write a name from those that read it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.kinds import InField, Input, Kind, Sum, is_integer
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.resolved_tokens import Assignment, NamedValue, ValueAssignment
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.navigation import Symbol, SymbolKind, matching_words_at, occurrences, symbol_at
from warpforth.ide.parts import Parts
from warpforth.ir import opcodes
from warpforth.ir.nodes import Branch, Call, Loop, Op, Value
from warpforth.ir.types import Array
from warpforth.words.block_tiles import DeclaredWord

_OTHER_WRITES = (opcodes.MOVE, opcodes.COPY_ASYNC, opcodes.PANEL_STORE)  # whose last operand says where
_NAMING = (opcodes.ADDRESS, opcodes.INDEX, opcodes.PANEL, opcodes.SUM_STORE)  # their words name an array or a panel
# The operations that give an address in the same array as one of their operands, with the operands that it may be.
_PASSED_ON = {
    **dict.fromkeys((opcodes.SUB, opcodes.ADVANCE, opcodes.FIELD, opcodes.REINTERPRET, opcodes.CAST_LIKE), slice(1)),
    **dict.fromkeys(opcodes.SHUFFLES, slice(1)),
    **dict.fromkeys((opcodes.ADD, opcodes.AND, opcodes.MIN, opcodes.MAX, *opcodes.INT_AND_FLOAT_FORMS), slice(2)),
    opcodes.SELECT: slice(1, 3),
}


class Access(Enum):
    NONE = auto()  # the word is not a name's use, as `THEN` is not
    READ = auto()
    WRITE = auto()


class Highlight(NamedTuple):
    region: Region
    access: Access


def highlights(parts: Parts, offset: int) -> list[Highlight]:
    """Returns the uses of the name at an offset, or else the words that match the word there."""
    file = parts.at(offset)
    symbol = symbol_at(file, offset)
    if symbol is None:
        return [Highlight(file.region(token), Access.NONE) for token in matching_words_at(file, offset)]
    writes = set(_writes(file, symbol))
    return [
        Highlight(use.region, Access.WRITE if use.is_declaration or use.token in writes else Access.READ)
        for part in parts
        for use in occurrences(part, symbol)
    ]


def _writes(file: File, symbol: Symbol) -> Iterable[Token]:
    if symbol.kind is SymbolKind.LOCAL and (unit := file.unit_of(symbol.declaration)):
        return (meaning.name for _, meaning in unit.parse.resolved if isinstance(meaning, Assignment))
    if isinstance(file.meaning_of(symbol.declaration), NamedValue):
        meanings = (meaning for unit in file.analysis.units for _, meaning in unit.parse.resolved)
        return (meaning.name for meaning in meanings if isinstance(meaning, ValueAssignment))
    is_memory = isinstance(file.meaning_of(symbol.declaration), (Array, DeclaredWord))
    return _Stores(file.analysis).array_words() if is_memory else ()


class _Address(NamedTuple):
    """A value that a store's address may come from."""

    unit: CheckedUnit
    value: Value
    # Whether it was reached from a call's result. An input then stands for that call's argument, and for no other's.
    is_in_a_result: bool = False


class _Stores:
    """Follows the address of each store back, through branches and calls, to the words that name its array or panel."""

    def __init__(self, analysis: Analysis) -> None:
        files = (*analysis.libraries, analysis)
        self._bodies = {word: body.unit for each in files for word, body in each.bodies.items()}
        self._incoming: dict[Value, list[Value]] = defaultdict(list)  # to a block's result or a loop's param
        self._arguments: dict[Value, list[_Address]] = defaultdict(list)  # for a word's input, at all of its calls
        self._calls: dict[Value, Call] = {}  # by each result
        self._stored: list[_Address] = []
        for unit in (*self._bodies.values(), analysis.main):
            self._index(unit)

    def _index(self, unit: CheckedUnit) -> None:
        for node in unit.graph.nodes:
            if isinstance(node, Op) and (node.opcode in opcodes.WRITES or node.opcode in _OTHER_WRITES):
                self._stored.append(_Address(unit, node.args[-1]))
            elif isinstance(node, Op) and node.opcode in (opcodes.PANEL_FILL, opcodes.BAND_FILL, opcodes.SUM_STORE):
                self._stored.append(_Address(unit, node if node.opcode is opcodes.SUM_STORE else node.args[0]))
            elif isinstance(node, (Branch, Loop)):
                bound = node.params if isinstance(node, Loop) else node.bound
                for value, arg in zip(bound, node.inits if isinstance(node, Loop) else node.args, strict=False):
                    self._incoming[value].append(arg)
            elif isinstance(node, Call) and (callee := self._bodies.get(node.callee.identity)):
                self._calls.update(dict.fromkeys(node.results, node))
                for value, arg in zip(callee.graph.inputs, node.args, strict=False):
                    self._arguments[value].append(_Address(unit, arg))

    def array_words(self) -> Iterator[Token]:
        pending, seen = self._stored.copy(), set[_Address]()
        while pending:
            address = pending.pop()
            unit, value, _ = address
            if address in seen:
                continue
            seen.add(address)
            if isinstance(value, Op) and value.opcode in _NAMING:
                yield value.site
            elif not is_integer(unit.kinds.of(value)):
                pending += self._origins(address)

    def _origins(self, address: _Address) -> Iterator[_Address]:
        value, nearby = address.value, self._incoming.get(address.value, [])
        if isinstance(value, Op) and value.opcode in _PASSED_ON:
            nearby = list(value.args[_PASSED_ON[value.opcode]])
        elif call := self._calls.get(value):
            position, callee = call.results.index(value), self._bodies[call.callee.identity]
            nearby = [call.args[-1 - depth] for depth in _inputs_in(call.callee.summary.outputs[position].kind)]
            yield from (_Address(callee, each, True) for each in callee.graph.outputs[position : position + 1])
        elif not address.is_in_a_result:
            yield from self._arguments.get(value, ())
        yield from (address._replace(value=each) for each in nearby)


def _inputs_in(kind: Kind) -> Iterator[int]:
    """Yields the depth of each input that a word's output may be, or be an offset from."""
    for each in kind:
        for term in each.plus if isinstance(each, Sum) else [each]:
            if isinstance(term, InField):
                yield from _inputs_in(frozenset({term.record}))
            elif isinstance(term, Input):
                yield term.depth

"""Expands tiles into fragments: each lane's share of a tile, in the registers that `mma.sync` works on.

An accumulator becomes eight floats, and an operand of a product four integers that hold two halves each. The CPU keeps
tiles in the same form, and emulates `ldmatrix` and `mma.sync`.
"""

from collections.abc import Iterator

from warpforth import dtypes
from warpforth.dtypes import Role, Tile
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, Access, Part, TileLoad
from warpforth.ir.nodes import Const, Node, Op, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Basic, Space

_OPERAND_ACCESS = Access(dtypes.I32, Space.SHARED, 4)
_ACCUMULATOR_ACCESS = Access(dtypes.F32, Space.PRIVATE, 4)


def expand_to_fragments(body: list[Node]) -> list[Node]:
    return _Expander().rewrite(body)


def _register_types(tile: Tile) -> list[Basic]:
    return [Basic.FLOAT] * 8 if tile.role is Role.ACC else [Basic.INT] * 4


class _Expander(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._fragments: dict[Value, list[Value]] = {}  # the registers of each tile in the old graph

    def declare(self, old: Value) -> list[Value]:
        if not isinstance(old.type, Tile):
            return super().declare(old)
        self._fragments[old] = [Value(type) for type in _register_types(old.type)]
        return self._fragments[old]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return self._fragments[arg] if isinstance(arg.type, Tile) else super().supply(bound, arg)

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        if isinstance(old.type, Tile):
            self._fragments[old] = [next(supplied) for _ in _register_types(old.type)]
        else:
            super().forward(old, supplied)

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.TILE_ELEMENT:
            return self._fragments[old.args[0]][old.attribute_as(Part).number]
        if isinstance(old.type, Tile):
            self._fragments[old] = self._fragment_of(old, old.type)
        elif old.opcode is opcodes.STORE and isinstance(tile := old.args[0].type, Tile):
            registers = self._fragments[old.args[0]]
            for number, (address, access) in enumerate(self._accesses_of(tile, old.args[1])):
                self.op(opcodes.STORE, *registers[4 * number : 4 * number + 4], address, attribute=access)
        else:
            return super().rewrite_op(old)
        return Const(0)  # which nothing uses

    def _fragment_of(self, old: Op, tile: Tile) -> list[Value]:
        args, types = old.args, _register_types(tile)
        match old.opcode:
            case opcodes.TILE_OF:
                return list(map(self.value, args))
            case opcodes.TILE_LOAD:
                return self._load_operand(tile, old.attribute_as(TileLoad), *map(self.value, args))
            case opcodes.TILE_ROUND:
                floats = self._fragments[args[0]]
                return [self.op(opcodes.PACK, *floats[n : n + 2], attribute=tile.element) for n in range(0, 8, 2)]
            case opcodes.TILE_MMA if isinstance(left := args[1].type, Tile):
                registers = (register for arg in args for register in self._fragments[arg])
                return self.parts(self.op(opcodes.MMA, *registers, attribute=left.element), 8)
            case opcodes.SELECT:
                choices = zip(types, self._fragments[args[1]], self._fragments[args[2]], strict=True)
                return [self.op(opcodes.SELECT, self.value(args[0]), *pair, type=type) for type, *pair in choices]
            case opcodes.LOAD:
                loaded = []
                for address, access in self._accesses_of(tile, args[0]):
                    loaded += self.parts(self.op(opcodes.LOAD, address, attribute=access, type=types[0]), 4)
                return loaded
        raise AssertionError(f"{old.opcode.name} makes no tile")

    def _accesses_of(self, tile: Tile, old_address: Value) -> list[tuple[Value, Access]]:
        """The accesses, of four registers each, that make up an element of an array of tiles."""
        address = self.value(old_address)
        if tile.role is not Role.ACC:
            return [(address, _OPERAND_ACCESS)]
        second_half = self.op(opcodes.OFFSET, address, _ACCUMULATOR_ACCESS.width, type=address.type)
        return [(address, _ACCUMULATOR_ACCESS), (second_half, _ACCUMULATOR_ACCESS)]

    def _load_operand(self, tile: Tile, load: TileLoad, address: Value, stride: Value) -> list[Value]:
        """Each eight lanes point at the rows of one 8x8 quarter, in the order of the operand's registers."""
        lane = self.op(opcodes.REGISTER, attribute=LANE)
        upper_half = self.op(opcodes.AND, self.op(opcodes.SHR, lane, 1), 8)
        if load.transposed:
            row, column = self.op(opcodes.ADD, self.op(opcodes.AND, lane, 7), upper_half), self.op(opcodes.AND, lane, 8)
        else:
            row, column = self.op(opcodes.AND, lane, 15), upper_half
        position = self.op(opcodes.ADD, self.op(opcodes.MUL, row, stride), column)
        own_row = self.op(opcodes.OFFSET, address, self.op(opcodes.MUL, position, tile.element.size), type=address.type)
        # `mma.sync` takes its right operand by columns.
        opcode = opcodes.LOAD_TRANSPOSED if load.role is Role.B and not load.transposed else opcodes.LOAD_MATRICES
        return self.parts(self.op(opcode, own_row, attribute=_OPERAND_ACCESS), 4)

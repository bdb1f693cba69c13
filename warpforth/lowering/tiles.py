"""Takes tiles apart into the registers that each lane holds, and `[]MOVE` into loads and stores.

It runs before the cells are typed, and leaves nothing that knows of either.
"""

from collections.abc import Iterator, Sequence

from warpforth import dtypes, limits
from warpforth.dtypes import DType, Role, Tile
from warpforth.frontend.kinds import Kinds, dtype_of, space_of, tiles_of
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, Access, Move, Part, Printout, TileLoad
from warpforth.ir.nodes import Const, Node, Op, Value, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Space
from warpforth.lowering.failure import UntypableError
from warpforth.lowering.kinds import KernelKinds

_EXPANDED = {opcodes.MOVE, opcodes.TILE_LOAD, opcodes.TILE_OF}
_WORDS = Access(dtypes.I32, Space.SHARED, 4)
_FLOATS = Access(dtypes.F32, Space.PRIVATE, 4)


def expand_tiles(body: list[Node]) -> list[Node]:
    def needs_it(op: Op) -> bool:
        return op.opcode in _EXPANDED or (
            op.opcode in (opcodes.ADDRESS, opcodes.INDEX) and op.attribute_as(Array).dtype in dtypes.TILES
        )

    if any(isinstance(node, Op) and needs_it(node) for node in walk(body)):
        return _Expander(KernelKinds(body)).rewrite(body)
    return body


def _registers(tile: Tile) -> int:
    return 8 if tile == dtypes.ACCUMULATOR else 4


class _Expander(Rewriter):
    def __init__(self, kinds: Kinds) -> None:
        super().__init__()
        self._kinds = kinds
        self._parts: dict[Value, list[Value]] = {}

    def _tile(self, old: Value) -> Tile | None:
        kind = self._kinds.of(old)
        if tiles_of(kind) and len(kind) > 1:
            raise self._wrong()
        return next(iter(tiles_of(kind)), None)

    def _wrong(self) -> UntypableError:
        return UntypableError("tile-mismatch", self.site, "does not get the kinds that it needs")

    def _as(self, old: Value, tile: Tile | None) -> list[Value]:
        if self._tile(old) != tile:
            raise self._wrong()
        return self._parts[old] if tile else [self.value(old)]

    def declare(self, old: Value) -> list[Value]:
        tile = self._tile(old)
        parts = [Value() for _ in range(_registers(tile) if tile else 1)]
        self.forward(old, iter(parts))
        return parts

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return self._as(arg, self._tile(bound))

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        if tile := self._tile(old):
            self._parts[old] = [next(supplied) for _ in range(_registers(tile))]
        else:
            self.values[old] = next(supplied)

    def rewrite_op(self, old: Op) -> Value:
        opcode, args = old.opcode, old.args
        if opcode is opcodes.MOVE:
            self._move(*args, count=old.attribute_as(Move).elements)
        elif opcode is opcodes.TILE_ELEMENT:
            return self._as(args[0], dtypes.ACCUMULATOR)[old.attribute_as(Part).number]
        elif opcode is opcodes.STORE and (
            tile := dtypes.TILES.get(self._element(args[-1], old.attribute_as(Access).dtype))
        ):
            parts = self._as(args[0], tile)
            for start, (address, access) in enumerate(self._halves(args[-1], tile)):
                self.op(opcodes.STORE, *parts[4 * start : 4 * start + 4], address, attribute=access)
        elif opcode is opcodes.PRINT:
            tiles = [self._tile(arg) for arg in args]
            values = (self.value(arg) for arg, tile in zip(args, tiles, strict=True) if not tile)
            return self.op(
                opcode,
                *values,
                attribute=old.attribute_as(Printout)._replace(tiles=tuple(tile and tile.role for tile in tiles)),
            )
        elif opcode is not opcodes.STORE and (tile := self._tile(old)):
            self._parts[old] = self._make(old, tile)
        elif opcode in (opcodes.TILE_LOAD, opcodes.TILE_NARROW):
            raise self._wrong()
        else:
            return self.op(opcode, *(self._as(arg, None)[0] for arg in args), attribute=old.attribute, type=old.type)
        return Const(0)

    def _element(self, address: Value, spelt: DType | None = None) -> DType:
        if (dtype := spelt or dtype_of(self._kinds.of(address))) is None:
            raise UntypableError("unknown-array", self.site, "needs an address into a known array")
        return dtype

    def _make(self, old: Op, tile: Tile) -> list[Value]:
        args = old.args
        match old.opcode:
            case opcodes.TILE_OF:
                # `LIKE` settles the kind of a literal 0.
                return [self.op(opcodes.LIKE, self._as(arg, None)[0], 0.0) for arg in args]
            case opcodes.TILE_LOAD if space_of(self._kinds.of(args[0])) is Space.SHARED:
                return self._load_operand(self.value(args[0]), self._as(args[1], None)[0], old.attribute_as(TileLoad))
            case opcodes.TILE_NARROW:
                floats = self._as(args[0], dtypes.ACCUMULATOR)
                return [self.op(opcodes.PACK, *floats[n : n + 2], attribute=tile.element) for n in range(0, 8, 2)]
            case opcodes.TILE_MMA if left := self._tile(args[1]):
                operands = (tile, Tile(Role.A, left.element), Tile(Role.B, left.element))
                registers = [each for arg, wanted in zip(args, operands, strict=True) for each in self._as(arg, wanted)]
                return self._split(self.op(opcodes.MMA, *registers, attribute=left.element), 8)
            case opcodes.SELECT:
                pairs = zip(self._as(args[1], tile), self._as(args[2], tile), strict=True)
                return [self.op(opcodes.SELECT, self.value(args[0]), *pair) for pair in pairs]
            case opcodes.LOAD if old.attribute_as(Access).elements == 1:
                loads = [
                    self.op(opcodes.LOAD, address, attribute=access) for address, access in self._halves(args[0], tile)
                ]
                return [part for load in loads for part in self._split(load, 4)]
        raise self._wrong()

    def _split(self, whole: Value, count: int) -> list[Value]:
        return [self.op(opcodes.PART, whole, attribute=Part(n)) for n in range(count)]

    def _halves(self, address: Value, tile: Tile) -> list[tuple[Value, Access]]:
        """The accesses of four registers each that make up an element of an array of tiles."""
        start = self.value(address)
        if tile != dtypes.ACCUMULATOR:
            return [(start, _WORDS)]
        return [(start, _FLOATS), (self.op(opcodes.ADD, start, _FLOATS.width), _FLOATS)]

    def _load_operand(self, address: Value, stride: Value, load: TileLoad) -> list[Value]:
        """Each eight lanes point at the rows of one 8x8 quarter, in the order of the operand's registers."""
        lane = self.op(opcodes.REGISTER, attribute=LANE)
        upper_half = self.op(opcodes.AND, self.op(opcodes.SHR, lane, 1), 8)
        row, column = self.op(opcodes.AND, lane, 15), upper_half
        if load.transposed:
            row, column = self.op(opcodes.ADD, self.op(opcodes.AND, lane, 7), upper_half), self.op(opcodes.AND, lane, 8)
        own = self.op(opcodes.ADVANCE, address, self.op(opcodes.ADD, self.op(opcodes.MUL, row, stride), column))
        return self._split(
            self.op(
                opcodes.LOAD_TRANSPOSED if load == TileLoad(Role.B) else opcodes.LOAD_MATRICES, own, attribute=_WORDS
            ),
            4,
        )

    def _move(self, source: Value, target: Value, *, count: int) -> None:
        """All of it is loaded before any is stored, so the two may overlap."""
        read, written = self._element(source), self._element(target)
        if read in dtypes.TILES or written in dtypes.TILES:
            raise self._wrong()
        values: list[Value] = []
        for address, access in self._runs(source, read, count):
            load = self.op(opcodes.LOAD, address, attribute=access)
            values += self._split(load, access.elements) if access.elements > 1 else [load]
        if read.is_float != written.is_float:
            values = [
                self.op(opcodes.INT_TO_FLOAT if written.is_float else opcodes.FLOAT_TO_INT, each) for each in values
            ]
        for address, access in self._runs(target, written, count):
            self.op(opcodes.STORE, *values[: access.elements], address, attribute=access)
            del values[: access.elements]

    def _runs(self, address: Value, dtype: DType, count: int) -> Sequence[tuple[Value, Access]]:
        elements, start = min(count & -count, limits.WIDEST_ACCESS // dtype.size) or 1, self.value(address)
        firsts = range(0, count, elements)
        return [(self.op(opcodes.ADVANCE, start, n) if n else start, Access(None, elements=elements)) for n in firsts]

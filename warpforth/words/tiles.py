"""Tiles: 16x16 matrices that a warp holds, and multiplies on the tensor cores. The library `tiles` builds on these."""

from collections.abc import Sequence

from warpforth.dtypes import Role
from warpforth.ir import opcodes
from warpforth.ir.attributes import Part, TileLoad
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.words.emitters import operation
from warpforth.words.word import Need, Primitive

_EIGHT = " ".join(f"f{n}" for n in range(8))


def _load(name: str, load: TileLoad, what: str) -> Primitive:
    return Primitive(
        name,
        f"addr stride -- {load.role}",
        f"Loads {what} from shared f16 or bf16. Its rows are `stride` elements apart, and each is 16-aligned.",
        lambda build, address, stride: build.op(opcodes.TILE_LOAD, address, stride, attribute=load),
        [Need.SHARED_HALVES, Need.PLAIN_INTEGER],
        pure=False,
    )


def _elements(build: Builder, tile: Value) -> Sequence[Value]:
    return [build.op(opcodes.TILE_ELEMENT, tile, attribute=Part(n)) for n in range(8)]


WORDS = [
    _load("TILE-A@", TileLoad(Role.A), "a product's left operand"),
    _load("TILE-B@", TileLoad(Role.B), "a product's right operand"),
    _load("TILE-BT@", TileLoad(Role.B, transposed=True), "a product's right operand, which is stored transposed,"),
    Primitive(
        "TILE-MMA",
        "acc1 a b -- acc2",
        "Adds the matrix product of `a` and `b` to an accumulator, in f32.",
        operation(opcodes.TILE_MMA),
        [Need.ACCUMULATOR, Need.TILE_A, Need.TILE_B],
        pure=False,
    ),
    Primitive(
        "TILE>A",
        "acc addr -- a",
        "Rounds an accumulator to a left operand, of the element type of the array that `addr` points into.",
        operation(opcodes.TILE_NARROW),
        [Need.ACCUMULATOR, Need.HALVES],
        pure=False,
    ),
    Primitive(
        "TILE>FLOATS",
        f"acc -- {_EIGHT}",
        "The lane's eight elements. Element `i` is in row `LANE/4 + 8*(i/2%2)` and column `LANE%4*2 + i%2 + 8*(i/4)`.",
        _elements,
        [Need.ACCUMULATOR],
        pure=False,
    ),
    Primitive(
        "FLOATS>TILE", f"{_EIGHT} -- acc", "The inverse of `TILE>FLOATS`.", operation(opcodes.TILE_OF), pure=False
    ),
]

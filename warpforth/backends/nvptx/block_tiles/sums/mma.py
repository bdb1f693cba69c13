"""Computes products with `ldmatrix` and `mma.sync`, each warp its own part of the sum.

An operand is read in blocks of 16 along its outer dimension and one step along the inner. A block is four registers,
one for each quarter, of which a quad has one line and each of its lanes four bytes.
"""

from collections.abc import Callable, Sequence

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles.instructions import floats_from, instruction
from warpforth.backends.nvptx.block_tiles.sums import operand_types
from warpforth.backends.nvptx.block_tiles.sums.layouts import BAND
from warpforth.backends.nvptx.block_tiles.sums.panel_cursor import PanelCursor
from warpforth.backends.nvptx.block_tiles.sums.registers import STEP_BYTES, Lane, Registers, shuffle
from warpforth.backends.nvptx.elements import FIRST_WITH_F8
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Instruction
from warpforth.ir.block_tiles import PanelView, Product
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Basic

_HALVES_MMA = Instruction(
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, "
    "{$10, $11, $12, $13};",
    ("f",) * 10,
    ("f",) * 4,
)
# Each turns four 8-bit floats into two pairs of f16.
_SPREAD = "prmt.b32 $0, $2, 0, 0x1404; prmt.b32 $1, $2, 0, 0x3424;"
# The exponent has one bit less than an f16's, and the sum carries into the missing bit only for a NaN.
_FROM_E4M3 = """
shr.u32 magnitude, {0}, 1; and.b32 magnitude, magnitude, 0x3F803F80; and.b32 {0}, {0}, 0x80008000;
add.u32 nan, magnitude, 0x00800080; and.b32 nan, nan, 0x40004000;
or.b32 {0}, {0}, magnitude; or.b32 {0}, {0}, nan; mul.rn.f16x2 {0}, {0}, scale;"""
_WIDENINGS = {
    dtypes.F8E5M2: _SPREAD,
    dtypes.F8E4M3: f"{{ .reg .b32 magnitude, nan, scale; mov.b32 scale, 0x5C005C00;\n{_SPREAD}"
    f"{_FROM_E4M3.format('$0')}{_FROM_E4M3.format('$1')} }}",
}

# Loads the block at a distance along the outer dimension and one along the inner.
_BlockLoader = Callable[[int, int], Registers]


def multiply(
    build: Builder,
    lane: Lane,
    product: Product,
    left: Value | Registers,
    right: Value,
    added: Registers,
    architecture: int,
) -> Registers:
    """Adds a product, whose panels are given by their addresses, to a sum."""
    sums, layout, types = list(added), lane.layout, operand_types.dtypes_of(product)
    step = STEP_BYTES // types[1].size
    widens = types[1] in dtypes.F8_TYPES and architecture < FIRST_WITH_F8
    mma = _HALVES_MMA if widens else _mma_for(product, step)
    if isinstance(product.left, PanelView) and isinstance(left, Value):
        load_left = _loader(build, lane, product.left, left, is_left=True)
    else:
        load_left = _from_registers(left, step)
    load_right = _loader(build, lane, product.right, right, is_left=False)
    tops = range(0, layout.warp_rows, BAND)
    for inner in range(0, product.right.shape[0], step):
        lefts = [[load_left(top, inner)] for top in tops]
        if widens:
            lefts = [_widen_left(build, block, types[0]) for (block,) in lefts]
        for outer in layout.bands:
            block = load_right(outer, inner)
            for across, pair in ((outer, block[:2]), (outer + layout.group_columns, block[2:])):
                rights = [_widen(build, each, types[1]) for each in pair] if widens else [pair]
                for top, fours in zip(tops, lefts, strict=True):
                    own = slice(first := layout.register(top, across), first + 4)
                    for four, two in zip(fours, rights, strict=True):
                        sums[own] = floats_from(build, mma, *four, *two, *sums[own])
    return sums


def _mma_for(product: Product, step: int) -> Instruction:
    types = operand_types.of(product)
    text = _HALVES_MMA.text.replace("k16.row.col.f32.f16.f16.f32", f"k{step}.row.col.{types}.{types[:3]}")
    return _HALVES_MMA._replace(text=text, ptx_version=operand_types.ptx_version(product, is_wgmma=False))


def _widen(build: Builder, four: Value, dtype: DType) -> Registers:
    return floats_from(build, Instruction(_WIDENINGS[dtype], ("f",), ("f", "f")), four)


def _widen_left(build: Builder, block: Registers, dtype: DType) -> list[Registers]:
    """Turns a left block of 8-bit floats into two of f16."""
    a, b, c, d = (_widen(build, each, dtype) for each in block)
    return [[a[0], b[0], a[1], b[1]], [c[0], d[0], c[1], d[1]]]


def _load_matrices(build: Builder, row: Value, *, is_transposed: bool) -> Registers:
    text = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' if is_transposed else ''}.shared.b16 {{$0, $1, $2, $3}}, [$4];"
    return floats_from(build, Instruction(text, ("r",), ("f",) * 4), row)


def _from_registers(rounded: Value | Registers, step: int) -> _BlockLoader:
    assert isinstance(rounded, list)
    return lambda _, inner: rounded[inner // step * 4 : inner // step * 4 + 4]


def _loader(build: Builder, lane: Lane, view: PanelView, start: Value, *, is_left: bool) -> _BlockLoader:
    """The quarters of a left block go along the outer dimension first, and those of a right block along the inner."""
    panel, top = view.panel, lane.warp_top(build) if is_left else lane.warp_left(build)
    half_step = STEP_BYTES // panel.dtype.size // 2
    quarters = [(n % 2, n // 2) if is_left else (n // 2, n % 2) for n in range(4)]
    is_across = view.is_transposed == is_left  # the inner dimension runs down the panel's columns
    if is_across and panel.dtype.size == 4:
        words = PanelCursor(build, panel, start, lane.place, build.op(opcodes.ADD, lane.quad, top))
        return lambda outer, inner: [words.load(inner + half_step * i, outer + 8 * o)[0] for o, i in quarters]
    if is_across and panel.dtype.size == 1:
        return _ByteTransposer(build, lane, view, start, top, quarters)
    # Each eight lanes give the rows of one quarter.
    outer_bit, inner_bit = (3, 4) if is_left else (4, 3)
    own_outer = build.op(opcodes.ADD, lane.bits(build, outer_bit, 1, 8), top)
    own_inner, line = lane.bits(build, inner_bit, 1, half_step), lane.bits(build, 0, 3)
    if is_across:
        rows = PanelCursor(build, panel, start, build.op(opcodes.ADD, own_inner, line), own_outer)
        return lambda outer, inner: _load_matrices(build, rows.address(inner, outer), is_transposed=True)
    rows = PanelCursor(build, panel, start, build.op(opcodes.ADD, own_outer, line), own_inner)
    return lambda outer, inner: _load_matrices(build, rows.address(outer, inner), is_transposed=False)


class _ByteTransposer:
    """Loads blocks of bytes whose inner dimension runs down the panel.

    `ldmatrix` transposes only pairs of bytes, so quad n gets the columns 2n and 2n + 1. It wants n and n + 8, and two
    shuffles bring those.
    """

    def __init__(
        self,
        build: Builder,
        lane: Lane,
        view: PanelView,
        start: Value,
        left: Value | int,
        quarters: Sequence[tuple[int, int]],
    ) -> None:
        self._build, self._quarters = build, quarters
        # A lane gets four rows from two matrices. Half of each quad gets them in the other order, which spreads
        # a matrix over all the banks.
        pair = build.op(opcodes.XOR, lane.bits(build, 3, 1, 2), lane.bits(build, 2, 1, 2))
        row = pair
        for field in (lane.bits(build, 0, 1), lane.bits(build, 1, 2, 4), lane.bits(build, 4, 1, 16)):
            row = build.op(opcodes.ADD, row, field)
        self._rows = PanelCursor(build, view.panel, start, row, left)
        # The first four quads send their even column first, and the others their odd one.
        choice = build.op(opcodes.XOR, lane.bits(build, 1, 1, 0x4444), lane.bits(build, 4, 1, 0x1111))
        self._selectors = [build.op(opcodes.XOR, choice, even_or_odd) for even_or_odd in (0x6420, 0x7531)]
        source = build.op(opcodes.ADD, lane.bits(build, 3, 2, 4), lane.bits(build, 2, 1, 16))
        source = build.op(opcodes.ADD, source, lane.place)
        self._sources = [source, build.op(opcodes.XOR, source, 16)]
        self._is_odd = build.op(opcodes.NE, lane.bits(build, 2, 1), 0)

    def __call__(self, outer: int, inner: int) -> Registers:
        loaded = _load_matrices(self._build, self._rows.address(inner, outer), is_transposed=True)
        halves = [self._own_columns(loaded[:2]), self._own_columns(loaded[2:])]
        return [halves[i][o] for o, i in self._quarters]

    def _own_columns(self, matrices: Sequence[Value]) -> Registers:
        build = self._build
        first, second = (
            shuffle(build, permute(build, *matrices, selector), source)
            for selector, source in zip(self._selectors, self._sources, strict=True)
        )
        choices = ((second, first), (first, second))
        return [build.op(opcodes.SELECT, self._is_odd, *pair, type=Basic.FLOAT) for pair in choices]


def permute(build: Builder, *operands: Value | int) -> Value:
    """Takes two registers and a selector, each of whose four nibbles picks one of their eight bytes."""
    return instruction(build, "prmt.b32 $0, $1, $2, $3;", "ffr", *operands, output="f")

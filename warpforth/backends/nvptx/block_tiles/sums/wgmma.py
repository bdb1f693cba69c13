"""Starts products with `wgmma`, and waits for them.

A product, from its fence to its commit, is one piece of assembly, so LLVM can put nothing inside it. A pending sum has
registers of its own, which moves fill and empty within such pieces: LLVM then never has cause to copy them while the
tensor cores are writing them. ptxas removes those moves.
"""

from collections.abc import Sequence
from typing import TypeGuard

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles.instructions import floats_from, instruction
from warpforth.backends.nvptx.block_tiles.panel_layout import PanelLayout
from warpforth.backends.nvptx.block_tiles.sums import operand_types
from warpforth.backends.nvptx.block_tiles.sums.registers import STEP_BYTES, Lane, Registers
from warpforth.ir import opcodes
from warpforth.ir.attributes import Instruction
from warpforth.ir.block_tiles import ROWS_OF_A_WARPGROUP, PanelView, Product
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Node, Op, Value, walk
from warpforth.ir.types import Basic

_COMMIT = "wgmma.commit_group.sync.aligned;"
# A kernel with panels has dynamic shared memory, but ptxas cannot know that. It ends as `traps.py` explains.
_NEVER_RUN = """{{ .reg .b32 size, all; .reg .pred always;
mov.u32 size, %dynamic_smem_size; setp.ne.u32 always, size, 0; @always bra onward;
mov.b32 all, 0; {uses}
stop: nanosleep.u32 all; brkpt; bra stop;
onward: }}"""
_SWIZZLE_MODES = {128: 1, 64: 2, 32: 3}
_ADDRESS_BITS = 2**18 - 1  # any higher bits of a shared address name the block in its cluster
_UNIT = 16  # bytes, in which a descriptor counts
# ptxas refuses an instruction whose sums, with so many more, exceed the registers that the kernel starts with.
_REGISTERS_BESIDE_SUMS = 32
_PIECE_STEP = 64  # a product that is too wide for that is cut at multiples of these columns


def can_multiply(product: Product) -> bool:
    """Whether `wgmma` takes the operands. Only of 16-bit floats does it read a panel across the inner dimension."""
    if product.right.panel.dtype in dtypes.HALVES:
        return True
    is_left_along = not (isinstance(product.left, PanelView) and product.left.is_transposed)
    return product.right.panel.dtype != dtypes.F32 and is_left_along and product.right.is_transposed


class _Descriptors:
    """Describes each step of one panel. `is_across` says that the inner dimension runs down its columns."""

    def __init__(self, view: PanelView, *, is_across: bool) -> None:
        self._layout = PanelLayout(view.panel)
        self.is_across = is_across

    @property
    def group_bytes(self) -> int:
        """The distance from one warpgroup's part of a left operand to the next one's."""
        return self._layout.strip_bytes if self.is_across else ROWS_OF_A_WARPGROUP * self._layout.swizzle

    def text(self, name: str, start: str, step: int, first: int = 0) -> str:
        """Sets the register `name`. `start` has the panel's address, in units, and `first` is the product's column."""
        layout = self._layout
        if self.is_across:
            offset, leading = step * STEP_BYTES // layout.panel.dtype.size * layout.swizzle, layout.strip_bytes
            offset += first // layout.strip_columns * layout.strip_bytes
        else:
            strip, within = divmod(step * STEP_BYTES, layout.swizzle)
            offset, leading = strip * layout.strip_bytes + first * layout.swizzle + within, _UNIT
        low = offset // _UNIT | leading // _UNIT << 16
        high = 8 * layout.swizzle // _UNIT | _SWIZZLE_MODES[layout.swizzle] << 30
        return f"add.u32 low, {start}, {low}; mov.b32 high, {high:#x}; mov.b64 {name}, {{low, high}};"


def _in_units(build: Builder, address: Value) -> Value:
    bits = build.op(opcodes.AND, build.op(opcodes.ADDRESS_BITS, address), _ADDRESS_BITS)
    return build.op(opcodes.SHR, bits, _UNIT.bit_length() - 1)


def _names(first: int, count: int) -> str:
    return "{" + ", ".join(f"${first + n}" for n in range(count)) + "}"


def _moves(count: int) -> list[str]:
    """Copies the first operands to the results."""
    return [" ".join(f"mov.b32 ${n}, ${count + n};" for n in range(count))] if count else []


def start(
    build: Builder,
    lane: Lane,
    product: Product,
    left: Value | Registers,
    right: Value,
    added: Registers,
    *,
    is_pending: bool,
    registers: int,
) -> Registers:
    """Starts a product, whose panels are given by their addresses. `is_pending` says what `added` is, if anything.

    `registers` are those that each thread of the kernel starts with.
    """
    view, (depth, columns) = product.right, product.right.shape
    size, dtype = columns // 2, view.panel.dtype
    right_panel, left_panel = _Descriptors(view, is_across=not view.is_transposed), None
    if isinstance(product.left, PanelView) and isinstance(left, Value):
        left_panel = _Descriptors(product.left, is_across=product.left.is_transposed)
        distance = build.op(opcodes.MUL, lane.group(build), left_panel.group_bytes)
        left = [_in_units(build, build.op(opcodes.OFFSET, left, distance, type=left.type))]
    assert isinstance(left, list)
    operands, first_left = [*added, *left, _in_units(build, right)], size + len(added)

    widest = 2 * (registers - _REGISTERS_BESIDE_SUMS)
    piece = columns if columns <= widest else widest // _PIECE_STEP * _PIECE_STEP
    options = ", 1, 1" if dtype.is_float else ""  # neither operand is negated
    if dtype in dtypes.HALVES:
        options += "".join(f", {int(each.is_across)}" for each in (left_panel, right_panel) if each)
    lines = ["{ .reg .b32 low, high; .reg .b64 left, right;", *_moves(0 if is_pending else len(added))]
    lines.append("wgmma.fence.sync.aligned;")
    for step in range(depth * dtype.size // STEP_BYTES):
        if left_panel:
            lines.append(left_panel.text("left", f"${first_left}", step))
        left_name = "left" if left_panel else _names(first_left + 4 * step, 4)
        for first in range(0, columns, piece):
            width = min(piece, columns - first)
            name = f"wgmma.mma_async.sync.aligned.m64n{width}k{STEP_BYTES // dtype.size}.{operand_types.of(product)}"
            lines.append(right_panel.text("right", f"${first_left + len(left)}", step, first))
            sums = _names(first // 2, width // 2)
            lines.append(f"{name} {sums}, {left_name}, right, {int(bool(added or step))}{options};")
    lines.append(f"{_COMMIT} }}")

    inputs = [str(n) if is_pending else "f" for n in range(len(added))]
    inputs += ("f" if each.type is Basic.FLOAT else "r" for each in operands[len(added) :])
    version = operand_types.ptx_version(product, is_wgmma=True)
    return floats_from(build, Instruction("\n".join(lines), tuple(inputs), ("f",) * size, version), *operands)


def wait(build: Builder, running: int, kept: Sequence[Value]) -> None:
    """Waits until only so many products are running. LLVM keeps the registers `kept` as they are until then."""
    instruction(build, f"wgmma.wait_group.sync.aligned {running};", "f" * len(kept), *kept)


def finish_first(build: Builder, computed: Sequence[Value]) -> None:
    """Keeps the code that computes these registers above a wait, so that it runs while the products do.

    ptxas would lift the wait to the start of its basic block, and both it and LLVM would sink that code to its uses.
    So this ends the block with a branch that is never taken, to code that uses every register.
    """
    uses = " ".join(f"xor.b32 all, all, ${n};" for n in range(len(computed)))
    instruction(build, _NEVER_RUN.format(uses=uses), "f" * len(computed), *computed)


def settled(build: Builder, pending: Registers) -> Registers:
    """The registers of a sum whose product has been waited for."""
    letters = ("f",) * len(pending)
    return floats_from(build, Instruction(_moves(len(pending))[0], letters, letters), *pending)


def starts_a_product(node: Node) -> TypeGuard[Op]:
    return isinstance(node, Op) and isinstance(node.attribute, Instruction) and _COMMIT in node.attribute.text


def wait_at_once(body: Sequence[Node]) -> None:
    """Makes each product in an expanded body end with its wait, for unoptimised code, which copies every register."""
    for op in filter(starts_a_product, walk(body)):
        ptx = op.attribute_as(Instruction)
        op.attribute = ptx._replace(text=ptx.text.replace(_COMMIT, f"{_COMMIT} wgmma.wait_group.sync.aligned 0;"))

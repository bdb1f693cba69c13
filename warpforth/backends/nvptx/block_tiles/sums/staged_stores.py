"""Stores sums by the copy engine, which writes whole lines while the warps go on.

Each warp sends its own 16 rows through buffers of its own, a strip of columns at a time, so warps need no barrier.
That takes `wgmma`'s layout: in the others a warp has no whole lines.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles import tensor_maps
from warpforth.backends.nvptx.block_tiles.control import either, when
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.backends.nvptx.block_tiles.panel_layout import PanelLayout
from warpforth.backends.nvptx.block_tiles.shared_layout import address_in
from warpforth.backends.nvptx.block_tiles.sums import registers, rounding
from warpforth.backends.nvptx.block_tiles.sums.layouts import BAND, Layout
from warpforth.backends.nvptx.block_tiles.sums.panel_cursor import PanelCursor
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers
from warpforth.backends.nvptx.hidden_params import Box
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import BlockRole, Panel, WideSum
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Const, Node, Op, Value, walk
from warpforth.ir.types import Array, Pointer, Space
from warpforth.ir.windows import Window, array_of, window_of

_BUFFER_BYTES = BAND * 128
_MOST_BUFFERS = 4  # for each warp
_NARROWEST_STRIP = 32  # bytes


class _Staging(NamedTuple):
    """One role's buffers."""

    memory: Array
    buffers: int  # for each warp


class StagedStores:
    """The `SUM_STORE`s of a body that the copy engine can make."""

    def __init__(self, build: Builder, body: Sequence[Node], kernel: TiledKernel, layouts: Mapping[Op, Layout]) -> None:
        self._build = build
        self._stagings: dict[BlockRole, _Staging] = {}
        self._roles = dict(_candidates(body, kernel, layouts))
        for role in kernel.function.roles:
            strips = max((_layout(op).strips for op, its in self._roles.items() if its == role), default=0)
            each_buffer = len(role.warps) * _BUFFER_BYTES
            if buffers := min(strips, _MOST_BUFFERS, kernel.shared.spare_bytes // each_buffer):
                self._stagings[role] = _Staging(kernel.shared.staging(role.name, buffers * each_buffer), buffers)
        self._indices: dict[Op, Sequence[Range]] = {}
        if self._stagings:
            ranges = kernel.ranges_of(body)
            self._indices = {op: list(map(ranges.of, window_of(op).indices)) for op in self._roles}

    def __contains__(self, store: Op) -> bool:
        return self._roles.get(store) in self._stagings

    def store(self, old: Op, lane: Lane, sum: Registers, window: Window, store_directly: Callable[[], None]) -> None:
        """`store_directly` is for a window that turns out not to suit the copy engine."""
        build = self._build

        def otherwise() -> None:
            store_directly()
            instruction(build, "fence.proxy.async.global;")

        # Copies land in any order, so one that may write the same place must have finished.
        instruction(build, "cp.async.bulk.wait_group 0;")
        build.op(opcodes.WARP_SYNC)
        can_store = tensor_maps.can_store(build, window, self._indices[old])
        either(build, can_store, lambda: self._send(old, lane, sum, window), otherwise)

    def finish(self, role: BlockRole) -> None:
        """Comes before a role ends, since its buffers must outlast their copies."""
        if role in self._stagings:
            instruction(self._build, "cp.async.bulk.wait_group.read 0;")

    def _send(self, old: Op, lane: Lane, sum: Registers, window: Window) -> None:
        build, layout, (memory, buffers) = self._build, _layout(old), self._stagings[self._roles[old]]
        strip, size = layout.panel._replace(columns=layout.strip_columns), layout.strip_columns // 2
        corner, box = tensor_maps.coordinates(build, window, self._indices[old]), Box(*strip[2:4], layout.swizzle)
        own = address_in(build, memory, build.op(opcodes.MUL, lane.warp, buffers * _BUFFER_BYTES))
        is_elected = instruction(build, "elect.sync _|$0, 0xffffffff;", output="b")
        for number in range(layout.strips):
            if number >= buffers:
                instruction(build, f"cp.async.bulk.wait_group.read {buffers - 1};")
                build.op(opcodes.WARP_SYNC)
            buffer = build.op(opcodes.OFFSET, own, number % buffers * _BUFFER_BYTES, type=own.type)
            self._write(lane, strip, buffer, sum[number * size : (number + 1) * size], registers.sum_type(old.args[0]))
            instruction(build, "fence.proxy.async.shared::cta;")
            build.op(opcodes.WARP_SYNC)
            place = tensor_maps.moved(build, corner, lane.warp_top(build), number * layout.strip_columns)
            with when(build, is_elected):
                tensor_maps.store(build, window.array, box, place, buffer)
            instruction(build, "cp.async.bulk.commit_group;")

    def _write(self, lane: Lane, strip: Panel, buffer: Value, sum: Registers, type: WideSum) -> None:
        build, group = self._build, lane.layout.group_columns
        if strip.dtype in dtypes.HALVES:
            pairs = rounding.in_pairs(build, sum, strip.dtype)
            rows = PanelCursor(build, strip, buffer, lane.bits(build, 0, 4), lane.bits(build, 4, 1, group))
            text = "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};"
            for n in range(0, len(pairs), 4):
                instruction(build, text, "rffff", rows.address(0, n // 2 * group), *pairs[n : n + 4])
            return
        own, access = (
            PanelCursor(build, strip, buffer, lane.quad, lane.first_column(build)),
            Access(strip.dtype, Space.SHARED, 2),
        )
        for n in range(0, len(sum), 2):
            pair = [registers.number_in(build, each, type.dtype) for each in sum[n : n + 2]]
            build.op(opcodes.STORE, *pair, own.address(n // 2 % 2 * 8, n // 4 * group), attribute=access)


def _layout(store: Op) -> PanelLayout:
    """That of one warp's rows."""
    return PanelLayout(Panel("", array_of(store).dtype, BAND, registers.sum_type(store.args[0]).columns, ""))


def _candidates(
    body: Sequence[Node], kernel: TiledKernel, layouts: Mapping[Op, Layout]
) -> Iterator[tuple[Op, BlockRole]]:
    """The stores, with their roles, whose lateness nothing can see: a copy lands only by its warp's next store."""
    ops = [node for node in walk(body) if isinstance(node, Op)]
    if not kernel.has_warpgroups or any(map(_may_publish, ops)):
        return
    stores: dict[Array, list[tuple[Op, BlockRole]]] = {}
    accessed: set[Array] = set()
    for op in ops:
        if op.opcode is opcodes.ROLE_START:
            role = op.attribute_as(BlockRole)
        elif op.opcode is opcodes.SUM_STORE:
            stores.setdefault(array_of(op), []).append((op, role))
        elif not op.opcode.pure:
            addresses = (arg.type for arg in op.args if isinstance(arg.type, Pointer))
            accessed.update(array for address in addresses for array in kernel.function.reached_by(address))
    has_barriers = any(op.opcode is opcodes.BARRIER for op in ops)
    for array, found in stores.items():
        if array in accessed or not kernel.has_map(array) or len({role for _, role in found}) > 1:
            continue
        # A barrier would order the stores of different warps, unless each row is always the same warp's.
        if has_barriers and not (len(found) == 1 and _is_fixed(window_of(found[0][0]).indices[-2], body)):
            continue
        if any(layouts[op] != Layout(layouts[op].columns) for op, _ in found):
            continue
        if all(_layout(op).panel.columns * array.dtype.size % _NARROWEST_STRIP == 0 for op, _ in found):
            yield from found


def _may_publish(op: Op) -> bool:
    """Whether the operation could tell another block, or the host, that a store has been made."""
    address = op.args[-1].type if op.opcode in opcodes.ATOMICS else None
    return op.opcode is opcodes.FENCE or (isinstance(address, Pointer) and address.space is Space.GLOBAL)


def _is_fixed(value: Value, body: Sequence[Node]) -> bool:
    """Whether a value is made outside every loop."""
    if isinstance(value, Const):
        return True
    blocks = (node for node in body if isinstance(node, Block))
    return value in body or any(value in block.results or _is_fixed(value, block.body) for block in blocks)

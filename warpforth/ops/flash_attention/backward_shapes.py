"""Chooses the launches of `attention-backward`, with shapes that fit a target's registers and shared memory."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpforth import limits
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, ROWS_OF_A_WARPGROUP, SIDE_STEP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, vector_width
from warpforth.ops.flash_attention.call import Call
from warpforth.ops.flash_attention.problem import padded
from warpforth.ops.plan import ArrayRef
from warpforth.target import Feature, Target

# The registers that a worker's sums may take, by the workers' warpgroups.
_ON_THE_CPU = {1: 232, 2: 216}
_WITH_WARPGROUPS = {1: 208, 2: 192}
_OTHERWISE = {1: 192, 2: 112}  # the operands of products pass through registers too, and the loader keeps its own
_FOR_A_MASK, _FOR_COPYING = 32, 16  # what a worker then lacks: for its addresses, and for a loader of unaligned rows
_WIDTHS = (128, 96, 64, 48, 32, 16)  # of a tile
_NARROWEST_OF_TWO_GROUPS = 48
_MOST_STAGES = 3
_SUMMARY_BYTES = 4 * SIDE_STEP  # in a column of the summaries' panel
_OTHER_SHARED_BYTES = 2 * PANEL_ALIGNMENT  # the panels' alignment, and the barriers


class Gradients(NamedTuple):
    """What one launch computes."""

    by_key: bool  # whether its rows are keys, and not queries
    features: bool  # dK or dQ
    values: bool  # dV


OF_QUERIES = Gradients(by_key=False, features=True, values=False)
OF_KEYS = Gradients(by_key=True, features=True, values=False)
OF_VALUES = Gradients(by_key=True, features=False, values=True)
OF_KEYS_AND_VALUES = Gradients(by_key=True, features=True, values=True)


class Shape(NamedTuple):
    groups: int  # the workers' warpgroups
    columns: int  # of a tile
    stages: int

    @property
    def rows(self) -> int:
        return self.groups * ROWS_OF_A_WARPGROUP


class Launch(NamedTuple):
    gradients: Gradients
    shape: Shape


def choose(target: Target, call: Call, gradient: ArrayRef) -> list[Launch]:
    """The launches that give all three gradients, or none if the target has no block tiles or no shape fits."""
    if Feature.TILES not in target.features:
        return []
    is_aligned = all(map(_has_aligned_rows, (call.q, call.k, call.v, gradient)))
    registers = {groups: _most_registers(target, call, groups, is_aligned=is_aligned) for groups in (1, 2)}
    # Keys and values share their weights, unless their sums together leave too few registers.
    for needed in (OF_QUERIES, OF_KEYS_AND_VALUES), (OF_QUERIES, OF_KEYS, OF_VALUES):
        shapes = {each: next(_fitting(target, call, each, registers), None) for each in needed}
        if all(shapes.values()):
            return [Launch(each, shape) for each, shape in shapes.items() if shape]
    return []


def _fitting(target: Target, call: Call, gradients: Gradients, registers: Mapping[int, int]) -> Iterator[Shape]:
    """The shapes that fit, with the best first."""
    rows, columns = (call.k, call.q) if gradients.by_key else (call.q, call.k)
    widest = next((width for width in (32, 64) if columns.shape[2] <= width), _WIDTHS[0])
    most_stages = 1 if has_vector_warps(target) else _MOST_STAGES
    for fewest_stages in min(most_stages, 2), 1:
        for groups in range(_useful_groups(target, rows.shape), 0, -1):
            narrowest = min(_NARROWEST_OF_TWO_GROUPS, widest) if groups > 1 else 0
            for width in (width for width in _WIDTHS if narrowest <= width <= widest):
                for stages in range(most_stages, fewest_stages - 1, -1):
                    shape = Shape(groups, width, stages)
                    has_room = _shared_bytes(call, gradients, shape) <= target.limits.shared_bytes
                    if has_room and _registers(call, gradients, shape) <= registers[groups]:
                        yield shape


def _useful_groups(target: Target, rows: tuple[int, ...]) -> int:
    batch, heads, tokens, _ = rows
    blocks = batch * heads * ceil_div(tokens, 2 * ROWS_OF_A_WARPGROUP)
    return 2 if tokens > ROWS_OF_A_WARPGROUP and 2 * blocks > blocks_per_wave(target) else 1


def _shared_bytes(call: Call, gradients: Gradients, shape: Shape) -> int:
    def panels(rows: int) -> int:
        sizes = (rows * padded(each.shape[3]) * each.itemsize for each in (call.k, call.v))
        return sum(ceil_div(size, PANEL_ALIGNMENT) * PANEL_ALIGNMENT for size in sizes)

    summaries = _SUMMARY_BYTES * (shape.columns if gradients.by_key else SIDE_STEP)
    held, passing = panels(shape.rows), panels(shape.columns) + summaries
    return held + shape.stages * passing + _OTHER_SHARED_BYTES


def _registers(call: Call, gradients: Gradients, shape: Shape) -> int:
    """Those of the results' sums, and of a tile's weights, their gradients and a soft cap's ratios."""
    features, value_features = padded(call.k.shape[3]), padded(call.v.shape[3])
    tiles = 1 if not gradients.features else 3 if call.softcap else 2
    return (gradients.features * features + gradients.values * value_features + tiles * shape.columns) // 2


def _most_registers(target: Target, call: Call, groups: int, *, is_aligned: bool) -> int:
    if has_vector_warps(target):
        return _ON_THE_CPU[groups]
    lacking = _FOR_A_MASK if call.mask else 0
    if Feature.WARPGROUPS not in target.features:
        return _OTHERWISE[groups] - lacking
    if groups > 1 and not is_aligned:
        lacking += _FOR_COPYING
    return _WITH_WARPGROUPS[groups] - lacking - (_FOR_COPYING if call.q.itemsize > 2 else 0)


def _has_aligned_rows(array: ArrayRef) -> bool:
    """Whether the copy engine can fetch them."""
    is_rising = min(array.steps) >= 0 and array.steps[2] >= array.shape[3]
    return is_rising and vector_width(array.shape[3], array) * array.itemsize == limits.WIDEST_ACCESS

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

# The registers that a worker's sums may take, by an element's bytes and then by the workers' warpgroups. Without
# `wgmma` the operands of products pass through registers too, and before sm_90 the loader keeps its own.
_REGISTERS = {2: {1: 192, 2: 112}, 4: {1: 160, 2: 96}}
_REGISTERS_WITH_WARPGROUPS = {2: {1: 208, 2: 192}, 4: {1: 160, 2: 144}}
_REGISTERS_ON_THE_CPU = {1: 232, 2: 216}
_FOR_COPYING = 16  # that the loader takes from two warpgroups, if the copy engine cannot fetch the rows
_WIDTHS = (128, 64, 48, 32, 16)  # of a tile
_NARROWEST_OF_TWO_GROUPS, _NARROWEST_OF_TWO_SUMS = 48, 32
_WIDEST_IF_COSTLY = 64  # on a GPU, where a mask, a soft cap or operands in f32 take registers for each column
_MOST_STAGES = 3
_FEWEST_TERMS_IN_A_SPLIT, _TERMS_OF_A_CHEAP_SPLIT = 256, 2048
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


class Work(NamedTuple):
    """The size of a launch."""

    blocks: int  # in each split
    tokens: int  # the rows of a head
    columns: int  # that pass by those rows, from all the heads of their group
    terms: int  # the most of them that one block meets


def work_of(call: Call, gradients: Gradients, rows: int) -> Work:
    """That of blocks with so many rows."""
    batch, heads, tokens, _ = (call.k if gradients.by_key else call.q).shape
    group, columns = (call.group, call.q.shape[2]) if gradients.by_key else (1, call.keys)
    met = min(columns, call.window + rows) if call.window else columns
    return Work(batch * heads * ceil_div(tokens, rows), tokens, columns=group * columns, terms=group * met)


def choose(target: Target, call: Call, gradient: ArrayRef) -> list[Launch]:
    """The launches that give all three gradients, or none if the target has no block tiles or no shape fits."""
    if Feature.TILES not in target.features:
        return []
    registers = _most_registers(target, call, gradient)
    # Keys and values share their weights, unless their sums together leave too few registers.
    for needed in (OF_QUERIES, OF_KEYS_AND_VALUES), (OF_QUERIES, OF_KEYS, OF_VALUES):
        shapes = {each: next(_fitting(target, call, each, registers), None) for each in needed}
        if all(shapes.values()):
            return [Launch(each, shape) for each, shape in shapes.items() if shape]
    return []


def _fitting(target: Target, call: Call, gradients: Gradients, registers: Mapping[int, int]) -> Iterator[Shape]:
    """The shapes that fit, with the best first."""
    columns = (call.q if gradients.by_key else call.k).shape[2]
    widest = next((width for width in (32, 64) if columns <= width), _WIDTHS[0])
    is_costly = call.mask or (call.softcap and gradients.by_key) or call.q.itemsize > 2
    if is_costly and not has_vector_warps(target):
        widest = min(widest, _WIDEST_IF_COSTLY)
    least = _NARROWEST_OF_TWO_SUMS if gradients == OF_KEYS_AND_VALUES else 0
    most_stages = 1 if has_vector_warps(target) else _MOST_STAGES
    for fewest_stages in min(most_stages, 2), 1:  # loads overlap products only with two
        for groups in range(_useful_groups(target, call, gradients), 0, -1):
            narrowest = min(_NARROWEST_OF_TWO_GROUPS, widest) if groups > 1 else least
            for width in (width for width in _WIDTHS if narrowest <= width <= widest):
                for stages in range(most_stages, fewest_stages - 1, -1):
                    shape = Shape(groups, width, stages)
                    has_room = _shared_bytes(call, gradients, shape) <= target.limits.shared_bytes
                    if has_room and _registers(call, gradients, shape) <= registers[groups]:
                        yield shape


def _useful_groups(target: Target, call: Call, gradients: Gradients) -> int:
    """Two warpgroups share their tiles, and overlap each other's products, but make half as many blocks."""
    work = work_of(call, gradients, 2 * ROWS_OF_A_WARPGROUP)
    blocks = work.blocks * max(work.terms // _TERMS_OF_A_CHEAP_SPLIT, 1)
    return 2 if work.tokens > ROWS_OF_A_WARPGROUP and 2 * blocks > _enough_blocks(target) else 1


def choose_splits(target: Target, call: Call, work: Work) -> int:
    """The blocks among which each row's sums are divided, if there would be too few to fill the target."""
    splits = min(_enough_blocks(target) // work.blocks, work.terms // _FEWEST_TERMS_IN_A_SPLIT)
    if call.causal and not call.window and not has_vector_warps(target):
        # The longest blocks take twice the mean, which a second wave evens out.
        splits = max(splits, min(2 * _enough_blocks(target) // work.blocks, work.terms // _TERMS_OF_A_CHEAP_SPLIT))
    return max(splits, 1)


def _enough_blocks(target: Target) -> int:
    """On the CPU, dividing the work costs more than it does on a GPU."""
    return blocks_per_wave(target) // (4 if has_vector_warps(target) else 1)


def _shared_bytes(call: Call, gradients: Gradients, shape: Shape) -> int:
    def panels(rows: int) -> int:
        sizes = (rows * padded(each.shape[3]) * each.itemsize for each in (call.k, call.v))
        return sum(ceil_div(size, PANEL_ALIGNMENT) * PANEL_ALIGNMENT for size in sizes)

    summaries = _SUMMARY_BYTES * (shape.columns if gradients.by_key else SIDE_STEP)
    held, passing = panels(shape.rows), panels(shape.columns) + summaries
    return held + shape.stages * passing + _OTHER_SHARED_BYTES


def _registers(call: Call, gradients: Gradients, shape: Shape) -> int:
    """Those of the results' sums, and of a tile's weights and their gradients."""
    features, value_features = padded(call.k.shape[3]), padded(call.v.shape[3])
    tiles = 2 if gradients.features else 1
    return (gradients.features * features + gradients.values * value_features + tiles * shape.columns) // 2


def _most_registers(target: Target, call: Call, gradient: ArrayRef) -> Mapping[int, int]:
    if has_vector_warps(target):
        return _REGISTERS_ON_THE_CPU
    if Feature.WARPGROUPS not in target.features:
        return _REGISTERS[call.q.itemsize]
    most = _REGISTERS_WITH_WARPGROUPS[call.q.itemsize]
    is_aligned = all(map(_has_aligned_rows, (call.q, call.k, call.v, gradient)))
    return most if is_aligned else most | {2: most[2] - _FOR_COPYING}


def _has_aligned_rows(array: ArrayRef) -> bool:
    """Whether the copy engine can fetch them."""
    is_rising = min(array.steps) >= 0 and array.steps[2] >= array.shape[3]
    return is_rising and vector_width(array.shape[3], array) * array.itemsize == limits.WIDEST_ACCESS

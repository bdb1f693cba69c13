"""Chooses the shapes of `attention-tiles` that fit a target's registers and shared memory."""

from typing import NamedTuple

from warpforth.ir.block_tiles import PANEL_ALIGNMENT, ROWS_OF_A_WARPGROUP
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps
from warpforth.ops.flash_attention.problem import Problem, padded
from warpforth.target import Feature, Target

_FEWEST_KEYS, _MOST_KEYS = 32, 128  # in a tile, unless the caller or the target's limits say otherwise
_SHORT_CACHE, _SHORT_RUN, _NARROW_HEAD = 256, 1024, 64  # in keys, and the last in features
# A worker's registers, by the workers' warpgroups. With `wgmma` the loader gives up most of its own.
_REGISTERS = {1: 255, 2: 168}
_REGISTERS_WITH_WARPGROUPS = {1: 255, 2: 240, 3: 160}
# Those that hold no sum. Without `wgmma` the operands of products pass through registers too.
_OTHER_REGISTERS, _OTHER_REGISTERS_WITH_WARPGROUPS = 56, 32
_OTHER_SHARED_BYTES = 3 * PANEL_ALIGNMENT  # the panels' alignment, the barriers and the kernel's small arrays
_MASK_STEP = 32  # of the keys in a tile of a mask


class TileShape(NamedTuple):
    groups: int  # the workers' warpgroups
    keys: int  # in a tile
    stages: int
    mask_stages: int = 1

    @property
    def rows(self) -> int:
        return self.groups * ROWS_OF_A_WARPGROUP


def useful_sizes(target: Target, problem: Problem) -> tuple[int, int]:
    """The most warpgroups, and keys in a tile, that a problem can keep busy."""
    is_short = problem.capacity <= _SHORT_CACHE
    keys = _FEWEST_KEYS if problem.capacity <= _FEWEST_KEYS else _MOST_KEYS
    if has_vector_warps(target):
        # Both ends of a run cut a tile, so a short run would leave much of two long ones unused.
        is_cut = not problem.sees_prefix and problem.capacity <= _SHORT_RUN
        return 1, min(keys, _MOST_KEYS // 2) if is_cut else keys
    is_narrow = max(problem.features, problem.value_features) <= _NARROW_HEAD
    if problem.is_small_for(target):  # one shape for each head
        return 1, _FEWEST_KEYS if is_narrow and Feature.WARPGROUPS not in target.features else _MOST_KEYS // 2
    if is_short or Feature.WARPGROUPS not in target.features or problem.element_bytes > 2:
        keys = min(keys, _MOST_KEYS // 2)
    if is_short and is_narrow:
        # A block mostly waits for its first loads, so it is kept small enough for two to share a multiprocessor.
        return 1, keys if Feature.WARPGROUPS in target.features else _FEWEST_KEYS
    # A third warpgroup leaves too few registers for costly options, or for the loader to copy unaligned rows.
    if problem.has_aligned_rows and not problem.is_costly and _keeps_busy(target, problem, 3, share=7 / 8):
        return 3, keys
    return 2 if _keeps_busy(target, problem, 2, share=3 / 4) else 1, keys


def _keeps_busy(target: Target, problem: Problem, groups: int, *, share: float) -> bool:
    """Whether, in blocks of so many warpgroups, that share of them has rows, and most multiprocessors have a block."""
    blocks = ceil_div(problem.rows, groups * ROWS_OF_A_WARPGROUP)
    has_rows = ceil_div(problem.rows, ROWS_OF_A_WARPGROUP) >= share * groups * blocks
    return has_rows and 2 * problem.heads * blocks > blocks_per_wave(target)


def largest(target: Target, problem: Problem, most_groups: int, most_keys: int) -> TileShape | None:
    """The best shape that fits, as one always does for halves. `most_keys` is a multiple of 16."""
    stages = 1 if has_vector_warps(target) else 2
    lengths = [most_keys, *(keys for keys in (64, 32, 16) if keys < most_keys)]
    # Each tile rescales all the sums, so a warpgroup is given up before tiles get short. A third needs whole tiles.
    fewest_keys = {3: most_keys, 2: min(most_keys, 64), 1: 0}
    shapes = (
        TileShape(groups, keys, stages, mask_stages)
        for groups in range(most_groups, 0, -1)
        for keys in lengths
        for mask_stages in (stages, 1)
        if keys >= fewest_keys[groups] and not (problem.staged_mask_bytes and keys % _MASK_STEP)
    )
    fitting = (
        shape
        for shape in shapes
        if _shared_bytes(shape, problem) <= target.limits.shared_bytes
        and (has_vector_warps(target) or _has_registers(target, shape, problem))
    )
    return next(fitting, None)


def _shared_bytes(shape: TileShape, problem: Problem) -> int:
    def panel(rows: int, row_bytes: int) -> int:
        return ceil_div(rows * row_bytes, PANEL_ALIGNMENT) * PANEL_ALIGNMENT

    key_bytes, value_bytes = (
        padded(each) * problem.element_bytes for each in (problem.features, problem.value_features)
    )
    keys_and_values = shape.stages * (panel(shape.keys, key_bytes) + panel(shape.keys, value_bytes))
    mask = shape.mask_stages * panel(shape.rows, shape.keys * problem.staged_mask_bytes)
    # For each row, its keys and a bit for each of its results.
    own = 0 if problem.sees_prefix else shape.rows * 4 * (2 + ceil_div(problem.value_features, 32))
    return panel(shape.rows, key_bytes) + keys_and_values + mask + own + _OTHER_SHARED_BYTES


def _has_registers(target: Target, shape: TileShape, problem: Problem) -> bool:
    """Whether a worker can hold its share of the sums, of one tile's scores, and of another's rounded weights."""
    held = padded(problem.value_features) // 2 + shape.keys // 2 + shape.keys * problem.element_bytes // 8
    if Feature.WARPGROUPS in target.features:
        others = _OTHER_REGISTERS_WITH_WARPGROUPS if problem.element_bytes == 2 else _OTHER_REGISTERS
        return held + others <= _REGISTERS_WITH_WARPGROUPS[shape.groups]
    return held + _OTHER_REGISTERS <= _REGISTERS.get(shape.groups, 0)

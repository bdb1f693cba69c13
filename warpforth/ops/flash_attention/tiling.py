"""Chooses which of the three attention kernels runs a call, with what tiles, and in how many splits of the keys."""

from collections.abc import Callable
from typing import NamedTuple

from warpforth import limits
from warpforth.ir.block_tiles import ROWS_OF_A_WARPGROUP
from warpforth.ops.common.sizing import (
    blocks_per_wave,
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    power_of_two,
)
from warpforth.ops.definition import (
    Options,
)
from warpforth.ops.flash_attention import tile_shapes
from warpforth.ops.flash_attention.problem import Problem
from warpforth.target import Feature, Target

MOST_FEATURES = 256
TILE_STEP, LARGEST_TILE = 16, 128
_IN_BLOCK_TILES = "flash_attention/attention-tiles"
_MOST_DECODING_ROWS = 8
_SHORTEST_IN_F32_TILES = 256
_MOST_SPLITS = 1024
_FEWEST_KEYS_IN_A_SPLIT = 256
# The most keys in a split whose sums are not compensated. Tensor cores round only once for sixteen terms.
_MOST_UNCARRIED, _MOST_UNCARRIED_IN_TILES = 8192, 131_072
# The keys from one carry to the next in block tiles, by an element's bytes. A result in halves hides more error.
_SPANS = {4: 128, 2: 8192}


class Tiling(NamedTuple):
    kernel: str
    block_rows: int
    defines: dict[str, int]
    most_uncarried: int  # keys in a split
    carried_in_memory: int | None = None  # the floats that each block needs for long sums, if the kernel takes any


def representative_length(keys: object) -> int:
    """A number of keys that gets the same tiling and splits as `keys`, so that nearby lengths share one plan.

    Every threshold in this module is a multiple of the fewest keys in a split. A length that is wrong gives 0.
    """
    if not isinstance(keys, int) or keys < 0:
        return 0
    return keys - max(keys % _FEWEST_KEYS_IN_A_SPLIT - 1, 0)


def choose_tiling(target: Target, problem: Problem, options: Options, *, can_use_tiles: bool) -> Tiling:
    tile_q, tile_kv = ((options[name] or 0) // TILE_STEP * TILE_STEP for name in ("tile_q", "tile_kv"))
    tensor_cores = options["tensor_cores"]
    if problem.rows <= _MOST_DECODING_ROWS and not (tensor_cores or tile_q or tile_kv):
        return _for_decoding(target, problem)
    wants_tiles = tensor_cores is not False and (can_use_tiles or _suits_f32_tiles(target, problem))
    in_tiles = _for_block_tiles(target, problem, tile_q, tile_kv) if wants_tiles else None
    return in_tiles or _for_scalars(target, problem, tile_q, tile_kv)


def _suits_f32_tiles(target: Target, problem: Problem) -> bool:
    """On a GPU the scalar kernel's smaller blocks serve short lengths, and its loads serve unaligned rows."""
    is_long = min(problem.rows, problem.capacity) >= _SHORTEST_IN_F32_TILES
    return has_vector_warps(target) or (Feature.TILES in target.features and problem.has_aligned_rows and is_long)


def choose_splits(target: Target, problem: Problem, tiling: Tiling, asked: int | None) -> int:
    """The blocks among which each row's keys are divided: by default, enough to saturate the target."""
    if asked is not None:
        return min(asked, _MOST_SPLITS)
    if has_vector_warps(target):
        return 1
    blocks = problem.heads * ceil_div(problem.rows, tiling.block_rows)
    most = max(min(blocks_to_saturate(target) // blocks, problem.keys // _FEWEST_KEYS_IN_A_SPLIT), 1)
    if tiling.kernel != _IN_BLOCK_TILES:
        return most
    # Each of these blocks fills a multiprocessor, so a split gains only if the waves take less time in all.
    return min(range(1, most + 1), key=lambda splits: ceil_div(blocks * splits, blocks_per_wave(target)) / splits)


def _for_decoding(target: Target, problem: Problem) -> Tiling:
    width = 1 if has_vector_warps(target) else problem.width
    group_size = min(max(power_of_two(problem.features // width), 4), limits.WARP)
    height = ceil_div(problem.rows, ceil_div(problem.rows, 4))  # even shares of at most four rows
    defines = {"HEIGHT": height, "GROUP-SIZE": group_size, "WIDTH": width}
    return Tiling("flash_attention/attention-decode", height, defines, _MOST_UNCARRIED)


def _for_block_tiles(target: Target, problem: Problem, tile_q: int, tile_kv: int) -> Tiling | None:
    """A tile size of 0 is chosen here. It gives None if no shape fits the target."""
    features = _round_up(problem.features)
    most_groups, most_keys = tile_shapes.useful_sizes(target, problem)
    most_groups = ceil_div(tile_q, ROWS_OF_A_WARPGROUP) or most_groups
    shape = tile_shapes.largest(target, problem.element_bytes, features, most_groups, tile_kv or most_keys)
    if shape is None:
        return None
    uses_tensor_cores = Feature.TENSOR_CORES in target.features and problem.element_bytes == 2
    most_uncarried = _MOST_UNCARRIED_IN_TILES if uses_tensor_cores else _MOST_UNCARRIED
    span = _SPANS[problem.element_bytes] // shape.keys
    defines = {"GROUPS": shape.groups, "TILE-KV": shape.keys, "STAGES": shape.stages, "SPAN": span}
    return Tiling(_IN_BLOCK_TILES, shape.rows, defines, most_uncarried, shape.rows * features)


def _for_scalars(target: Target, problem: Problem, tile_q: int, tile_kv: int) -> Tiling:
    """A tile size of 0 is chosen here."""

    def shared_bytes(tile_q: int, tile_kv: int) -> int:
        return ((tile_q + 2 * tile_kv) * (_round_up(problem.features) + 4) + tile_q * (tile_kv + 4)) * 4

    default = 64 if problem.features <= 64 else 32
    tile_q = tile_q or min(_round_up(problem.rows), default)
    tile_q, tile_kv = _shrunk_to_fit(target, tile_q, tile_kv or default, shared_bytes)
    defines = {"TILE-Q": tile_q, "TILE-KV": tile_kv, "WIDTH": min(problem.width, 4)}
    return Tiling("flash_attention/attention-scalar", tile_q, defines, _MOST_UNCARRIED)


def _round_up(size: int) -> int:
    return ceil_div(size, TILE_STEP) * TILE_STEP


def _shrunk_to_fit(
    target: Target, tile_q: int, tile_kv: int, shared_bytes: Callable[[int, int], int]
) -> tuple[int, int]:
    """Shrinks the larger tile until both fit in shared memory, beside an i32 for each feature."""
    available = target.limits.shared_bytes - 4 * MOST_FEATURES
    while shared_bytes(tile_q, tile_kv) > available and max(tile_q, tile_kv) > TILE_STEP:
        tile_q, tile_kv = (tile_q - TILE_STEP, tile_kv) if tile_q > tile_kv else (tile_q, tile_kv - TILE_STEP)
    return tile_q, tile_kv

"""Chooses which kernel runs a forward pass of many rows, with what tiles, and in how many splits of the keys."""

from collections.abc import Callable
from typing import NamedTuple

from warpforth.ir.block_tiles import BAND_ROWS, ROWS_OF_A_WARPGROUP
from warpforth.ops.common.sizing import blocks_per_wave, blocks_to_saturate, ceil_div, has_vector_warps
from warpforth.ops.definition import Option, Options, flag, integer
from warpforth.ops.flash_attention import tile_shapes
from warpforth.ops.flash_attention.call import LENGTH_STEP, MOST_FEATURES
from warpforth.ops.flash_attention.problem import Problem, padded, size_class
from warpforth.target import Feature, Target

TILE_STEP, LARGEST_TILE = 16, 128
MOST_SPLITS = 1024
IN_BLOCK_TILES = "flash_attention/attention-tiles"
_SHORTEST_IN_F32_TILES = 256
_NARROW_HEAD = 64
_SIZE_CLASSES = (_NARROW_HEAD, MOST_FEATURES)
_FEW_ROWS = 32  # which take the shortest tiles
# The most keys in a split whose sums are not compensated. Tensor cores round only once for sixteen terms.
_MOST_UNCOMPENSATED, _MOST_UNCOMPENSATED_IN_TILES = 8192, 131_072
# The keys from one carry to the next in block tiles, by an element's bytes. A result in halves hides more error.
_SPANS = {4: 128, 2: 8192}

# The options that choose the forward pass's kernel.
TUNING_OPTIONS = {
    "tensor_cores": Option(flag, may_be_none=True),
    "tile_q": Option(integer(TILE_STEP, LARGEST_TILE), may_be_none=True, decides_no_shape=True),
    "tile_kv": Option(integer(TILE_STEP, LARGEST_TILE), may_be_none=True, decides_no_shape=True),
    "kv_splits": Option(integer(1), may_be_none=True, decides_no_shape=True),
}


class Tiling(NamedTuple):
    kernel: str
    block_rows: int
    defines: dict[str, int]
    most_uncompensated: int  # keys in a split
    stages_mask: bool = False


def can_use_tensor_cores(target: Target, element_bytes: int) -> bool:
    """The CPU counts, since it runs the same kernel."""
    return element_bytes == 2 and Feature.TILES in target.features


def choose_tiling(target: Target, problem: Problem, options: Options) -> Tiling:
    tile_q, tile_kv = ((options[name] or 0) // TILE_STEP * TILE_STEP for name in ("tile_q", "tile_kv"))
    if options["tensor_cores"] is not False and (
        can_use_tensor_cores(target, problem.element_bytes) or _suits_f32_tiles(target, problem)
    ):
        for each in (problem, problem._replace(staged_mask_bytes=0)):
            if in_tiles := _for_block_tiles(target, each, tile_q, tile_kv):
                return in_tiles
    return _for_scalars(target, problem, tile_q, tile_kv)


def _suits_f32_tiles(target: Target, problem: Problem) -> bool:
    """On a GPU the scalar kernel's smaller blocks serve short lengths, and its loads odd rows and odd pages."""
    is_long = min(problem.rows, problem.capacity) >= _SHORTEST_IN_F32_TILES
    has_fast_loads = problem.has_aligned_rows and (problem.page_size or 0) % BAND_ROWS == 0
    has_whole_tiles = problem.features % TILE_STEP == problem.value_features % TILE_STEP == 0
    repays_compiling = problem.has_common_head or not problem.is_small_for(target)
    is_quicker = has_fast_loads and is_long and has_whole_tiles and repays_compiling
    return has_vector_warps(target) or (Feature.TILES in target.features and is_quicker)


def choose_splits(target: Target, problem: Problem, tiling: Tiling, asked: int | None) -> int:
    """The blocks among which each row's keys are divided: by default, enough to saturate the target."""
    if asked is not None:
        return min(asked, MOST_SPLITS)
    if has_vector_warps(target):
        return 1
    blocks = problem.heads * ceil_div(problem.rows, tiling.block_rows)
    most = max(min(blocks_to_saturate(target) // blocks, problem.keys // LENGTH_STEP), 1)
    if tiling.kernel != IN_BLOCK_TILES:
        return most
    # Each of these blocks fills a multiprocessor, so a split gains only if the waves take less time in all.
    return min(range(1, most + 1), key=lambda splits: ceil_div(blocks * splits, blocks_per_wave(target)) / splits)


def _for_block_tiles(target: Target, problem: Problem, tile_q: int, tile_kv: int) -> Tiling | None:
    """A tile size of 0 is chosen here. It gives None if no shape fits the target."""
    most_groups, most_keys = tile_shapes.useful_sizes(target, problem)
    most_groups = ceil_div(tile_q, ROWS_OF_A_WARPGROUP) or most_groups
    if (shape := tile_shapes.largest(target, problem, most_groups, tile_kv or most_keys)) is None:
        return None
    uses_tensor_cores = Feature.TENSOR_CORES in target.features and problem.element_bytes == 2
    most_uncompensated = _MOST_UNCOMPENSATED_IN_TILES if uses_tensor_cores else _MOST_UNCOMPENSATED
    defines = {
        "GROUPS": shape.groups,
        "TILE-KV": shape.keys,
        "STAGES": shape.stages,
        "MASK-STAGES": shape.mask_stages if problem.staged_mask_bytes else 1,
        "LOAD-ROWS": _rows_of_a_load(problem, shape.keys),
        # An unused slot may never have been written, and the sanitizer would report its load.
        "GATHERS-LAST": problem.page_size is not None and has_vector_warps(target),
        "SPAN": _SPANS[problem.element_bytes] // shape.keys,
        "ROUGH-TANH": uses_tensor_cores,
    }
    return Tiling(IN_BLOCK_TILES, shape.rows, defines, most_uncompensated, stages_mask=problem.staged_mask_bytes > 0)


def _rows_of_a_load(problem: Problem, tile_kv: int) -> int:
    """The keys that lie side by side, as `LOAD-ROWS` counts them."""
    if problem.page_size is None or problem.page_size % tile_kv == 0:
        return tile_kv
    return 0 if problem.page_size % BAND_ROWS else BAND_ROWS


def _for_scalars(target: Target, problem: Problem, tile_q: int, tile_kv: int) -> Tiling:
    """A tile size of 0 is chosen here."""
    bound = None if tile_q or tile_kv else size_class(problem.features, problem.value_features, _SIZE_CLASSES)
    if bound:
        problem = problem._replace(features=bound, value_features=bound, width=1)
    pitch, value_pitch = padded(problem.features) + 4, padded(problem.value_features) + 4

    def shared_bytes(tile_q: int, tile_kv: int) -> int:
        spoilt = max(tile_q * ceil_div(problem.value_features, 32), value_pitch) + 4
        return ((tile_q + tile_kv) * pitch + tile_kv * value_pitch + tile_q * (tile_kv + 4) + spoilt) * 4

    is_narrow = max(problem.features, problem.value_features) <= _NARROW_HEAD
    default = 64 if is_narrow else 32
    if is_narrow and problem.rows <= _FEW_ROWS:
        tile_q, tile_kv = tile_q or TILE_STEP, tile_kv or 2 * TILE_STEP
    tile_q = tile_q or default
    tile_q, tile_kv = _shrunk_to_fit(target, tile_q, tile_kv or default, shared_bytes)
    defines = {"TILE-Q": tile_q, "TILE-KV": tile_kv, "WIDTH": min(problem.width, 4)}
    defines |= {"D": problem.features, "DV": problem.value_features, "PADS": bool(bound)}
    return Tiling("flash_attention/attention-scalar", tile_q, defines, _MOST_UNCOMPENSATED)


def _shrunk_to_fit(
    target: Target, tile_q: int, tile_kv: int, shared_bytes: Callable[[int, int], int]
) -> tuple[int, int]:
    """Shrinks the larger tile until both fit in shared memory."""
    while shared_bytes(tile_q, tile_kv) > target.limits.shared_bytes and max(tile_q, tile_kv) > TILE_STEP:
        tile_q, tile_kv = (tile_q - TILE_STEP, tile_kv) if tile_q > tile_kv else (tile_q, tile_kv - TILE_STEP)
    return tile_q, tile_kv

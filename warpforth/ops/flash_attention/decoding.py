"""Plans the forward pass for a few rows against a long cache."""

import itertools
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import (
    blocks_per_wave,
    ceil_div,
    power_of_two,
    vector_width,
)
from warpforth.ops.definition import Options
from warpforth.ops.flash_attention.call import MOST_FEATURES, Call
from warpforth.ops.flash_attention.combining import combine
from warpforth.ops.flash_attention.problem import size_class
from warpforth.ops.flash_attention.tiling import MOST_SPLITS
from warpforth.ops.plan import ArrayRef, Defines, PlanBuilder
from warpforth.target import Feature, Target

_TILE = 16  # the side of a warp's tile
_MOST_SCALAR_ROWS, _MOST_SCALAR_HEIGHT = 8, 4  # of a KV head, and of a block
_WARPS, _STAGES = 4, 2
_SIZE_CLASSES, _FEATURES_OF_A_LANE = (32, MOST_FEATURES), 4
# The most keys in a split whose sums are not compensated. Tensor cores round only once for sixteen terms.
_MOST_UNCOMPENSATED, _MOST_UNCOMPENSATED_IN_TILES = 8192, 131_072
_FEWEST_KEYS, _ENOUGH_KEYS = 128, 1024  # in a split: to be worth a block, and to hide that block's start and end
_BUSY_SHARE = 0.9  # of the multiprocessors, over all the waves
_MOST_RAGGED_SPLITS, _RAGGED_WAVES = 16, 32
_SMALL_CACHE = 2**17  # elements for each multiprocessor, which it reads in about ten microseconds


class _Kernel(NamedTuple):
    name: str
    height: int  # a block's rows
    defines: Defines
    blocks_to_saturate: int  # on each multiprocessor
    most_unsplit: int  # the keys that a block reads in the time of a second launch


class _Splits(NamedTuple):
    number: int
    fewest_keys: int = 0  # in each, so that a short sequence leaves the later ones empty


def suits(target: Target, call: Call, options: Options) -> bool:
    if options["tensor_cores"] or options["tile_q"] or options["tile_kv"] or 0 in (call.k.shape[3], call.v.shape[3]):
        return False
    return _rows(call) <= (_TILE if _suits_tiles(target, call, options) else _MOST_SCALAR_ROWS)


def launch(
    plan: PlanBuilder, target: Target, call: Call, out: ArrayRef, lse: ArrayRef | None, options: Options
) -> None:
    """`out` has the call's `result_shape`, and any strides. `lse` is contiguous."""
    is_tiled = _suits_tiles(target, call, options)
    kernel = _in_tiles(target, call) if is_tiled else _in_scalars(call)
    splits = _Splits(min(asked, MOST_SPLITS)) if (asked := options["kv_splits"]) else _splits(target, call, kernel)
    defines = {**call.defines, **kernel.defines, "HEIGHT": kernel.height}
    if not is_tiled:
        defines["LONG"] = defines["PADS"] or _keys_read(call) > splits.number * _MOST_UNCOMPENSATED
    arguments = {"QUERIES": call.q, "KEYS": call.k, "VALUES": call.v, **call.arguments}
    arguments |= {"FEWEST-KEYS": splits.fewest_keys, "SPLITS": splits.number, "OUT": out}
    if lse:
        arguments["LSE"] = lse
    if splits.number == 1:
        plan.launch(kernel.name, defines, arguments | dict.fromkeys(("PARTS", "LOG-WEIGHTS"), plan.unused(dtypes.F32)))
        return
    batch, heads, queries, features = out.shape
    parts = plan.scratch((splits.number, batch * heads * queries, features), dtypes.F32)
    log_weights = plan.scratch(parts.shape[:2], dtypes.F32)
    plan.launch(kernel.name, defines, arguments | {"PARTS": parts, "LOG-WEIGHTS": log_weights})
    combine(plan, parts, log_weights, out, lse)


def _rows(call: Call) -> int:
    """Those of each KV head."""
    return call.group * call.q.shape[2]


def _keys_read(call: Call) -> int:
    """The most that a head's rows can see between them."""
    return min(call.keys, call.window + call.q.shape[2] - 1) if call.window else call.keys


def _width(call: Call) -> int:
    """The most features that one access may take."""
    return min(vector_width(each.shape[3], each) for each in (call.q, call.k, call.v))


def _suits_tiles(target: Target, call: Call, options: Options) -> bool:
    has_tensor_cores = Feature.TENSOR_CORES in target.features and options["tensor_cores"] is not False
    has_whole_tiles = call.k.shape[3] % _TILE == call.v.shape[3] % _TILE == 0
    has_aligned_halves = call.q.dtype in dtypes.HALVES and _width(call) * call.q.itemsize == limits.WIDEST_ACCESS
    is_short = _keys_read(call) <= min(options["kv_splits"] or MOST_SPLITS, MOST_SPLITS) * _MOST_UNCOMPENSATED_IN_TILES
    return has_tensor_cores and has_whole_tiles and has_aligned_halves and is_short


def _in_tiles(target: Target, call: Call) -> _Kernel:
    """A tile has 16 rows anyway. A lower block only saves shared memory, which gains a small call nothing."""
    key_tile, value_tile = (_TILE * (each.shape[3] + 8) * each.itemsize for each in (call.k, call.v))

    def warps(height: int) -> int:
        of_a_warp = _STAGES * (key_tile + value_tile) + height * (call.v.shape[3] + 2) * dtypes.F32.size
        return min((target.limits.shared_bytes - key_tile) // of_a_warp, _WARPS)

    is_small = call.k.length + call.v.length <= _SMALL_CACHE * target.multiprocessors and warps(_TILE) == _WARPS
    height = _TILE if is_small else min(max(power_of_two(_rows(call)), 4), _TILE)
    defines = {"WARPS": warps(height), "STAGES": _STAGES}
    return _Kernel("flash_attention/attention-decode-tiles", height, defines, 1, 512)


def _in_scalars(call: Call) -> _Kernel:
    sizes = call.k.shape[3], call.v.shape[3]
    if bound := size_class(*sizes, _SIZE_CLASSES):
        sizes, width, lanes, height = (bound, bound), 1, bound // _FEATURES_OF_A_LANE, _MOST_SCALAR_HEIGHT
    else:
        width, height = _width(call), 1 if _rows(call) == 1 else _MOST_SCALAR_HEIGHT
        lanes = power_of_two(max(sizes) // width)
    group_size = min(lanes, limits.WARP)
    defines = {"GROUP-SIZE": group_size, "GROUPS": _WARPS * limits.WARP // group_size, "WIDTH": width}
    defines |= {"D": sizes[0], "DV": sizes[1], "PADS": bool(bound)}
    return _Kernel("flash_attention/attention-decode", height, defines, 2, 256)


def _splits(target: Target, call: Call, kernel: _Kernel) -> _Splits:
    if _keys_read(call) <= kernel.most_unsplit:
        return _Splits(1)
    blocks, keys = call.q.shape[0] * call.k.shape[1] * ceil_div(_rows(call), kernel.height), _keys_read(call)
    wave = blocks_per_wave(target) * kernel.blocks_to_saturate
    number = wave // blocks or next(
        n for n in itertools.count(1) if n * blocks >= _BUSY_SHARE * wave * ceil_div(n * blocks, wave)
    )
    fewest_keys = _FEWEST_KEYS
    if call.lengths and call.lengths.length > 1 and call.lengths.steps[0]:
        # Only the kernel sees the lengths, so there are splits enough for one sequence that is far the longest.
        number = max(number, min(ceil_div(_RAGGED_WAVES * wave, blocks), _MOST_RAGGED_SPLITS))
        fewest_keys = min(max(power_of_two(4 * blocks), _FEWEST_KEYS), _ENOUGH_KEYS)
    number = max(min(number, ceil_div(keys, fewest_keys)), ceil_div(keys, _MOST_UNCOMPENSATED_IN_TILES), 1)
    return _Splits(min(number, MOST_SPLITS), fewest_keys)

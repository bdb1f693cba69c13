"""Plans a convolution for a GPU's ordinary arithmetic."""

from warpforth import limits
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div
from warpforth.ops.convolution.problem import Convolution
from warpforth.ops.gemm.split_k import split_k
from warpforth.ops.plan import PlanBuilder
from warpforth.target import Target

# The filters and the pixels for each thread, from the tile that reuses most to the one that makes most blocks.
_TILES = ((8, 4), (2, 4), (2, 1))
_WARPS = 8
_FEW_FILTERS, _FEW_PIXELS = 4, 8


def suits_dots(conv: Convolution) -> bool:
    """Whether any tile would be mostly empty."""
    return conv.filters <= _FEW_FILTERS or conv.pixels <= _FEW_PIXELS


def add_dots(plan: PlanBuilder, target: Target, conv: Convolution) -> None:
    split = split_k(plan, conv.y, conv.filters, conv.taps)
    threads = conv.pixels * ceil_div(conv.filters, _FEW_FILTERS) * split.splits
    is_idle = threads < blocks_per_wave(target) * _WARPS * limits.WARP
    shares_sums = conv.taps >= limits.WARP and (is_idle or conv.pixels <= _FEW_PIXELS)
    conv.launch(plan, "convolution/conv2d-dots", split, {"SHARERS": limits.WARP if shares_sums else 1}, {})


def add_tiles(plan: PlanBuilder, target: Target, conv: Convolution) -> None:
    down, across = _tile(conv.filters, conv.pixels, blocks_per_wave(target))
    split = split_k(plan, conv.y, conv.filters, conv.taps)
    conv.launch(plan, "convolution/conv2d-scalar", split, {"DOWN": down, "ACROSS": across}, {})


def _tile(filters: int, pixels: int, fewest_blocks: int) -> tuple[int, int]:
    """The largest tile that is more than half full of filters, and still makes enough blocks."""
    for down, across in _TILES:
        blocks = ceil_div(filters, down * _WARPS) * ceil_div(pixels, across * limits.WARP)
        if (2 * filters > down * _WARPS or down == _TILES[-1][0]) and blocks >= fewest_blocks:
            return down, across
    return _TILES[-1]

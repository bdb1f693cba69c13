"""The sizes by which a call of attention is planned."""

from typing import NamedTuple

from warpforth import limits
from warpforth.ir.block_tiles import SIDE_STEP
from warpforth.ops.common.sizing import ceil_div
from warpforth.target import Target

_COMMON_HEADS = (64, 128)
_FEW_PRODUCTS = 2**23  # for each multiprocessor
_FEWEST_KEYS = 32  # in a tile


class Problem(NamedTuple):
    """The sizes of a call, as the kernels see them."""

    heads: int  # of the whole batch
    rows: int  # of each head: its queries, or those of all the heads that read one KV head
    keys: int  # that a block is expected to walk
    capacity: int  # the same, if the cache were full
    features: int  # of a query and a key
    value_features: int
    element_bytes: int
    width: int  # the most features that one access may take
    sees_prefix: bool = True  # whether a row that sees a key sees all those before it
    is_costly: bool = False  # whether it has a mask or a soft cap
    page_size: int | None = None  # if it has pages. It is 1 if there are none to load from
    staged_mask_bytes: int = 0  # in an element of the mask, if the loader is to send it in tiles

    @property
    def has_aligned_rows(self) -> bool:
        return self.width * self.element_bytes == limits.WIDEST_ACCESS

    def is_small_for(self, target: Target) -> bool:
        """Whether a GPU takes only microseconds, so that a kernel of its own would never repay compiling it."""
        scores = self.heads * self.rows * max(self.capacity, _FEWEST_KEYS)
        return scores * (self.features + self.value_features) <= _FEW_PRODUCTS * target.multiprocessors

    @property
    def has_common_head(self) -> bool:
        return _is_common(self.features, self.value_features)


def padded(size: int) -> int:
    """The least side of a tile that holds so many rows or features."""
    return ceil_div(max(size, 1), SIDE_STEP) * SIDE_STEP


def size_class(features: int, value_features: int, bounds: tuple[int, ...]) -> int | None:
    """The least of the bounds that holds both sizes of a head, or None for a common head, which has its own kernels."""
    if _is_common(features, value_features):
        return None
    return next(each for each in bounds if each >= max(features, value_features))


def _is_common(features: int, value_features: int) -> bool:
    return features == value_features and features in _COMMON_HEADS

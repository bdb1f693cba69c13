"""The sizes by which a call of attention is planned."""

from typing import NamedTuple

from warpforth import limits


class Problem(NamedTuple):
    """The sizes of a call, as the kernels see them."""

    heads: int  # the KV heads of the whole batch
    rows: int  # of each KV head: the queries of all the heads that read it
    keys: int
    capacity: int  # the keys that the cache has room for
    features: int
    element_bytes: int
    width: int  # the most features that one access may take

    @property
    def has_aligned_rows(self) -> bool:
        return self.width * self.element_bytes == limits.WIDEST_ACCESS

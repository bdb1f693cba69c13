"""Describes the arrays that a kernel's `X[]LOAD` and `X[]STORE` reach, and finds those whose rows are aligned."""

from typing import NamedTuple

from warpforth import limits
from warpforth.backends.nvptx.hidden_params import MOST_EXTENT, MOST_STRIDE


class ArrayShape(NamedTuple):
    """How the elements of an array lie in one call. The strides count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def has_aligned_rows(self, address: int, itemsize: int) -> bool:
        """Whether each row is contiguous and starts on 16 bytes, and a tensor map of its rank could describe it."""
        *outer, last = self.strides
        return (
            all(1 <= extent <= MOST_EXTENT for extent in self.shape)
            and last == 1
            and all(0 <= stride * itemsize < MOST_STRIDE for stride in outer)
            and not any(each % limits.WIDEST_ACCESS for each in (address, *(stride * itemsize for stride in outer)))
            and (self.shape[-2] == 1 or outer[-1] >= self.shape[-1])  # its rows do not overlap
        )

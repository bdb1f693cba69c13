"""Whether strided views of an array's memory have bytes in common."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_STEPS = 100_000  # the question is NP-complete in general, and a view that takes longer counts as overlapping
_ORIGIN = 4096  # NumPy takes the address 0 to mean that there is no memory


class StridedView(NamedTuple):
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: Any  # PyTorch's or NumPy's

    @classmethod
    def of(cls, tensor: Any, start: int) -> "StridedView":
        """`start` is its first element's address, or its offset in bytes if all the views are of one storage."""
        strides = tuple(int(stride) * tensor.itemsize for stride in tensor.stride())
        return cls(start, tuple(map(int, tensor.shape)), strides, tensor.dtype)

    @classmethod
    def in_bytes(cls, start: int, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> "StridedView":
        return cls(start, shape, strides, np.dtype(f"V{itemsize}"))

    def overlaps(self, other: "StridedView") -> bool:
        try:
            return np.shares_memory(self._as_array(), other._as_array(), max_work=_MOST_STEPS)  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return True

    def overlaps_itself(self) -> bool:
        """Whether two elements share bytes.

        Two elements first differ along some axis, and moving both makes one of them the first along it.
        """
        for axis, extent in enumerate(self.shape):
            rest, strides = self.shape[axis + 1 :], self.strides[axis:]
            first = StridedView(self.start, (1, *rest), strides, self.dtype)
            if extent > 1 and first.overlaps(
                StridedView(self.start + strides[0], (extent - 1, *rest), strides, self.dtype)
            ):
                return 0 not in self.shape
        return False

    def _as_array(self) -> NDArray[Any]:
        """An array with this layout, for NumPy to compare. It is never read."""
        layout = {"shape": self.shape, "strides": self.strides, "typestr": f"|V{self.dtype.itemsize}"}
        interface = {**layout, "data": (_ORIGIN + self.start, True), "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__=interface))


def has_shared_elements(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    """Whether two sets of indices give the same element. The strides count elements."""
    steps, reach = tuple(map(abs, strides)), 0
    for step, extent in sorted(zip(steps, shape, strict=True)):
        if extent > 1 and step <= reach:  # nearly always, each axis steps over all the shorter ones
            return StridedView(0, shape, steps, np.dtype(np.uint8)).overlaps_itself()
        reach += step * (extent - 1)
    return False

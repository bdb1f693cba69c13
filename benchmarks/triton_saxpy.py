"""The peer of `kernels/saxpy.forth`. Triton gives a meaning of its own to annotations, so there are none."""

import triton
import triton.language as tl


@triton.jit
def saxpy(a, x, y, n):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, a * tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)

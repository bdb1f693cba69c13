"""Keys that are hard to sort, and NumPy's order for them."""

import numpy as np

from tests.ops.conftest import BF16

FLOATS = [np.float16, BF16, np.float32, np.float64]
TYPES = [np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64, *FLOATS]


def hard_keys(rng, dtype, *shape):
    """Any bits, mixed with ties at the ends of the type's range: for floats, both zeros and NaNs of both signs."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    top = np.iinfo(unsigned).max
    edges = np.array([0, 1, top >> 1, (top >> 1) + 1, (top >> 1) + 2, top], unsigned)
    if dtype in FLOATS:
        edges = np.concatenate([edges, np.array([np.inf, -np.inf, np.nan, 1], dtype).view(unsigned)])
    bits = np.where(rng.random(shape) < 0.3, rng.choice(edges, shape), rng.integers(0, top, shape, unsigned, True))
    return bits % 2 == 1 if dtype is np.bool_ else bits.view(dtype)


def expected(x):
    """The stable order, and the elements in it. NumPy's own sorts of 16-bit floats are not trusted with NaNs."""
    with np.errstate(invalid="ignore"):
        order = np.argsort(x.astype(np.float32) if x.dtype in (np.float16, BF16) else x, kind="stable")
    return np.take_along_axis(x, order, -1), order

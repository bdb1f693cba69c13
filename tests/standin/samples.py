"""Awkward values of each type, and a comparison that sees the sign of zero."""

import numpy as np
from ml_dtypes import finfo


def integers(dtype) -> np.ndarray:
    limits = np.iinfo(dtype)
    edges = [0, 1, 2, 7, 31, 32, 64, 100, -1, -2, -7, limits.min, limits.min + 1, limits.max]
    noise = np.random.default_rng(0).integers(limits.min, limits.max, 12, dtype)
    return np.concatenate([np.array(edges, dtype), noise, noise[:4] >> limits.bits // 2])


def floats(dtype) -> np.ndarray:
    info = finfo(dtype)
    edges = [0, 0.5, 1, 1.5, 2.5, 127.75, 256, 2**15, 2**31, 2**32, 2**63, 2**64, np.inf]
    edges += [float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)]
    noise = np.random.default_rng(0).normal(0, 50, 10)
    with np.errstate(over="ignore"):
        return np.array([*edges, *(-float(x) for x in edges), np.nan, *noise], np.float64).astype(dtype)


def assert_same(actual: np.ndarray, expected: np.ndarray, what: str = "") -> None:
    """Bit for bit, except that any NaN matches any other."""
    assert actual.dtype == expected.dtype, what
    if actual.dtype.kind not in "iu":
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        signs = (np.signbit(x) & (x == 0) for x in (actual, expected))
        np.testing.assert_array_equal(*signs, err_msg=f"sign of zero: {what}")
    np.testing.assert_array_equal(actual, expected, err_msg=what)

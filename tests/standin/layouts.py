"""The ISA's layouts of matrices, in registers and in shared memory, written with NumPy's reshapes."""

import ml_dtypes
import numpy as np

ELEMENTS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "s8": np.int8, "u8": np.uint8}
ELEMENTS |= {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}


def random_factor(random, name: str, rows: int) -> np.ndarray:
    """Rows of 32 bytes, which is what one instruction multiplies."""
    dtype = np.dtype(ELEMENTS[name])
    if dtype.kind in "iu":
        return random.integers(0, 256, (rows, 32)).astype(dtype)
    return random.normal(size=(rows, 32 // dtype.itemsize)).astype(dtype)


def values_of(factor: np.ndarray) -> np.ndarray:
    """What a tensor core reads. Of a tf32 it ignores the low 13 bits."""
    if factor.dtype == np.float32:
        factor = (factor.view(np.uint32) & 0xFFFFE000).view(np.float32)
    return factor.astype(np.float64)


def left_registers(a: np.ndarray) -> np.ndarray:
    """Each thread's four words of A."""
    words = a.view(np.uint32).reshape(-1, 2, 8, 2, 4)  # warp, half of its rows, row, half of the row, word
    return np.ascontiguousarray(words.transpose(0, 2, 4, 3, 1)).reshape(-1, 4)


def sum_registers(d: np.ndarray) -> np.ndarray:
    """Each thread's sums."""
    sums = d.reshape(len(d) // 16, 2, 8, -1, 4, 2)  # warp, half of its rows, row, eight columns, pair, column
    return np.ascontiguousarray(sums.transpose(0, 2, 4, 3, 1, 5)).reshape(2 * len(d), -1)


def swizzle(image: np.ndarray, span: int) -> np.ndarray:
    """Swizzles bytes that start on 1,024. Doing so twice changes nothing, and nor does a span of 16."""
    lines = image.reshape(-1, 8, 16)
    line, chunk = np.ogrid[: len(lines), :8]
    return lines[line, chunk ^ line % (span // 16)].reshape(image.shape)

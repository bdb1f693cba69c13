"""Random matrices of ggml's blocks, with the weights that `gguf` finds in them."""

import numpy as np
import pytest

from tests.ops.conftest import exact, random

# Where each block has its halves, which must be finite.
FORMATS = {
    "q4_k": slice(0, 4),
    "q5_k": slice(0, 4),
    "q6_k": slice(208, 210),
    "q4_0": slice(0, 2),
    "q5_0": slice(0, 2),
    "q8_0": slice(0, 2),
}


def matrix(format, rows, width):
    """Random blocks, and what they stand for."""
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[format.upper()]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng([rows, width]).integers(0, 256, (rows * width // length, size), np.uint8)
    halves = blocks[:, FORMATS[format]]
    halves[:] = (random(len(blocks), halves.shape[1] // 2) / 256).astype(np.float16).view(np.uint8)
    values = gguf.quants.dequantize(blocks, kind) if blocks.size else []
    return blocks.reshape(rows, width // length * size), exact(values).reshape(rows, width)

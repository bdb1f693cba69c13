import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, exact, random
from tests.ops.gemv.test_quantized_matvec import FORMATS, matrix
from warpforth.ops import embedding


@pytest.mark.parametrize(
    ("dtype", "index", "width", "chosen"),
    [(BF16, np.int32, 300, [6, 0, 6]), (np.float32, np.uint8, 1, [3]), (np.float16, np.int64, 5, [])],
)
def test_float_tables(call, dtype, index, width, chosen):
    table, indices = random(7, width, dtype=dtype), np.array(chosen, index)
    expected = exact(table)[indices]
    np.testing.assert_array_equal(call(embedding, table, indices, like=expected.astype("f")), expected)


@pytest.mark.parametrize("format", FORMATS)
def test_quantised_tables(call, format):
    (table, values), indices = matrix(format, 5, 768), np.array([4, 1, 1, 0])
    expected = values[indices]
    np.testing.assert_array_equal(call(embedding, table, indices, format, like=expected.astype("f")), expected)


@pytest.mark.parametrize("index", [-1, 7, 2**40])
def test_an_index_outside_the_table_is_named(device, index):
    with pytest.raises(wf.ArgumentError, match=f"`indices` has {index:,} at position 1, but `table` has 7 rows"):
        embedding(random(7, 3), np.array([0, index]), device=device)


def test_rows_must_be_whole_blocks():
    with pytest.raises(wf.ArgumentError, match="rows of 35 bytes, but a q8_0 block has 34"):
        embedding(np.zeros((2, 35), np.uint8), np.array([0]), "q8_0")

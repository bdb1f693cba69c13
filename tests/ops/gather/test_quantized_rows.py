import numpy as np
import pytest

from tests.ops.quantized import matrix
from warpforth.ops import embedding


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("width", "count"), [(32, 700), (96, 11), (33 * 32, 2)])
def test_quantised_rows_that_share_a_block_or_span_several(call, width, count):
    (table, values), indices = matrix("q5_0", 5, width), np.arange(count) * 3 % 5
    expected = values[indices]
    np.testing.assert_array_equal(call(embedding, table, indices, "q5_0", like=expected.astype("f")), expected)

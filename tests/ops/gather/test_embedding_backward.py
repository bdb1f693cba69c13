import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, random
from tests.ops.support import H100, assert_same_bits, plan_of, sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.ops.gather.embedding_backward import embedding_backward

TYPES = [np.float32, np.float16, BF16]


def reference(gradient, indices, rows):
    table = np.zeros((rows, gradient.shape[-1]))
    np.add.at(table, indices.ravel(), exact(gradient).reshape(indices.size, gradient.shape[-1]))
    return table


def whole_numbers(*shape, dtype=np.float32):
    """Their sums are exact, so a term that is lost or added twice shows however many there are."""
    return np.random.default_rng(shape).integers(1, 10, shape).astype(dtype)


def words(rng, rows, *shape):
    """Indices as a text has them: a few are very common, and those lie anywhere in the table."""
    return rng.permutation(rows)[(rng.zipf(1.3, shape) - 1) % rows]


def check(device, gradient, indices, rows, dtype=np.float32):
    options = {"rows": rows, "dtype": np.dtype(dtype).name}
    if device == "cpu":
        with ops.sanitized() as launches:
            embedding_backward(gradient, indices, **options)
        assert [str(finding) for launch in launches for finding in launch.findings] == []
    result = embedding_backward(gradient, indices, **options, device=device)
    assert_same_bits(result, reference(gradient, indices, rows).astype(dtype))


@pytest.mark.sweep
def test_an_index_that_repeats_among_others(device):
    """It takes two passes of the sort, and two levels of partial sums."""
    indices = words(np.random.default_rng(0), 700, 3, 1100)
    indices[1:, 200:] = 699
    check(device, whole_numbers(3, 1100, 4), indices, 700)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(5))
def test_random_calls(device, seed):
    rng = np.random.default_rng(seed)
    shape = [(), (70,), (5, 31), (2, 3, 65), (2,) * 6][seed]
    rows, width = int(rng.choice([1, 3, 100])), int(rng.choice([1, 5, 24, 130, 520]))
    indices = np.asarray(words(rng, rows, *shape)).astype(rng.choice([np.int64, np.int32, np.uint8]))
    gradient = strided(whole_numbers(*shape, width, dtype=TYPES[seed % 3]), rng, has_unit_stride=seed % 4 > 0)
    check(device, gradient, strided(indices, rng, has_unit_stride=False), rows, TYPES[seed // 2])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("count", [31, 32, 33, 64, 65, 1023, 1024, 1025, 2080, 70_001])
@pytest.mark.parametrize("rows", [1, 3, 300_000])
def test_every_term_is_added_once(rows, count):
    indices, gradient = words(np.random.default_rng(count), rows, count), whole_numbers(count, 4)
    result = embedding_backward(gradient, indices, rows=rows, dtype="float32", device="cpu")
    np.testing.assert_array_equal(result, reference(gradient, indices, rows))


def test_a_million_terms_keep_their_digits():
    gradient = np.full((2**20 + 5, 4), 0.1, np.float32)
    result = embedding_backward(gradient, np.ones(len(gradient), np.int64), rows=2, dtype="float32", device="cpu")
    np.testing.assert_allclose(result, [[0] * 4, exact(gradient).sum(0)], rtol=1e-6)


def test_the_order_of_a_sum_is_the_same_on_every_device(device):
    indices, gradient = words(np.random.default_rng(1), 5, 300), random(300, 4)
    result = embedding_backward(gradient, indices, rows=5, dtype="float32", device=device)
    assert_close(result, reference(gradient, indices, 5))
    assert_same_bits(result, embedding_backward(gradient, indices, rows=5, dtype="float32", device="cpu"))


@pytest.mark.sweep
def test_the_variant_for_a_gpu_is_clean():
    """The table is large for one multiprocessor, so each thread has several rows."""
    indices, gradient = words(np.random.default_rng(2), 71, 100), whole_numbers(100, 1032, dtype=BF16)
    options = {"rows": 71, "dtype": "bfloat16", "multiprocessors": 1}
    result, _ = sanitized_as_for_a_gpu(embedding_backward, gradient, indices, **options)
    assert_same_bits(result, reference(gradient, indices, 71).astype(BF16))


@pytest.mark.sweep
@pytest.mark.standin
def test_more_indices_than_one_block_sorts():
    indices = words(np.random.default_rng(3), 300, 3100)
    check("cuda", whole_numbers(3100, 4), indices, 300)


@pytest.mark.sweep
@pytest.mark.parametrize("wrong", [-1, 3, 2**32 + 1])
def test_the_kernels_check_the_indices_too(wrong):
    """A replay skips the host's check."""
    gradient, indices = wf.to_device(whole_numbers(3, 4), "cpu"), wf.to_device(np.array([2, 0, 1]), "cpu")
    with wf.record() as recording:
        embedding_backward(gradient, indices, rows=3, dtype="float32")
    indices.copy_from(np.array([2, wrong, 1]))
    with pytest.raises(wf.KernelFault, match=f"`indices` names a row that the table lacks: {wrong:,}"):
        recording.replay()


@pytest.mark.sweep
def test_a_broadcast_gradient_is_not_copied():
    gradient, indices = np.broadcast_to(np.float32(1), (2, 3, 4)), np.array([[0, 2, 2], [2, 1, 0]])
    assert plan_of(H100, embedding_backward, gradient, indices, rows=4, dtype="float32").copies == ()
    check("cpu", gradient, indices, 4)


def test_a_nan_stays_in_its_row():
    gradient, indices = whole_numbers(200, 4), np.arange(200) % 3
    gradient[1] = np.nan
    result = embedding_backward(gradient, indices, rows=3, dtype="float32", device="cpu")
    np.testing.assert_array_equal(result, reference(gradient, indices, 3))


@pytest.mark.parametrize(("shape", "rows"), [((0, 4), 3), ((2, 0, 4), 3), ((0, 4), 0), ((2, 0), 3)])
def test_empty_arrays(device, shape, rows):
    check(device, random(*shape), np.zeros(shape[:-1], np.int64), rows)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": np.array([0, 3])}, "`indices` has 3 at position 1, but the table has 3 rows"),
        ({"indices": np.array([0])}, r"`gradient` has the shape \(2, 4\), but needs \(1, 4\)"),
        ({"dtype": "int32"}, "`dtype` must be float32, float16 or bfloat16"),
        ({"rows": -1}, "`rows` must be an integer from 0"),
    ],
)
def test_mistakes(change, message):
    arguments = {"gradient": random(2, 4), "indices": np.array([0, 1]), "rows": 3, "dtype": "float32"}
    with pytest.raises(wf.ArgumentError, match=message):
        embedding_backward(**arguments | change)


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_kernels_are_lean(arch):
    gradient, indices = np.empty((4096, 1024), BF16), np.zeros(4096, np.int64)
    assert_lean(gpu_kernels(embedding_backward, gradient, indices, rows=50_000, dtype="bfloat16"), arch)

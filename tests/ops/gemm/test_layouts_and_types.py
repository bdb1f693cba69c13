"""`matmul` of batches, vectors and views, and of each type."""

import ml_dtypes
import numpy as np
import pytest

from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, poisoned, random
from tests.ops.support import H100, assert_same_bits, plan_of, planning_for, sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.backends.nvptx import architectures

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
TURING = architectures.target("sm_75")._replace(multiprocessors=40)


@pytest.fixture
def device(tile_device):
    return tile_device


def by_columns(array):
    return np.ascontiguousarray(array.swapaxes(-1, -2)).swapaxes(-1, -2)


def elements(rng, shape, dtype):
    return (rng.integers(-128, 128, shape) if dtype == np.int8 else rng.standard_normal(shape)).astype(dtype)


def in_some_layout(array, rng, *, may_repeat=True):
    """Contiguous, transposed, with gaps, with any strides, or with its first row or element repeated."""
    match rng.integers(6 if may_repeat else 4):
        case 1 if array.ndim > 1:
            return by_columns(array)
        case 2 | 3 as number:
            return strided(array, rng, has_unit_stride=number == 2)
        case 4:
            return np.broadcast_to(array[tuple(slice(rng.choice([1, None])) for _ in array.shape)], array.shape)
    return array


def assert_product(actual, expected):
    if actual.dtype == np.int32:
        np.testing.assert_array_equal(actual, expected)
    else:
        assert_close(actual, expected)


def random_problem(seed):
    """Operands, an `out`, options and the result."""
    rng = np.random.default_rng(seed)
    left, right, results = [
        (np.float32, np.float32, [np.float32]),
        (BF16, BF16, [BF16, np.float32]),
        (np.int8, np.int8, [np.int32]),
        (np.float64, np.float64, [np.float64]),
        (E4M3, E5M2, [BF16, np.float16]),
        (np.float16, np.float16, [np.float16, np.float32]),
    ][seed % 6]
    rows, terms, columns = rng.choice([1, 3, 16, 40, 80, 131], 3)
    leading = rng.integers(1, 4, rng.integers(4))
    a_leading, b_leading = (np.where(rng.random(len(leading)) < 0.7, leading, 1)[rng.integers(2) :] for _ in range(2))
    a = elements(rng, (terms,) if rng.random() < 0.1 else (*a_leading, rows, terms), left)
    b = elements(rng, (terms,) if rng.random() < 0.1 else (*b_leading, terms, columns), right)
    a, b = in_some_layout(a, rng), in_some_layout(b, rng)
    options = {"out_dtype": results[rng.integers(len(results))]}
    if left != np.int8 and rng.random() < 0.5:
        options["scale"] = -0.375
    expected = np.asarray(exact(a) @ exact(b) * options.get("scale", 1))
    return (
        a,
        b,
        in_some_layout(poisoned(expected.shape, options["out_dtype"]), rng, may_repeat=False),
        options,
        expected,
    )


@pytest.mark.sampled(one_in=11)
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("in_tiles")
def test_random_problems(device, seed):
    a, b, out, options, expected = random_problem(seed)
    assert ops.matmul(a, b, **options, out=out, device=device) is out
    assert_product(out, expected)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(100, 112))
@pytest.mark.usefixtures("in_tiles")
def test_random_problems_are_clean_under_the_sanitizer(seed):
    a, b, out, options, expected = random_problem(seed)
    with planning_for(TURING if seed < 106 else H100) as plans, ops.sanitized() as launches:
        ops.matmul(a, b, **options, out=out)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    assert (len(launches), plans[0].copies) == (1, ())
    assert_product(out, expected)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("layout", [3, 0, 1, 2])
def test_transposed_operands_with_aligned_rows(call, layout):
    a, b = random(2, 136, 72, dtype=BF16), random(2, 72, 144, dtype=BF16, seed=1)
    a, b = by_columns(a) if layout & 1 else a, by_columns(b) if layout & 2 else b
    assert_close(call(ops.matmul, a, b, like=np.empty((2, 136, 144), BF16)), exact(a) @ exact(b))


@pytest.mark.parametrize(
    ("left", "right"),
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((0, 4, 5), (5, 3)), ((2, 1, 4, 0), (3, 0, 2)), ((0,), (0,))],
)
def test_vectors_and_empty_axes_follow_numpy(left, right):
    a, b = random(*left), random(*right, seed=1)
    assert_close(ops.matmul(a, b, device="cpu"), np.asarray(exact(a) @ exact(b)))


def test_more_leading_axes_than_a_kernel_has():
    a, b = random(2, 1, 3, 1, 2, 4, 5), random(2, 1, 3, 2, 5, 3, seed=1)
    assert_close(ops.matmul(a, b, device="cpu"), exact(a) @ exact(b))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)])
@pytest.mark.usefixtures("in_tiles")
def test_the_longest_axis_that_shares_the_right_operand_gives_the_rows(order):
    a = random(3, 100, 16).transpose(order)
    (launch,) = plan_of(H100, ops.matmul, a, random(16, 300)).launches
    assert max(launch.arguments["A"].shape[-2], launch.arguments["B"].shape[-2]) >= 100
    assert launch.defines["SINGLE"] == (order == (0, 1, 2))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        ((70, 3, 5), (70, 5, 4), np.float16),
        ((2, 50, 300), (300,), np.float32),
        ((20_000,), (20_000,), np.float64),
        ((3, 2, 9000), (9000, 2), BF16),
    ],
)
def test_matrices_that_would_not_fill_a_tile_get_a_warp_or_a_thread_for_each_sum(call, left, right, dtype):
    a, b = random(*left, dtype=dtype), random(*right, dtype=dtype, seed=1)
    assert plan_of(H100, ops.matmul, a, b).launches[0].kernel == f"gemm/matmul-{'dots' if left[-1] > 32 else 'columns'}"
    expected = np.asarray(abs(exact(a) @ exact(b) * 0.5))
    assert_close(call(ops.matmul, a, b, "FABS", scale=0.5, like=expected.astype(dtype)), expected)


@pytest.mark.sweep
def test_a_gpu_copies_a_broadcast_operand_that_it_reads_many_times():
    gradient, weight = np.broadcast_to(np.float16(0.5), (7, 40, 24)), random(24, 256, dtype=np.float16)
    assert plan_of(H100, ops.matmul, gradient, weight[:, :8]).scratch == ()
    assert [each.shape for each in plan_of(H100, ops.matmul, gradient, weight).scratch] == [(1, 40, 24)]
    assert_close(sanitized_as_for_a_gpu(ops.matmul, gradient, weight)[0], exact(gradient) @ exact(weight))


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("terms", [2100, 40_000])
@pytest.mark.usefixtures("in_tiles")
def test_split_sums_of_a_batch_reach_a_transposed_result(device, terms):
    a, b = by_columns(random(2, 8, terms, dtype=BF16)), random(terms, 16, dtype=BF16)
    out = by_columns(poisoned((2, 8, 16), np.float32))
    ops.matmul(a, b, "RELU", out_dtype="f32", scale=0.5, out=out, device=device)
    assert_close(out, np.maximum(exact(a) @ exact(b), 0) / 2)


def test_a_small_result_is_split_to_fill_a_gpu():
    launches = plan_of(H100, ops.matmul, np.empty((8192, 128), BF16).T, np.empty((8192, 128), BF16)).launches
    assert [each.kernel for each in launches] == ["gemm/matmul-tiles", "gemm/sum-parts"]
    assert launches[0].arguments["BLOCKS"] > H100.multiprocessors // 3


@pytest.mark.sampled(one_in=2)
def test_sums_of_int8_are_exact(device):
    a, b = np.full((3, 2080), -127, np.int8), by_columns(np.full((2080, 5), 127, np.int8))
    a[:, 0] = 2
    assert_same_bits(ops.matmul(a, b, device=device), a.astype(np.int32) @ b)


@pytest.mark.sweep
@pytest.mark.usefixtures("in_tiles")
def test_long_sums_of_8_bit_floats_keep_their_digits(device):
    a, b = abs(random(16, 2048)).astype(E4M3), by_columns(abs(random(2048, 32)).astype(E4M3))
    result = ops.matmul(a, b, device=device)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, exact(a) @ exact(b), rtol=1e-3)


@pytest.mark.sweep
@pytest.mark.usefixtures("in_tiles")
def test_a_result_of_8_bit_floats_saturates(device):
    a, b = np.eye(64, dtype=E4M3), by_columns((random(64, 96) * 50).astype(E4M3))
    result = ops.matmul(a, b, out_dtype=E4M3, scale=4, device=device)
    assert_same_bits(result, np.clip(4 * exact(b), -448, 448).astype(E4M3, order="C"))


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("layout", [np.asarray, by_columns])
def test_tf32_ignores_the_low_bits(device, layout):
    a, b = random(40, 72), layout(random(72, 24))
    left, right = (exact((each.view(np.int32) & -(2**13)).view(np.float32)) for each in (a, b))
    assert_close(ops.matmul(a, b, tf32=True, device=device), left @ right)


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(
    ("dtype", "arch", "layout", "instruction"),
    [
        *[(BF16, "sm_90a", layout, "HGMMA") for layout in (1, 2, 3)],
        (BF16, "sm_80", 3, "HMMA"),
        (np.int8, "sm_90a", 2, "IGMMA"),
        (np.int8, "sm_90a", 0, "IMMA"),
        (E4M3, "sm_90a", 2, "QGMMA"),
        (E4M3, "sm_80", 2, "HMMA"),
        (np.float32, "sm_90a", 2, "HGMMA"),
        (np.float32, "sm_90a", 0, "HMMA"),
        (np.float64, "sm_90a", 3, "DFMA"),
        (np.float16, "sm_75", 3, "FFMA"),
    ],
)
def test_machine_code(dtype, arch, layout, instruction):
    a, b = np.empty((2, 2, 2048, 2048), dtype)
    a, b = a.swapaxes(1, 2) if layout & 1 else a, b.swapaxes(1, 2) if layout & 2 else b
    target = architectures.target(arch)._replace(multiprocessors=132)
    assert instruction in lean_sass(gpu_kernels(ops.matmul, a, b, tf32=True, target=target), arch)

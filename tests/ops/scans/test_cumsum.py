"""`cumsum` gives NumPy's values and types, for any length and layout."""

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, exact, random
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, strided
from warpforth import dtypes, ops
from warpforth.ops.plan import BadArgumentError, Operand
from warpforth.ops.scans.cumsum import CUMSUM
from warpforth.runtime.devices.cpu.device import TARGET as CPU

# For each device they reach every kernel, and both sides of each limit.
LENGTHS = [1, 2, 3, 17, 32, 33, 101, 256, 257, 641, 1024, 3584, 5120, 5123, 16_384, 16_411]
OTHER_TYPES = [np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.int64, np.uint64, np.float16, BF16]


def drawn(*shape, dtype):
    """Integers take their type's whole range, and bools any byte."""
    if np.dtype(dtype).kind in "iub":
        return (
            np.random.default_rng(shape)
            .integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8)
            .view(dtype)[..., 0]
        )
    return random(*shape, dtype=dtype)


def check(call, x):
    if x.dtype.kind in "iub":
        expected = np.cumsum(x.view(np.uint8) != 0 if x.dtype == bool else x, -1)
        return assert_same_bits(call(ops.cumsum, x, like=expected), expected)
    # The oracle's own error is far below that of the sums, which round a few times at the size of the largest.
    expected = np.cumsum(exact(x).astype(np.longdouble), -1)
    of_sums = 32 * np.finfo(np.float64 if x.dtype == np.float64 else np.float32).eps * np.abs(expected).max()
    of_result = {"float16": 2**-11, "bfloat16": 2**-8}.get(x.dtype.name, 0)
    return np.testing.assert_allclose(exact(call(ops.cumsum, x, like=x)), expected, rtol=of_result, atol=of_sums)


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.int32, marks=pytest.mark.sweep)])
def test_lengths(call, dtype):
    for length in LENGTHS:
        check(call, drawn(2 + 5000 // length, length, dtype=dtype))


@pytest.mark.sampled(one_in=12)
@pytest.mark.parametrize("dtype", [np.float64, *OTHER_TYPES])
def test_types(call, dtype):
    for shape in (300, 17), (20_011,), (2**17 + 1,):
        check(call, drawn(*shape, dtype=dtype))


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.float64])
def test_a_long_row(device, dtype):
    check(lambda operation, x, like: operation(x, device=device), drawn(2**20 + 7, dtype=dtype))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(device, dtype):
    for length in 5, 6007:
        x = np.random.default_rng(length).integers(-9, 9, (3, length, 2)).dot([1, 1j]).astype(dtype)
        assert_same_bits(ops.cumsum(x, device=device), np.cumsum(x, -1))


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (2, 0, 70_000)])
def test_nothing_to_add(shape):
    for dtype in np.float16, np.bool_, np.uint8:
        assert_same_bits(ops.cumsum(np.zeros(shape, dtype)), np.cumsum(np.zeros(shape, dtype), -1))


@pytest.mark.parametrize("length", [7, 1000, 40_000])
def test_nans_infinities_and_signed_zeros(device, length):
    x, early, late = np.full((7, length), -0.0, np.float32), length // 3, length - 2
    x[1, late] = 0
    x[2, [early, late]] = 1, -1
    x[3, early] = np.nan
    x[4, [early, late]] = np.inf, 1
    x[5, [early, late]] = np.inf, -np.inf
    x[6, [early, late]] = -3e38
    with np.errstate(all="ignore"):
        expected = np.cumsum(x, -1)
    y = ops.cumsum(x, device=device)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(np.signbit(y)[y == 0], np.signbit(expected)[y == 0])


def test_the_error_does_not_grow_with_the_length(device):
    x = np.full(2**21, 0.1, np.float32)
    expected = np.arange(1, x.size + 1) * exact(x[0])
    assert np.abs(np.cumsum(x) / expected - 1).max() > 1e-2
    np.testing.assert_allclose(ops.cumsum(x, device=device), expected, rtol=1e-6)


@pytest.mark.parametrize("length", [17, 1000, 20_000])
def test_out_may_be_x(device, length):
    x = random(3, length)
    expected = ops.cumsum(x, device=device)
    assert ops.cumsum(x, out=x, device=device) is x
    assert_same_bits(x, expected)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("length", [20, 700, 17_000])
def test_neither_the_batch_nor_the_layout_changes_a_bit(device, length):
    x, rng = random(2, 3, length), np.random.default_rng(length)
    expected = ops.cumsum(x, device=device)
    assert_same_bits(ops.cumsum(x[1, 2], device=device), expected[1, 2])
    assert_same_bits(ops.cumsum(np.broadcast_to(x[1, 2], x.shape), device=device)[0, 1], expected[1, 2])
    for layout in misaligned(x), x.T.copy().T, x[..., ::-1].copy()[..., ::-1], strided(x, rng, has_unit_stride=False):
        assert_same_bits(ops.cumsum(layout, device=device), expected)
        assert_same_bits(ops.cumsum(layout, out=layout, device=device), expected)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.int32, np.bool_])
def test_transposes_of_integers(call, dtype):
    for shape in (17, 700), (300, 290), (20_000, 3):
        check(call, drawn(*shape, dtype=dtype).T)


@pytest.mark.parametrize("target", [H100, CPU], ids=["gpu", "cpu"])
def test_random_shapes_need_few_kernels(target):
    rng, found = np.random.default_rng(0), set()
    for _ in range(100):
        x = Operand((int(rng.choice([1, 2, 77])), int(2 ** rng.uniform(0, 22))), dtypes.F32)
        launches = CUMSUM.plan(target, {"x": x}, {}).launches
        found |= {(each.kernel, *each.defines.values(), *each.arguments) for each in launches}
    assert len(found) <= 8


def test_a_transpose_of_short_rows_is_not_copied():
    assert [len(plan_of(target, ops.cumsum, random(17, 99).T).launches) for target in (H100, CPU)] == [1, 1]


def test_wrong_arguments():
    x = np.zeros((2, 3), np.int32)
    with pytest.raises(wf.ArgumentError, match="cumsum: `out` holds int32, but needs int64"):
        ops.cumsum(x, out=x)
    with pytest.raises(wf.ArgumentError, match=r"cumsum: `x` has the shape \(\), but needs at least 1 dimension$"):
        ops.cumsum(np.zeros(()))
    memory = np.zeros(9)
    with pytest.raises(wf.ArgumentError, match="`out` overlaps `x`"):
        ops.cumsum(memory[1:], out=memory[:-1])
    with pytest.raises(BadArgumentError, match="`x` has rows of 2,147,483,648 elements, and the most is 2,147,483,647"):
        CUMSUM.plan(H100, {"x": Operand((2**31,), dtypes.U8)}, {})

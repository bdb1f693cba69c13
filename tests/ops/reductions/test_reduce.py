import functools
import math
import types

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided, some_shape
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, sanitized_as_for_a_gpu
from warpforth import limits
from warpforth.ops.reductions import stages
from warpforth.ops.reductions.reduce import reduce

each_op = pytest.mark.parametrize("op", ["sum", "max", "min", "argmax"])


def check(run, x, op, axis):
    is_integer = x.dtype.kind in "iu"
    with np.errstate(invalid="ignore"):
        expected = np.asarray(getattr(np, op)(x.astype(np.int64) if is_integer else exact(x), axis))
    dtype = np.int64 if op == "argmax" or (op == "sum" and is_integer) else x.dtype
    actual = run(reduce, x, op, axis, like=np.empty(expected.shape, dtype))
    if op == "sum" and not is_integer:
        assert_close(actual, expected)
    else:
        np.testing.assert_array_equal(actual.astype(expected.dtype), expected)


@pytest.mark.sampled(one_in=4)
@each_op
@pytest.mark.parametrize(("shape", "axis"), [((19, 101), -1), ((3, 1001, 7), 1), ((5, 3, 100), 0)])
def test_floats(call, op, shape, axis):
    check(call, random(*shape), op, axis)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("op", ["sum", "argmax"])
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((), None, np.float32), ((7, 40_009), None, np.float32), ((3, 4864), 1, BF16), ((3, 1536), -2, np.float16)],
)
def test_other_shapes_and_types(call, op, shape, axis, dtype):
    check(call, random(*shape, dtype=dtype), op, axis)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("op", "dtype", "axis"),
    [("sum", np.int8, 1), ("sum", np.uint32, 0), ("max", np.int32, 0), ("min", np.uint8, 1), ("argmax", np.int64, 1)],
)
def test_integers(call, op, dtype, axis):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(least, most, (37, 112), dtype, endpoint=True)
    x[0], x[1], x[2] = least, most, most - (np.arange(112) < 50).astype(dtype)
    check(call, x, op, axis)


# Either side of a vector, of a short row, of a band, of a carry, of a strip, and of a second stage.
_EDGES = [
    *(((33, length), 1) for length in (1, 2, 8, 17, 127, 128, 129, 4097)),
    *(((length, 33), 0) for length in (1, 7, 8, 9, 256, 257, 264, 521)),
    *[((2, 2**18 + 5), 1), ((9, 2049), 0), ((2, 6200), 0), ((601, 3, 2), 1), ((2200, 129), 0)],
    *[((50_017, 3), 0), ((3, 5024, 9), 1), ((2, 2600, 5, 6), 1)],
]


@pytest.mark.sweep
@pytest.mark.parametrize(("op", "dtype"), [("sum", np.float16), ("argmax", np.float32)])
def test_the_edges_of_each_kernel(call, op, dtype):
    for shape, axis in _EDGES:
        check(call, np.round(4 * random(*shape)).astype(dtype), op, axis)


@pytest.mark.parametrize("length", [3, 100, 1000, 2**18 + 3])
def test_a_row_of_any_length_has_the_same_bits_alone(device, length):
    x = random(3, length)
    alone = [reduce(row, "sum", device=device) for row in x]
    assert_same_bits(np.stack(alone), reduce(x, "sum", 1, device=device))


@pytest.mark.parametrize(("shape", "axis"), [((2**20, 3), 1), ((1, 2**22 + 1), 1), ((2**20, 3), 0), ((2**18, 3, 2), 1)])
def test_a_gpu_gets_many_blocks_with_work_for_their_threads(shape, axis):
    launch = plan_of(H100, reduce, np.empty(shape, np.float32), "sum", axis).launches[0]
    blocks = math.prod(launch.grid)
    assert blocks >= H100.multiprocessors / 2 and math.prod(shape) >= 3 * blocks * math.prod(launch.block)


def awkward_rows(length):
    x = np.round(random(7, length))  # so there are many ties
    x[0], x[1] = -np.inf, -0.0
    x[1, 1::2] = 0.0
    x[2, [length // 2, -1]] = np.nan
    x[3, [3, length // 3]] = np.inf, np.nan
    x[4, [length // 2, -1]] = np.inf
    x[5, -1] = 9
    return x


@pytest.mark.sampled(one_in=2)
@each_op
def test_nans_infinities_and_ties(call, op):
    check(call, awkward_rows(101), op, 1)
    check(call, awkward_rows(1001).T.copy(), op, 0)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("op", ["sum", "argmax"])
def test_the_gpus_two_stages_have_no_race(op):
    def run(*args, like):
        result, launches = sanitized_as_for_a_gpu(*args)
        assert len(launches) == 2 and not any(launch.counts.atomics for launch in launches)
        return result

    check(run, awkward_rows(20_012), op, 1)
    check(run, np.tile(awkward_rows(3001).T, 4).copy(), op, 0)


def test_a_row_has_the_same_bits_alone_and_misaligned(device):
    x = random(3, 20_012)
    batch = reduce(x, "sum", -1, device=device)
    assert_same_bits(np.stack([reduce(row, "sum", device=device) for row in x]), batch)
    assert_same_bits(reduce(misaligned(x), "sum", -1, device=device), batch)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("seed", range(16))
def test_any_strides(device, seed):
    rng, op = np.random.default_rng(seed), ["sum", "argmax", "sum", "min", "argmax"][seed % 5]
    shape = rng.permutation(some_shape(rng, 2 + seed % 3, last=(3, 40, 20_000)))
    x = np.round(4 * random(*shape)).astype(float_type(rng) if seed % 4 else np.int16)  # so there are ties
    axis = int(rng.integers(len(shape))) if seed % 3 else None
    check(functools.partial(run_strided, device, rng), x, op, axis)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_gradient_of_a_sum(call, axis):
    check(call, np.broadcast_to(np.float32(3), (70, 40)), "sum", axis)


def test_argmax_counts_in_row_major_order_whatever_the_strides(device):
    x = np.zeros((40_000, 3), np.float32).T
    x[2, 5] = x[1, 39_000] = 1
    assert reduce(x, "argmax", device=device) == 79_000


@pytest.mark.parametrize(("axis", "kernel"), [(0, "reductions/reduce-rows"), (1, "reductions/reduce-columns")])
def test_a_transposed_array_is_read_along_its_memory(axis, kernel):
    [launch] = plan_of(H100, reduce, random(64, 128).T, "sum", axis).launches
    assert (launch.kernel, launch.defines["WIDTH"], launch.arguments["X"].steps[-1]) == (kernel, 4, 1)


@pytest.mark.parametrize("shape", [(100_000,), (100_000, 2)])
def test_an_axis_past_the_longest_dimension_is_taken_in_parts(monkeypatch, shape):
    monkeypatch.setattr(stages, "limits", types.SimpleNamespace(WARP=limits.WARP, DIMENSION=70_000))
    x = random(*shape)
    x[90_000] = 9
    assert len(plan_of(H100, reduce, x, "argmax", 0).launches) == 3
    np.testing.assert_array_equal(reduce(x, "argmax", 0), x.argmax(0))


def test_more_rows_than_the_grid_has():
    x = random(65_540, 3)
    np.testing.assert_array_equal(reduce(x, "argmax", 1), x.argmax(1))


@pytest.mark.parametrize(("op", "axis"), [("sum", None), ("sum", 0), ("sum", 1), ("max", 1)])
def test_nothing(call, op, axis):
    check(call, random(0, 3), op, axis)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("x", [random(0, 3), "max"]),
        ("x", [random(0, 3), "argmax", 0]),
        ("x", [np.ones(3, np.complex64), "sum"]),
        ("op", [random(3), "mean"]),
        ("axis", [random(3), "sum", 1]),
        ("axis", [random(3), "sum", (0,)]),
        ("axis", [random(), "sum", 0]),
    ],
)
def test_mistakes(name, args):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        reduce(*args)


@pytest.mark.sampled(one_in=4)
@pytest.mark.standin
@pytest.mark.parametrize(("op", "arch"), [("sum", "sm_80"), ("argmax", "sm_90")])
def test_lean_and_wide(op, arch):
    for axis in (None, 0):
        assert "LDG.E.128" in lean_sass(gpu_kernels(reduce, random(3001, 28), op, axis), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(random(19, 101))
    torch.testing.assert_close(reduce(x, "sum"), x.sum())
    torch.testing.assert_close(reduce(x, "argmax", 1), x.argmax(1))

import math

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided, some_shape
from tests.ops.support import H100, misaligned, plan_of, planning_for, sanitized_as_for_a_gpu
from tests.ops.test_plans import CPU
from warpforth import dtypes
from warpforth.ops.plan import Operand
from warpforth.ops.pointwise.elementwise import ELEMENTWISE, elementwise


def gelu(x):
    return x * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2))) / 2


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [*((shape, np.float32) for shape in [(), (0, 3), (1031,), (3, 1536)]), ((2, 3584), np.float16), ((4864,), BF16)],
)
def test_values(call, shape, dtype):
    a, b = random(*shape, dtype=dtype), random(*shape, dtype=dtype, seed=1)
    assert_close(call(elementwise, "F+ GELU", a, b, like=a), np.asarray(gelu(exact(a) + exact(b))))


@pytest.mark.parametrize("count", range(1, 9))
def test_the_last_array_is_on_top(count):
    arrays = [random(300, seed=n) for n in range(count)]
    expected = sum((-2) ** n * exact(array) for n, array in enumerate(arrays))
    assert_close(elementwise("-2.0 F* F+ " * (count - 1), *arrays), expected)


def test_mixed_types_give_f32(call):
    arrays = [random(1028, dtype=dtype, seed=n) for n, dtype in enumerate([np.float16, np.float32, BF16] * 3)][:8]
    assert_close(call(elementwise, "F+ " * 7, *arrays, like=arrays[1]), sum(map(exact, arrays)))


def test_locals_branches_and_comments(call):
    a, b = random(1031), misaligned(random(1031, seed=1))
    code = "{ x y }  \\ a comment ends with its line\n x F0< IF y EXIT THEN  x y F*"
    assert_close(call(elementwise, code, a, b, like=a), np.where(a < 0, b, exact(a) * b))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(12))
def test_broadcasting_with_any_strides(device, seed):
    rng = np.random.default_rng(seed)
    shape, dtype = some_shape(rng, 2 + seed % 4), float_type(rng)
    shapes = [np.where(rng.random(len(shape)) < 0.3, 1, shape)[rng.choice([0, 0, 1, len(shape)]) :] for _ in range(3)]
    operands = [random(*each, dtype=dtype, seed=n) for n, each in enumerate(shapes)]
    operands.insert(seed % 4, float(np.float32(rng.normal())))
    expected = np.asarray(sum((-2) ** n * exact(each) for n, each in enumerate(operands)))
    code, like = "-2.0 F* F+ " * 3, np.empty(expected.shape, dtype)
    assert_close(run_strided(device, rng, elementwise, code, *operands, like=like), expected)


def test_a_column_and_a_row(call):
    column, row = random(5, 1), random(300)
    assert_close(call(elementwise, "F-", column, row, like=column * row), exact(column) - row)


@pytest.mark.sweep
@pytest.mark.parametrize("shape", [(2100, 2), (5, 17), (35, 127), (35, 128), (2, 4099), (70, 3, 5), (3, 67, 300)])
def test_the_edges_of_tiles(call, shape):
    x, row, column = random(*shape), random(shape[-1]), random(shape[-2], 1)
    assert_close(call(elementwise, "F* F-", x, row, column, like=x), x - exact(row) * column)
    turned = random(*shape, seed=1).swapaxes(-1, -2).copy().swapaxes(-1, -2)
    assert_close(call(elementwise, "F* F-", turned, x, turned, like=x), turned - exact(x) * turned)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("shape", "small", "length"),
    [
        ((22_017, 3), (3,), 96),
        ((1024, 67), (67,), 2144),
        ((4001, 7, 3), (7, 1), 21),
        ((3, 1100, 5, 4), (3, 1, 5, 1), 20),
    ],
)
def test_short_rows_are_joined_by_writing_out_a_small_operand(call, shape, small, length):
    x, other = random(*shape), random(*small)
    assert_close(call(elementwise, "F-", x, other, like=x), exact(x) - other)
    assert plan_of(CPU, elementwise, "F-", x, other).launches[1].arguments["Y"].shape[-1] == length


def test_more_axes_than_the_kernel_has():
    a, b = random(*[2, 1] * 4), random(*[1, 2] * 4)
    assert_close(elementwise("F-", a, b), exact(a) - b)


def test_an_empty_array_broadcasts():
    assert elementwise("F+ F+", random(0, 1), random(3), 1).shape == (0, 3)


def test_out_may_not_be_an_array_that_is_broadcast():
    x = random(4, 4)
    for operand in x[0], x[:1], x[:, :1], np.broadcast_to(x[0], x.shape):
        with pytest.raises(wf.ArgumentError, match=r"`out` overlaps `arrays\[1\]`"):
            elementwise("F+", x, operand, out=x)


def test_a_number_keeps_the_type_and_is_not_rounded_to_it(device):
    x = np.float16([1, 2])
    for number, expected in [(1e6, [100, 50]), (10**6, [100, 50]), (np.float32(1e5), [10, 5]), (-(10**400), -np.inf)]:
        actual = elementwise("SWAP F/ 1e-4 F*", x, number, device=device)
        assert actual.dtype == x.dtype and (actual == expected).all()


def test_new_numbers_need_no_new_plan():
    with planning_for(H100, launches=False) as plans:
        for number in 0, 1, 0.5, math.nan, math.inf, True, np.int8(3):
            elementwise("F*", number, random(3))
    assert len(plans) == 1


def test_one_plan_computes_with_each_new_number():
    x = random(3)
    with planning_for(CPU) as plans:
        for number in 2, -7, 0.25, 2**40, np.float64(1.5):
            np.testing.assert_array_equal(elementwise("F*", x, number), x * np.float32(number))
    assert len(plans) == 1


def test_an_array_past_the_longest_dimension_is_divided():
    options = dict.fromkeys(ELEMENTWISE.options) | {"code": "RELU"}
    launches = ELEMENTWISE.plan(H100, {"arrays[0]": Operand((5, 2**29), dtypes.F16)}, options).launches
    parts = [(each.arguments["Y"].offset, each.arguments["LENGTH"]) for each in launches]
    assert parts == [(0, 2**30), (2**31, 2**30), (2**32, 2**29)]


def test_the_gpus_variant_has_no_race_in_place():
    a, b = random(1028), random(1028, seed=1)
    expected = gelu(exact(a) + b)
    assert_close(sanitized_as_for_a_gpu(elementwise, "F+ GELU", a, b, out=b)[0], expected)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("GELU", "effect-mismatch"),
        ("F+ F+", "effect-mismatch"),
        ("F+ GLEU", "unknown-word"),
        ("+", "type-mismatch"),
        ("F>", "type-mismatch"),
        ("F+ ; : other", "bad-definition"),
    ],
)
def test_wrong_code(code, cause):
    with pytest.raises(wf.ArgumentError, match=f"(?s)`code` must take 2 floats.*{cause}"):
        elementwise(code, random(3), random(3))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("code", [random(3), random(3)]),
        ("code", ["F+", random(0)]),
        ("arrays", ["RELU"]),
        ("arrays", ["F+", 1, 2.0]),
        ("arrays", ["F+", random(3), *[1.0] * 8]),
        (r"arrays\[1\]", ["F+", random(3), 1j]),
        (r"arrays\[2\]", ["F+ F+", random(2, 1), random(3), random(3, 1)]),
        ("arrays", ["F+", *[random(3)] * 9]),
        (r"arrays\[1\]", ["F+", random(3), random(4)]),
        (r"arrays\[0\]", ["RELU", np.arange(3)]),
    ],
)
def test_mistakes(name, args):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        elementwise(*args)


@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_lean_and_wide(arch):
    x = random(4864, dtype=BF16)
    assert "LDG.E.128" in lean_sass(gpu_kernels(elementwise, "F+ GELU", x, x), arch)
    assert_lean(gpu_kernels(elementwise, "F+ " * 7, *[x] * 8), arch)
    rows = random(3, 4864, dtype=BF16)
    assert "STG.E.128" in lean_sass(gpu_kernels(elementwise, "F* F+", rows, rows[:, :1], x), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    a, b = torch.from_numpy(random(5, 7)), torch.from_numpy(random(7, 5)).T
    torch.testing.assert_close(elementwise("F+ GELU", a, b), torch.nn.functional.gelu(a + b))

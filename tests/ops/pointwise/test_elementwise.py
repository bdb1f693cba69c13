import math

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, random
from tests.ops.support import misaligned, sanitized_as_for_a_gpu
from warpforth.ops.pointwise.elementwise import elementwise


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
        ("arrays", ["RELU"]),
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


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    a, b = torch.from_numpy(random(5, 7)), torch.from_numpy(random(7, 5)).T
    torch.testing.assert_close(elementwise("F+ GELU", a, b), torch.nn.functional.gelu(a + b))

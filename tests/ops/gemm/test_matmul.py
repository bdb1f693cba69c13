import math

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from warpforth import ops
from warpforth.ops.gemm import matmul


def check(call, m, k, n, dtype, epilogue=None, after=lambda x: x):
    a, b = random(m, k, dtype=dtype), random(k, n, dtype=dtype, seed=1)
    assert_close(call(ops.matmul, a, b, epilogue, like=np.empty((m, n), dtype)), after(exact(a) @ exact(b)))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, BF16])
def test_awkward_sizes(call, dtype):
    for m, k, n in [(1, 1, 1), (67, 131, 35), (0, 8, 8), (8, 0, 8), (70, 104, 136), (600, 8, 72)]:
        check(call, m, k, n, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_large_squares(call, monkeypatch, dtype):
    monkeypatch.setattr(matmul, "blocks_per_wave", lambda target: 1)
    check(call, 150, 72, 136, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_epilogue(call, dtype):
    def gelu(x):
        return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2

    check(call, 20, 16, 24, dtype, "0.5 F* GELU", lambda x: gelu(x / 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize("epilogue", ["DROP", "bogus", "2 F*", "1 +", "0.0 F>"])
def test_an_epilogue_must_map_a_float_to_a_float(dtype, epilogue):
    with pytest.raises(wf.ArgumentError, match=r"^matmul: `epilogue` must take one float and leave one"):
        ops.matmul(random(2, 2, dtype=dtype), random(2, 2, dtype=dtype), epilogue)


def test_views():
    a, b = random(9, 17)[:, 1:], random(12, 16, seed=1).T
    assert_close(ops.matmul(a, b), exact(a) @ exact(b))


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    left, right = torch.from_numpy(random(9, 17)[:, 1:]).bfloat16(), torch.from_numpy(random(12, 16).T).bfloat16()
    torch.testing.assert_close(ops.matmul(left, right), (left.double() @ right.double()).bfloat16())


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, BF16])
def test_machine_code(dtype, arch):
    kernels = [each for n in (64, 2048) for each in gpu_kernels(ops.matmul, *np.zeros((2, n, n), dtype))]
    sass = lean_sass(kernels, arch)
    assert all((name in sass) == (np.dtype(dtype).itemsize == 2) for name in ("HMMA", "LDSM", "LDGSTS"))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"a": random(4)}, "a"),
        ({"a": np.ones((4, 4), int)}, "a"),
        ({"a": [[1.0]]}, "a"),
        ({"b": random(5, 4)}, "b"),
        ({"b": random(4, 4, dtype=np.float16)}, "b"),
        ({"epilogue": abs}, "epilogue"),
        ({"out": random(4, 5)}, "out"),
        ({"out": np.frombuffer(bytearray(65), np.float32, offset=1).reshape(4, 4)}, "out"),
        ({"out": random(4, 4).T}, "out"),
        ({"out": np.broadcast_to(random(4, 4), (4, 4))}, "out"),
        (dict.fromkeys(("a", "out"), random(4, 4)), "out"),
    ],
)
def test_a_wrong_argument_is_named(arguments, name):
    with pytest.raises(wf.ArgumentError, match=f"^matmul: `{name}`"):
        ops.matmul(**{"a": random(4, 4), "b": random(4, 4), **arguments})

"""Triton's PTX for sm_90a, against NumPy. Triton chose its layouts, so it tests how the stand-in reads the ISA."""

import contextlib
import json

import ml_dtypes
import numpy as np
import pytest

from tests.standin.harness import encode_tensor_map, fetch, launch, loaded, on_device
from tests.standin.triton_cases import CASES, FOLDER, Matmul

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

TYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32, "i8": np.int8, "i32": np.int32}
TYPES |= {"fp8e4nv": ml_dtypes.float8_e4m3fn, "fp8e5": ml_dtypes.float8_e5m2}


def run_kernel(ptx, name, tensors, scalars, grid, threads):
    """Passes each tensor as Triton's launcher does, and returns the last one as the kernel leaves it."""
    settings = json.loads(ptx.partition("\n")[0].removeprefix("//"))
    with contextlib.ExitStack() as stack:
        arguments = []
        for tensor, layout in zip(map(np.ascontiguousarray, tensors), settings["maps"], strict=True):
            pointer = stack.enter_context(on_device(tensor))
            arguments.append(encode_tensor_map(pointer, tensor, **layout))
            arguments += [*np.int32(tensor.shape), np.int64(tensor.shape[1]), np.int64(1)]
        function = stack.enter_context(loaded(ptx, name, shared=settings["shared"]))
        launch(function, *arguments, *scalars, 0, 0, grid=grid, block=(threads,), shared=settings["shared"])
        return fetch(pointer, tensor.size, tensor.dtype).reshape(tensor.shape)


def check_matmul(ptx, case):
    """The sides are ragged, and the values are whole, so that every sum is exact."""
    rows, columns, steps = case.tile
    m, n, k = rows + 16, columns + 16, 4 * steps + 16
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (m, k)), random.integers(-4, 5, (k, n))
    stored_a = (a.T if case.flips_a else a).astype(np.float32).astype(TYPES[case.left])
    stored_b = (b.T if case.flips_b else b).astype(np.float32).astype(TYPES[case.right])
    c = run_kernel(
        ptx, "matmul", [stored_a, stored_b, np.full((m, n), 99, TYPES[case.sums])], [np.int32(k)], (2, 2), 2 * rows
    )
    np.testing.assert_array_equal(c, (-a if case.holds_a else a) @ b)


def check_attention(ptx, case):
    (rows, _, size), length = case.tile, 150
    q, k, v = np.random.default_rng(0).normal(size=(3, length, size)).astype(np.float16)
    scalars, grid = [np.int32(length), np.float32(size**-0.5)], (-(-length // rows),)
    out = run_kernel(ptx, "attention", [q, k, v, np.full_like(q, np.nan)], scalars, grid, 2 * rows)
    weights = np.exp(q.astype(float) @ k.astype(float).T * size**-0.5)
    np.testing.assert_allclose(out, weights @ v / weights.sum(1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_from_triton(name):
    ptx, case = (FOLDER / f"{name}.ptx").read_text(), CASES[name]
    assert "wgmma.mma_async" in ptx and "cp.async.bulk.tensor" in ptx
    (check_matmul if isinstance(case, Matmul) else check_attention)(ptx, case)

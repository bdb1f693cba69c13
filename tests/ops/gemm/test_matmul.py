import itertools
import math

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, random
from tests.ops.support import H100, planning_for, sanitized_as_for_a_gpu
from warpforth import dtypes, ops
from warpforth.backends.nvptx import architectures
from warpforth.ops.gemm import tiling
from warpforth.ops.gemm.problem import Problem
from warpforth.runtime import devices


def check(call, m, k, n, dtype, epilogue=None, after=lambda x: x):
    a, b = random(m, k, dtype=dtype), random(k, n, dtype=dtype, seed=1)
    assert_close(call(ops.matmul, a, b, epilogue, like=np.empty((m, n), dtype)), after(exact(a) @ exact(b)))


@pytest.fixture
def device(tile_device):
    return tile_device


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, BF16])
@pytest.mark.usefixtures("in_tiles")
def test_awkward_sizes(call, dtype):
    for m, k, n in [(1, 1, 1), (67, 131, 35), (0, 8, 8), (8, 0, 8), (70, 104, 136), (600, 8, 72)]:
        check(call, m, k, n, dtype)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("rows", "multiprocessors"), [(500, 2), (300, 4)], ids=["paired", "unpaired"])
@pytest.mark.usefixtures("in_tiles")
def test_a_block_computes_several_large_tiles(call, device, dtype, rows, multiprocessors, monkeypatch):
    for name in "_SHAPES", "_SHAPES_FOR_WGMMA":
        monkeypatch.setattr(tiling, name, ((128, 256), (128, 128)) if dtype == np.float16 else ((128, 128),))
    with planning_for(devices.choose(device).target._replace(multiprocessors=multiprocessors)):
        check(call, rows, 456, 264, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.usefixtures("in_tiles")
def test_a_gpus_plan_is_clean_under_the_sanitizer(dtype):
    a, b = random(250, 456, dtype=dtype), random(456, 520, dtype=dtype)
    result, _ = sanitized_as_for_a_gpu(ops.matmul, a, b, multiprocessors=2)
    assert_close(result, exact(a) @ exact(b))


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.usefixtures("in_tiles")
def test_a_card_without_tiles_gets_the_scalar_kernel(is_large):
    a, b = random(150, 72, dtype=np.float16), random(72, 136, dtype=np.float16)
    with planning_for(H100._replace(features=frozenset(), multiprocessors=1 if is_large else 40)):
        assert_close(ops.matmul(a, b), exact(a) @ exact(b))


@pytest.mark.parametrize("multiprocessors", [1, 2, 108, 132])
def test_every_tiling_fits_and_keeps_the_promise_of_paired_blocks(multiprocessors):
    for name, dtype, rows, columns in itertools.product(
        ["sm_80", "sm_86", "sm_90"], [dtypes.F16, dtypes.F32], [1, 129, 384, 4096, 8200], [8, 300, 4096]
    ):
        target = architectures.target(name)._replace(multiprocessors=multiprocessors)
        problem = Problem(dtype, dtype, 1, rows, columns, 256)
        (exchanges, height, width), depth, stages, blocks, *_ = tiling.choose_tiling(target, problem)
        resident = max(-(-blocks // multiprocessors), 1)
        assert blocks >= 1 and resident <= (2 if name != "sm_90" and height == 64 else 1)
        assert 2 <= stages <= target.limits.shared_bytes // (resident * (height + width) * depth * dtype.size)
        assert blocks % 2 or -(-(columns if exchanges else rows) // height) % 2 == 0


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.usefixtures("in_tiles")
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


@pytest.mark.sampled(one_in=6)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_86", "sm_90a"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, BF16])
@pytest.mark.parametrize("side", [64, 4096])
def test_machine_code(dtype, arch, side):
    target = architectures.target(arch)._replace(multiprocessors=132)
    sass = lean_sass(gpu_kernels(ops.matmul, *np.zeros((2, side, side), dtype), target=target), arch)
    multiplies, fetches = ("HGMMA", "UTMALDG") if arch == "sm_90a" else ("HMMA", "LDGSTS")
    assert (multiplies in sass, fetches in sass) == (np.dtype(dtype).itemsize == 2, dtype != np.float64)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"a": np.array(1, np.float32)}, "a"),
        ({"b": random(5)}, "b"),
        ({"a": random(2, 4, 4), "b": random(3, 4, 4)}, "b"),
        ({"out_dtype": np.int32}, "out_dtype"),
        ({"out_dtype": "single precision"}, "out_dtype"),
        ({"out_dtype": np.float16, "out": random(4, 4)}, "out"),
        ({"scale": math.inf}, "scale"),
        ({"tf32": "yes"}, "tf32"),
        ({**dict.fromkeys("ab", np.ones((4, 4), np.int8)), "scale": 2}, "scale"),
        ({**dict.fromkeys("ab", np.ones((4, 4), np.int8)), "epilogue": "RELU"}, "epilogue"),
        ({**dict.fromkeys("ab", np.ones((4, 4), np.int8)), "out_dtype": np.int8}, "out_dtype"),
        ({"a": np.ones((4, 4), int)}, "a"),
        ({"a": [[1.0]]}, "a"),
        ({"b": random(5, 4)}, "b"),
        ({"b": random(4, 4, dtype=np.float16)}, "b"),
        ({"epilogue": abs}, "epilogue"),
        ({"out": random(4, 5)}, "out"),
        ({"out": np.broadcast_to(random(4, 4), (4, 4))}, "out"),
        (dict.fromkeys(("a", "out"), random(4, 4)), "out"),
    ],
)
def test_a_wrong_argument_is_named(arguments, name):
    with pytest.raises(wf.ArgumentError, match=f"^matmul: `{name}`"):
        ops.matmul(**{"a": random(4, 4), "b": random(4, 4), **arguments})

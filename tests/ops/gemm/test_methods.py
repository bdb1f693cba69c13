"""The kernels for thin, small and irregular products, and the choice among them."""

import itertools
import math
import mmap
import sys

import numpy as np
import pytest

from tests.backends.cpu.test_processors import between_guard_pages
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, poisoned, random
from tests.ops.gemm.test_layouts_and_types import by_columns, in_some_layout
from tests.ops.support import H100, plan_of, planning_for
from warpforth import ops
from warpforth.runtime import devices

# The batch, the rows, the columns and the terms. They pass the ends of strips, slices, tiles, groups and splits.
SHAPES = [
    *[(1, 1, 1, 0), (1, 1, 1, 1), (1, 1, 1, 33), (1, 1, 1, 20_001), (1, 2, 3, 17_000), (1, 3, 130, 67)],
    *[(1, 1, 1100, 40), (1, 7, 1050, 3), (1, 1300, 1, 2), (1, 900, 1, 45), (1, 1001, 3, 5), (1, 260, 2, 300)],
    *[(1, 61, 70, 1), (1, 13, 33, 1200), (700, 2, 3, 2), (5, 1, 9, 70), (3, 19, 17, 35), (1, 200, 75, 270)],
    *[(1, 1, 333, 28), (2, 4, 45, 19), (1, 6, 3, 7)],
    *[(1, 3, 333, 4), (1, 2, 150, 3), (1, 3, 700, 90), (1, 520, 1, 127), (70, 3, 1, 28), (9, 20, 1, 5), (2, 1, 2, 3)],
]


def check(shape, dtype, arrange, device):
    matrices, rows, columns, terms = shape
    a, b = random(matrices, rows, terms, dtype=dtype), random(matrices, terms, columns, dtype=dtype, seed=1)
    a, b, out = arrange(a, b, poisoned((matrices, rows, columns), dtype))
    ops.matmul(a, b, "1.0 F+", scale=0.5, out=out, device=device)
    assert_close(out, exact(a) @ exact(b) / 2 + 1)


LAYOUTS = {
    "by rows": lambda a, b, out: (a, b, out),
    "a by columns": lambda a, b, out: (by_columns(a), b, out),
    "b by columns": lambda a, b, out: (a, by_columns(b), out),
}


@pytest.mark.sampled(one_in=9)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_thin_and_small_products(device, layout):
    for shape in SHAPES:
        check(shape, np.float32, LAYOUTS[layout], device)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("target", "dtype"), [("avx2", np.float64), ("avx512", np.float32), ("avx2", BF16), ("gpu", np.float32)]
)
def test_any_strides_are_clean_under_the_sanitizer(target, dtype):
    rng, cpu = np.random.default_rng(0), devices.choose("cpu").target

    def arrange(a, b, out):
        return in_some_layout(a, rng), in_some_layout(b, rng), in_some_layout(out, rng, may_repeat=False)

    targets = {"avx2": cpu._replace(vector_bytes=32), "avx512": cpu._replace(vector_bytes=64), "gpu": H100}
    with planning_for(targets[target]), ops.sanitized() as launches:
        for shape in SHAPES[1:]:
            check(shape, dtype, arrange, "cpu")
    assert [str(finding) for launch in launches for finding in launch.findings] == []


@pytest.mark.sweep
def test_each_feature_gets_its_own_bias(device):
    for _, rows, features, width in SHAPES:
        x, weight, bias = random(rows, width), random(features, width, seed=1), random(2 * features, seed=2)[::2]
        assert_close(ops.linear(x, weight, bias, device=device), exact(x) @ exact(weight).T + exact(bias))


@pytest.mark.sweep
@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("rows", [1, 4])
def test_idle_lanes_read_nothing_past_the_end_of_an_array(rows):
    memory = between_guard_pages(random(mmap.PAGESIZE))[-31 * 33 :]
    transposed = [memory[len(memory) % terms :].reshape(-1, terms).T for terms in (2, 3, 4, 5, 11)]
    for b in memory.reshape(-1, 3), memory.reshape(-1, 3)[::-1], *transposed:
        a = random(rows, len(b))
        assert_close(ops.matmul(a, b, device="cpu"), exact(a) @ exact(b))


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(("rows", "columns"), [(4099, 1), (1, 4099)], ids=["dots", "columns"])
def test_a_gpus_kernels_keep_to_registers_and_have_several_loads_on_their_way(rows, columns):
    a, b = np.empty((rows, 4099), np.float32), np.empty((4099, columns), np.float32)
    assert lean_sass(gpu_kernels(ops.matmul, a, b)[:1], "sm_90").count("LDG") >= 20


@pytest.mark.parametrize("terms", [5, 11, 136])
def test_terms_that_a_warp_reads_twice_count_once(terms):
    for term in range(terms):
        a, b = np.ones((9, terms), np.float32), np.ones(terms, np.float32)
        a[1, term] = np.inf
        assert ops.matmul(a, b, device="cpu").tolist() == [terms, math.inf, *[terms] * 7]


@pytest.mark.sweep
@pytest.mark.parametrize(("features", "width"), [(3, 2), (37, 3), (37, 6), (600, 29), (37, 130)])
def test_few_rows_of_any_strides_give_the_same_bits_as_alone(features, width):
    x, weight, bias = random(8, width), random(features, width, seed=1), random(features, seed=2)[::-1]
    alone = np.stack([ops.linear(row, weight, bias, device="cpu") for row in x])
    assert_close(alone, exact(x) @ exact(weight).T + exact(bias))
    for rows in x[:2], x[:3], x, by_columns(x), np.repeat(x, 2, axis=1)[:, ::2]:
        np.testing.assert_array_equal(ops.linear(rows, weight, bias, device="cpu"), alone[: len(rows)])


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        ((1, 1, 1, 2**22), "dots"),
        ((1, 1, 4099, 4099), "columns"),
        ((1, 4099, 3, 4099), "dots"),
        ((1, 2**20, 3, 3), "columns"),
        ((1, 4099, 4099, 1), "columns"),
        ((2**18, 3, 3, 3), "columns"),
    ],
)
def test_a_thin_product_fills_a_gpu(shape, kernel):
    matrices, rows, columns, terms = shape
    a, b = np.empty((matrices, rows, terms), np.float32), np.empty((matrices, terms, columns), np.float32)
    launch = plan_of(H100, ops.matmul, a, b).launches[0]
    threads = matrices * rows * columns * launch.arguments["SPLITS"] * (32 if kernel == "dots" else 1)
    assert launch.kernel == f"gemm/matmul-{kernel}"
    assert threads >= 512 * H100.multiprocessors


@pytest.mark.parametrize("shape", [(511, 576, 1536), (1000, 1000, 1000), (1001, 1001, 1001), (9, 4096, 4096)])
def test_layers_and_large_products_keep_the_tensor_cores(shape):
    rows, columns, terms = shape
    a, b = np.empty((rows, terms), BF16), np.empty((terms, columns), BF16)
    assert plan_of(H100, ops.matmul, a, b).launches[0].kernel == "gemm/matmul-tiles"


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_random_shapes_need_few_kernels(device):
    target, rng = H100 if device == "gpu" else devices.choose("cpu").target, np.random.default_rng(0)
    drawn = ([int(2 ** (20 * each)) for each in rng.random(3)] for _ in itertools.count())
    shapes = (each for each in drawn if 2**16 <= math.prod(each) // min(each) < 2**22 and math.prod(each) <= 2**30)
    kernels = set()
    for rows, columns, terms in itertools.islice(shapes, 100):
        arrays = (np.empty(shape, np.float32) for shape in [(rows, terms), (columns, terms), columns])
        kernels |= {(each.kernel, *each.defines.items()) for each in plan_of(target, ops.linear, *arrays).launches}
    assert len(kernels) <= 8

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, exact, gpu_kernels, lean_sass, poisoned, random
from tests.ops.support import H100, assert_same_bits, plan_of, planning_for, sanitized_as_for_a_gpu, strided
from warpforth.ops import linear
from warpforth.ops.gemm import slabs
from warpforth.runtime import devices


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("rows", "shape", "weights", "vectors"),
    [
        (13, (576,), BF16, np.float32),
        (5, (3, 1000), np.float16, np.float16),
        (7, (11, 33), np.float32, BF16),
        (1, (1,), np.float32, np.float32),
        (2113, (8,), BF16, np.float32),
        (0, (4,), np.float32, np.float32),
        (3, (0, 4), np.float32, np.float32),
        (3, (0,), np.float32, np.float32),
    ],
)
def test_values(call, rows, shape, weights, vectors):
    weight, x = random(rows, shape[-1], dtype=weights, seed=1), random(*shape, dtype=vectors)
    expected = exact(x) @ exact(weight).T
    assert_close(call(linear, x, weight, like=expected.astype(vectors)), expected)


def test_weights_that_are_not_aligned_for_wide_loads(call):
    weight, x = random(641, dtype=BF16)[1:].reshape(10, 64), random(64)
    assert_close(call(linear, x, weight, like=x[:10]), exact(x) @ exact(weight).T)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(("rows", "width", "weights"), [(1, 576, BF16), (3, 80, np.float32), (11, 33_008, np.float16)])
def test_a_gpus_kernel_for_a_models_layer(call, rows, width, weights):
    weight, x, bias = random(64, width, dtype=weights, seed=1), random(rows, width), random(64, seed=2)
    assert plan_of(H100, linear, x, weight, bias).launches[0].kernel == "gemv/linear"
    expected = exact(x) @ exact(weight).T + exact(bias)
    with planning_for(H100):
        assert_close(call(linear, x, weight, bias, like=expected.astype(np.float32)), expected)


@pytest.mark.sampled(one_in=9)
@pytest.mark.parametrize("seed", range(8))
def test_random_layers(tile_device, seed):
    rng = np.random.default_rng(seed)
    leading = [(), (2, 3), (3, 5), (2, 1, 37)][seed % 4]
    dtype = [np.float32, BF16, np.float16][seed % 3]
    weights, biases = (rng.choice([dtype, dtype, np.float32, BF16]) for _ in range(2))
    features, width = rng.choice([1, 24, 70, 136], 2)
    x, weight = random(*leading, width, dtype=dtype), random(features, width, dtype=weights, seed=1)
    bias = random(features, dtype=biases, seed=2)
    expected = exact(x) @ exact(weight).T + exact(bias)
    x, weight, bias, out = (
        strided(each, rng, has_unit_stride=rng.random() < 0.7) if rng.random() < 0.7 else each
        for each in (x, weight, bias, poisoned(expected.shape, dtype))
    )
    assert_close(linear(x, weight, bias, out=out, device=tile_device), expected)
    if tile_device == "cpu":
        assert_close(sanitized_as_for_a_gpu(linear, x, weight, bias)[0], expected)


@pytest.mark.parametrize(("rows", "kernel"), [(1, "gemv/linear"), (500, "gemm/matmul-tiles")])
def test_views_and_a_bias_take_one_launch(rows, kernel):
    x, weight = random(2, rows + 1, 80, dtype=BF16)[:, 1:, :64], random(320, 72, dtype=BF16)[:, 8:]
    plan = plan_of(H100, linear, x, weight, random(320), out=np.empty((2, rows, 324), BF16)[..., 4:])
    assert ([each.kernel for each in plan.launches], plan.scratch) == ([kernel], ())


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(("weights", "vectors"), [(np.float16, np.float32), (BF16, np.float16)])
@pytest.mark.parametrize("rows", [1, 70])
def test_the_cpu_widens_weights_as_it_reads_them(rows, weights, vectors):
    x, weight, bias = random(rows, 150, dtype=vectors), random(210, 150, dtype=weights), random(210)
    with planning_for(devices.choose("cpu").target) as plans:
        assert_close(linear(x, weight, bias, device="cpu"), exact(x) @ exact(weight).T + exact(bias))
    assert (len(plans[0].launches), plans[0].scratch) == (1, ())


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("width", [24, 8200])
def test_a_gpu_widens_weights_of_another_type_a_slab_at_a_time(monkeypatch, width):
    monkeypatch.setattr(slabs, "_SLAB_BYTES", 4 * 256 * width)
    x, weight, bias = random(40, width), random(840, width, dtype=BF16), random(840)
    with planning_for(H100) as plans:
        assert_close(linear(x, weight, bias, device="cpu"), exact(x) @ exact(weight).T + exact(bias))
    assert plans[0].scratch[0].shape == (256, width)
    assert len(plans[0].scratch) <= 3


@pytest.mark.sampled(one_in=19)
@pytest.mark.parametrize(
    ("weights", "vectors", "order"), [(BF16, np.float32, "C"), (BF16, BF16, "C"), (np.float32, np.float32, "F")]
)
@pytest.mark.parametrize("shape", [(24, 2504), (64, 2512), (3, 17_000), (50, 29)], ids=str)
def test_each_of_eight_rows_has_the_same_bits_alone(device, weights, vectors, order, shape):
    weight, x = random(*shape, dtype=weights).copy(order), random(2, 5, shape[1], dtype=vectors)[:, 1:]
    alone = [[linear(each, weight, device=device) for each in rows] for rows in x]
    assert_same_bits(linear(x, weight, device=device), np.array(alone))


@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [((14_336, 4096), BF16, "C"), ((256, 131_072), BF16, "C"), ((4096, 4096), BF16, "C"), ((8192, 8200), "f4", "F")],
)
def test_the_sums_of_up_to_eight_rows_are_divided_alike(shape, dtype, order):
    weight, x = np.empty(shape, dtype, order), np.empty((8, shape[1]), dtype)

    def division(rows):
        launches = plan_of(H100, linear, x[:rows], weight).launches
        return [(each.kernel, each.arguments.get("SEGMENT"), each.defines.get("SHARERS")) for each in launches]

    assert division(1) == division(3) == division(8)


def test_a_bias_has_an_element_for_each_row_of_the_weights():
    with pytest.raises(wf.ArgumentError, match=r"`bias` has the shape \(4,\), but needs \(3,\)"):
        linear(random(4), random(3, 4), random(4))


def test_widths_must_agree():
    with pytest.raises(wf.ArgumentError, match=r"`weight` has the shape \(3, 4\), but needs \(3, 5\)"):
        linear(random(5), random(3, 4))


@pytest.mark.standin
def test_the_largest_variant_keeps_to_registers():
    assert "LDG.E.128" in lean_sass(gpu_kernels(linear, random(8, 64), random(2208, 64, dtype=BF16)), "sm_90")

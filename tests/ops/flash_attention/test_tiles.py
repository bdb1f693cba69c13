"""What is particular to attention in block tiles, on the CPU and as both sm_80 and sm_90."""

import itertools
import re

import numpy as np
import pytest

from tests.ops.conftest import BF16, assert_close, gpu_kernels, launched_assembly, lean_sass
from tests.ops.flash_attention.test_attention import check, inputs, reference
from tests.ops.support import misaligned, plan_of, planning_for, sanitized_as_for_a_gpu
from warpforth import ops
from warpforth.backends.cpu import compiler, processor
from warpforth.backends.cpu.options import Options
from warpforth.backends.nvptx import architectures, toolkit
from warpforth.ops import kernels
from warpforth.ops.flash_attention import tiling
from warpforth.ops.flash_attention.problem import Problem
from warpforth.runtime import devices

# The options that most of these tests share, so that they share a compiled kernel.
SMALL_TILES = {"causal": True, "tile_q": 128, "tile_kv": 32, "kv_splits": 1}


@pytest.fixture
def device(tile_device):
    return tile_device


def gpu(architecture):
    return architectures.target(architecture)._replace(multiprocessors=132)


@pytest.mark.sampled(one_in=3)
def test_ragged_sizes_and_blocks_that_span_heads(call):
    for heads, queries, keys in [(1, 150, 150), (3, 50, 131), (1, 140, 70), (1, 9, 0)]:
        check(call, *inputs(heads, 1, queries, keys, 24, np.float16), **SMALL_TILES)


@pytest.mark.sweep
@pytest.mark.parametrize(("features", "causal"), [(64, False), (80, True), (128, True)])
def test_long_f32_runs_in_block_tiles(call, device, features, causal):
    arrays = inputs(1, 1, 260, 301, features, np.float32)
    with planning_for(devices.choose(device).target._replace(multiprocessors=1)) as plans:
        check(call, *arrays, causal=causal, kv_splits=1)  # with which the CPU too runs a GPU's kernel
    assert plans[-1].launches[0].kernel == "flash_attention/attention-tiles"


@pytest.mark.parametrize(("length", "features", "arch"), [(255, 64, "sm_90"), (256, 63, "sm_90"), (256, 256, "sm_86")])
def test_f32_that_is_short_unaligned_or_too_wide_keeps_the_scalar_kernel(length, features, arch):
    plan = plan_of(gpu(arch), ops.attention, *inputs(1, 1, length, length, features, np.float32))
    assert plan.launches[0].kernel == "flash_attention/attention-scalar"


def test_unaligned_arrays(call):
    check(call, *map(misaligned, inputs(1, 1, 70, 100, 24, np.float16)), **SMALL_TILES)


@pytest.mark.parametrize("scale", [-0.7, 0, 1e-50])
def test_a_scale_that_cannot_be_folded(device, scale):
    arrays = inputs(1, 1, 20, 150, 24, np.float16)
    out = ops.attention(*arrays, scale=scale, device=device, **SMALL_TILES)
    assert_close(out, reference(*arrays, causal=True, scale=scale), 2)


@pytest.mark.parametrize("scale", [1e6, 3e8, 1e20])
def test_huge_scores_choose_the_best_key(device, scale):
    arrays = inputs(1, 1, 20, 150, 24, np.float16)
    out = ops.attention(*arrays, scale=scale, device=device, **SMALL_TILES)
    assert_close(out, reference(*arrays, causal=True, scale=scale))


def test_values_that_are_not_finite_reach_only_the_rows_that_see_them(call):
    q, k, v = inputs(2, 1, 90, 130, 24, np.float16)
    expected, is_spoilt = reference(q, k, v, causal=True), np.zeros(q.shape, bool)
    for key, feature, bad in [(3, 0, np.inf), (60, 7, np.nan), (100, 7, np.inf), (129, 23, -np.inf)]:
        v[:, :, key, feature] = bad
        is_spoilt[:, :, max(key - 40, 0) :, feature] = True
    out = call(ops.attention, q, k, v, like=q, **SMALL_TILES)
    assert (np.isfinite(out) != is_spoilt).all()
    assert_close(out[~is_spoilt], expected[~is_spoilt], 2)


@pytest.mark.sweep
@pytest.mark.parametrize(("features", "causal"), [pytest.param(64, False, marks=pytest.mark.sweep), (128, True)])
def test_the_largest_tiles(call, device, features, causal):
    with planning_for(devices.choose(device).target._replace(multiprocessors=1)):
        check(call, *inputs(1, 1, 380, 400, features, BF16), causal=causal, kv_splits=1)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("splits", [pytest.param(1, marks=pytest.mark.sweep), 4])
def test_carried_sums(call, splits, monkeypatch):
    monkeypatch.setattr(tiling, "_MOST_UNCOMPENSATED", 0)
    monkeypatch.setattr(tiling, "_MOST_UNCOMPENSATED_IN_TILES", 0)
    monkeypatch.setattr(tiling, "_SPANS", {2: 64})
    check(call, *inputs(1, 1, 140, 170, 24, np.float16), **SMALL_TILES | {"kv_splits": splits})


def test_a_gpus_plan_is_clean_under_the_sanitizer():
    arrays = inputs(1, 1, 380, 400, 64, np.float16)
    result, _ = sanitized_as_for_a_gpu(ops.attention, *arrays, causal=True, kv_splits=1, multiprocessors=1)
    assert_close(result, reference(*arrays, causal=True), 2)


def test_the_cpu_optimises_the_largest_variant():
    q, k = np.zeros((1, 1, 70, 250), np.float16), np.zeros((1, 1, 9000, 250), np.float16)
    (launch,) = plan_of(devices.choose("cpu").target, ops.attention, q, k, k, causal=True, kv_splits=1).launches
    function = kernels.for_launch(launch)._declared.function
    assert compiler.emit(function, Options("", (256, 1, 1), processor.host())).warp.level == 2


@pytest.mark.sweep
@pytest.mark.parametrize("architecture", ["sm_86", "sm_80", "sm_90"])
def test_every_shape_fits_its_card(architecture):
    target = gpu(architecture)
    for features, rows in itertools.product([40, 128, 176, 256], [30, 4096]):
        q = np.zeros((1, 8, rows, features), np.float16)
        launch = plan_of(target, ops.attention, q, q, q, causal=True).launches[0]
        assert launch.kernel.endswith("attention-tiles")
        assert kernels.for_launch(launch).shared_bytes <= target.limits.shared_bytes


@pytest.mark.sweep
@pytest.mark.parametrize("architecture", ["sm_86", "sm_90"])
def test_every_shape_with_a_window_and_a_mask_fits_its_card(architecture):
    target = gpu(architecture)
    for features, mask_type in [(128, bool), (128, np.float32), (176, np.float16), (256, np.float32)]:
        q, mask = np.empty((1, 64, 1024, features), np.float16), np.empty((1024, 1024), mask_type)
        (launch,) = plan_of(target, ops.attention, q, q, q, causal=True, window=900, mask=mask).launches
        assert kernels.for_launch(launch).shared_bytes <= target.limits.shared_bytes


@pytest.mark.parametrize(("heads", "splits"), [(1, 132), (70, 3), (100, 1), (200, 1)])
def test_keys_are_split_only_as_far_as_that_shortens_the_waves(heads, splits):
    problem = Problem(heads, 64, keys=10**5, capacity=10**5, features=128, value_features=128, element_bytes=2, width=8)
    chosen = tiling.choose_tiling(gpu("sm_90"), problem, dict.fromkeys(["tile_q", "tile_kv", "tensor_cores"]))
    assert tiling.choose_splits(gpu("sm_90"), problem, chosen, None) == splits


HEAD_SIZES = [(BF16, 128), (np.float16, 64), (np.float16, 96), (np.float16, 256)]


def kernels_for(architecture, dtype, features, length=4096):
    q = np.zeros((1, 8, length, features), dtype)
    return gpu_kernels(ops.attention, q, q, q, causal=True, target=gpu(architecture))


@pytest.mark.sampled(one_in=4)
@pytest.mark.standin
@pytest.mark.parametrize(("dtype", "features"), HEAD_SIZES)
def test_on_sm_90a_the_exponentials_lie_between_the_two_waits(dtype, features):
    sass = lean_sass(kernels_for("sm_90a", dtype, features), "sm_90a")
    assert "HGMMA" in sass and "UTMALDG" in sass
    overlaps = re.findall(r"DEPBAR\.LE gsb0, 0x1(.*?)DEPBAR\.LE gsb0, 0x0", sass, re.DOTALL)
    keys = 128 if features < 256 else 64
    assert [each.count("MUFU.EX2") >= keys // 2 for each in overlaps] == [True, True]  # unmasked, and masked


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("architecture", ["sm_80", "sm_86", "sm_120"])
@pytest.mark.parametrize(("dtype", "features"), HEAD_SIZES)
def test_on_other_cards_the_sums_stay_in_registers(dtype, features, architecture):
    """Around `mma.sync`, ptxas schedules up to the last register, and may then spill a few addresses and counts."""
    (kernel,) = kernels_for(architecture, dtype, features)
    assembly = launched_assembly(kernel, architecture)
    sass = toolkit.disassemble(assembly.cubin)
    assert "HMMA" in sass and "LDGSTS" in sass
    assert assembly.local_bytes <= 48


@pytest.mark.sweep
@pytest.mark.standin
def test_two_blocks_share_a_multiprocessor_if_the_cache_is_short():
    (kernel,) = kernels_for("sm_80", np.float16, 64, length=50)
    assembly = launched_assembly(kernel, "sm_80")
    assert assembly.registers <= 65_536 // (2 * 256) and assembly.local_bytes <= 48

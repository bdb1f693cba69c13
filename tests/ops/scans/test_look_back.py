"""The scans' tiles give the same bits under every schedule, and with no waiting at all. The GPU's code is lean."""

import numpy as np
import pytest

from tests.ops.conftest import BF16, assert_lean, gpu_kernels, launched_assembly, lean_sass, random
from tests.ops.support import H100, assert_same_bits, plan_of, planning_for, sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.ops import kernels
from warpforth.ops.scans import launches
from warpforth.runtime.devices.cpu.device import TARGET as CPU
from warpforth.target import Feature

targets = pytest.mark.parametrize("target", [CPU, H100], ids=["cpu", "gpu"])


@pytest.fixture
def tile(monkeypatch):
    """Makes the tiles of f32 short on every target, so that a tree is high, and gives their length."""
    monkeypatch.setattr(launches, "_VECTOR_TILE", 1024)
    monkeypatch.setitem(launches._TILE_ITEMS, 4, 4)
    return 1024


def without_progress(target):
    return target._replace(features=target.features - {Feature.BLOCK_PROGRESS})


def planned_for(target, x, **options):
    with planning_for(target):
        return ops.cumsum(x, **options)


@pytest.mark.sampled(one_in=2)
@targets
def test_every_schedule_gives_the_same_bits(target, tile):
    x = random(2, 66 * tile + 4)
    launch, expected = plan_of(target, ops.cumsum, x).launches[-1], planned_for(target, x)
    for seed in range(1, 9):
        memory = {name: np.zeros(launch.arguments[name].shape, np.int64) for name in ("TREES", "TICKETS")}
        memory |= {"X": x[None, None, None], "Y": np.zeros_like(x)[None, None, None]}
        kernels.for_launch(launch)(**{**launch.arguments, **memory}, schedule_seed=seed)
        assert_same_bits(memory["Y"][0, 0, 0], expected)


@pytest.mark.sampled(one_in=4)
@targets
@pytest.mark.parametrize("has_progress", [True, False])
def test_the_sanitizer_finds_nothing_in_a_tree(target, tile, has_progress):
    x = np.rint(9 * random(2, 65 * tile + 3))
    with planning_for(target if has_progress else without_progress(target)), ops.sanitized() as results:
        assert_same_bits(ops.cumsum(x) + 0, np.cumsum(x, -1) + 0)
    assert [str(finding) for result in results for finding in result.findings] == []


@pytest.mark.sampled(one_in=2)
@targets
def test_blocks_that_may_not_wait_give_the_same_bits(target, tile):
    for tiles in 2, 32, 33, 1024, 1025, 1100:
        x = random(1 + (tiles < 100), tiles * tile - 4)
        y = planned_for(without_progress(target), x)
        assert_same_bits(y, planned_for(target, x))
        np.testing.assert_allclose(y, np.cumsum(x, -1, np.float64), atol=1e-3)


@pytest.mark.sweep
@targets
def test_a_tree_of_four_levels(target, tile):
    x = np.random.default_rng(0).integers(-3, 4, (2**15 + 1025) * tile + 1, np.int8).astype(np.float32)
    for each in target, without_progress(target):
        np.testing.assert_array_equal(planned_for(each, x), np.cumsum(x))


@pytest.mark.sweep
def test_the_gpus_kernels_give_the_same_bits_on_every_device(device):
    for x in random(200_003), random(200_003, dtype=np.float64):
        assert_same_bits(planned_for(without_progress(H100), x, device=device), planned_for(H100, x, device=device))
        assert_same_bits(planned_for(H100, x, device=device), planned_for(H100, x, device="cpu"))


@pytest.mark.sweep
def test_without_the_promise_no_kernel_reads_what_its_own_launch_wrote():
    x = np.empty(2**23, np.float32)
    for target, polls in (H100, True), (without_progress(H100), False):
        sass = lean_sass(gpu_kernels(ops.cumsum, x, target=target), "sm_90")
        assert ("ATOMG" in sass, "LDG.E.128.STRONG" in sass) == (polls, polls)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("shape", [(20_480,), (1400, 3), (100, 100), (9, 1024)], ids=str)
def test_a_gpu_moves_whole_sectors_with_few_bank_conflicts(shape, dtype):
    x = np.rint(9 * random(*shape)).astype(dtype)
    y, results = sanitized_as_for_a_gpu(ops.cumsum, x)
    np.testing.assert_array_equal(y, np.cumsum(x, -1))
    counts = results[-1].counts
    assert sum(counts.bytes_read.get(name, 0) for name in ("X", "FLAT-X")) == x.nbytes
    for space, waste in ("global", 1.02), ("shared", 1.25):
        sites = [site for site in counts.sites if site.space == space]
        assert sum(site.transactions for site in sites) <= waste * sum(site.fewest_transactions for site in sites)


@pytest.mark.sweep
@pytest.mark.parametrize("length", [6, 256, 1283])
def test_the_gpus_kernels_stay_inside_any_layout(length):
    rng = np.random.default_rng(length)
    x = np.rint(9 * random(3, 5, length))
    for layout in x[0, 0], x.reshape(15, -1).T.copy().T, strided(x, rng, has_unit_stride=False):
        expected = np.cumsum(layout, -1)
        np.testing.assert_array_equal(sanitized_as_for_a_gpu(ops.cumsum, layout, out=layout)[0], expected)


def test_a_long_row_takes_wide_accesses_and_no_fence():
    launched = gpu_kernels(ops.cumsum, np.empty(2**20 + 1, np.float32))[-1:]
    sass = lean_sass(launched, "sm_90")
    assert (sass.count("LDG.E.128 "), sass.count("STG.E.128 "), sass.count("MEMBAR")) == (5, 5, 0)
    assert launched_assembly(launched[0], "sm_90").registers <= 48  # five blocks on a multiprocessor


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("arch", "dtype"), [("sm_75", np.float64), ("sm_80", BF16), ("sm_90", np.int32), ("sm_120", np.bool_)]
)
def test_nothing_spills(arch, dtype):
    for x in (np.empty(shape, dtype) for shape in [(2**20,), (9, 1001), (999, 17)]):
        assert_lean(gpu_kernels(ops.cumsum, x), arch)
    assert_lean(gpu_kernels(ops.cumsum, x.T.copy().T), arch)

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import assert_lean, gpu_kernels, launched_assembly
from tests.ops.sorting.keys import TYPES, expected, hard_keys
from tests.ops.support import H100, assert_same_bits, plan_of, planning_for, sanitized_as_for_a_gpu, strided
from warpforth import dtypes, ops
from warpforth.ops.plan import BadArgumentError, Operand
from warpforth.ops.sorting import cached, tiled
from warpforth.ops.sorting.sort import SORT, argsort, sort
from warpforth.runtime.devices.cpu.device import TARGET as CPU
from warpforth.target import Feature

NO_PROGRESS = H100._replace(features=H100.features - {Feature.BLOCK_PROGRESS})
OPERATIONS = [sort, argsort]


def check(operation, x, **options):
    right = expected(x)[operation is argsort]
    out = (~right.view(np.uint8)).view(right.dtype)
    assert operation(x, out=out, **options) is out
    assert_same_bits(out, right)


def check_sanitized(operation, x, target):
    with planning_for(target), ops.sanitized() as launches:
        check(operation, x)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    return launches


@pytest.fixture
def small_tiles(monkeypatch):
    """Rows of a few thousand elements then take every launch that long ones do, and the kernels compile sooner."""
    monkeypatch.setattr(tiled, "MOST_ITEMS", 4)
    monkeypatch.setattr(cached, "LONGEST_SEGMENT", 1100)
    monkeypatch.setattr(cached, "IN_A_CHUNK", 500)
    monkeypatch.setattr(cached, "IN_A_BUCKET", 100)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("shape", [(2, 1607), (3, 701), (5, 101), (70, 3)])
def test_each_way_to_sort(device, shape, small_tiles):
    check(argsort, hard_keys(np.random.default_rng(shape), np.float32, *shape), device=device)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", TYPES)
def test_each_type(device, dtype):
    """The CPU's short rows have no digits, so they check the keys alone. A GPU's rows here are padded."""
    operation, length = OPERATIONS[(TYPES.index(dtype) + (device == "cpu")) % 2], 127 if device == "cpu" else 211
    check(operation, hard_keys(np.random.default_rng(0), dtype, 2, length), device=device)


@pytest.mark.sweep
@pytest.mark.parametrize("length", [1, 2, 16, 17, 128, 129, 512, 513, 1024, 1025, 1100, 1101, 1536, 1537])
def test_lengths_at_which_the_kernel_changes(device, length, small_tiles):
    check(argsort, hard_keys(np.random.default_rng(length), np.float32, 2, length), device=device)


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_on_the_cpu(seed):
    rng = np.random.default_rng(seed)
    length = int(2 ** rng.uniform(0, 17.5))
    check(argsort, hard_keys(rng, np.float32, rng.integers(1, 2 + 50_000 // length), length), device="cpu")


def test_any_byte_but_zero_is_true():
    x = np.uint8([2, 0, 255, 1, 0])
    assert sort(x.view(bool), device="cpu").view(np.uint8).tolist() == [0, 0, 2, 255, 1]


def test_over_a_million_elements():
    check(argsort, hard_keys(np.random.default_rng(0), np.float32, 2**20 + 7), device="cpu")


@pytest.mark.sweep
def test_over_a_million_elements_in_a_gpus_tiles():
    with planning_for(H100):
        check(sort, hard_keys(np.random.default_rng(0), np.int16, 2**20 + 7), device="cpu")


PATTERNS = {
    "sorted": lambda rng, n: np.arange(n) // 3 - 9,
    "reversed": lambda rng, n: np.arange(n)[::-1] // 2,
    "constant": lambda rng, n: np.full(n, -5),
    "few values": lambda rng, n: rng.integers(-2, 2, n) << 40,
    "sorted runs": lambda rng, n: np.arange(n) % (n // 3),
    "the last is least": lambda rng, n: np.roll(np.arange(n), -1),
    "an outlier": lambda rng, n: np.r_[rng.integers(0, 999, n - 1), -(2**62)],
    "wide": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "clusters that differ in low bits": lambda rng, n: (rng.integers(-3, 3, n) << 60) + rng.integers(0, 999, n),
    "pairs that differ in low bits": lambda rng, n: (rng.integers(0, n, n) << 44) + rng.integers(0, 3, n),
}


@pytest.mark.sweep
@pytest.mark.parametrize("length", [1000, 3 * 2**16])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_keys_for_which_the_cpu_takes_a_shortcut(pattern, length):
    """A row of random keys is beside them, since each row decides for itself."""
    rng = np.random.default_rng(length)
    check(argsort, np.stack([PATTERNS[pattern](rng, length), rng.integers(0, 9, length)]), device="cpu")


@pytest.mark.sweep
@pytest.mark.parametrize(("dtype", "length"), [(np.float32, 3), (np.uint8, 1607), (np.float16, 1607)])
def test_in_place_in_any_layout(device, dtype, length, small_tiles):
    rng = np.random.default_rng(length)
    x = hard_keys(rng, dtype, 1, 2, length)
    x[0, 1] = expected(x[0, 1])[0]
    view = strided(x, rng, has_unit_stride=dtype is np.uint8)
    before = view.base.copy()
    array = view if device == "cpu" else wf.to_device(x, device)
    assert sort(array, out=array) is array
    assert_same_bits(view if device == "cpu" else array.numpy(), expected(x)[0])
    view[...] = x
    assert_same_bits(view.base, before)


@pytest.mark.sweep
def test_leading_axes_that_do_not_merge(device):
    x = hard_keys(np.random.default_rng(0), np.int8, 2, 3, 5).transpose(1, 0, 2)
    assert plan_of(H100, argsort, x).copies == ()
    check(argsort, x, device=device)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("target", "length"),
    [(CPU, 1607), (H100, 7), (H100, 701), (H100, 3079), (NO_PROGRESS, 1607)],
    ids=["buckets", "short", "block", "chained", "no progress"],
)
def test_the_sanitizer_finds_nothing(target, length, small_tiles):
    """It tries several schedules for the kernels that use an atomic's result."""
    check_sanitized(argsort, hard_keys(np.random.default_rng(0), np.int16, 2, length), target)


@pytest.mark.sweep
@pytest.mark.standin
def test_without_progress_no_block_waits(small_tiles):
    x = hard_keys(np.random.default_rng(0), np.int16, 2, 1607)
    with planning_for(NO_PROGRESS) as plans:
        check(sort, x, device="cuda")
    assert not any({"STATES", "TICKETS"} & set(launch.arguments) for launch in plans[0].launches)


@pytest.mark.sweep
def test_a_pass_reads_each_element_once_and_stores_runs():
    x = np.random.default_rng(0).integers(0, 256, 3 * 6912).astype(np.uint8)
    result, (_, launch) = sanitized_as_for_a_gpu(argsort, x, multiprocessors=1)
    assert_same_bits(result, expected(x)[1])
    assert launch.counts.bytes_read["X"] == x.nbytes and (launch.counts.arrays["ORDER"].writes == 1).all()
    stores = [site for site in launch.counts.sites if "ORDER" in site.arrays]
    assert sum(site.transactions for site in stores) < 1.4 * result.nbytes / 32  # each alone would take 4 times


@pytest.mark.sweep
def test_a_recording_sorts_again(device, small_tiles):
    first, later = hard_keys(np.random.default_rng(0), np.float32, 2, 1, 1607)
    x = wf.to_device(first, device)
    with wf.record() as recording:
        order = argsort(x)
    x.copy_from(later)
    recording.replay()
    assert_same_bits(order.numpy(), expected(later)[1])


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 5000)])
def test_empty_arrays(device, operation, shape):
    x = np.zeros(shape, np.float16)
    assert_same_bits(operation(x, device=device), expected(x)[operation is argsort])


@pytest.mark.parametrize("target", [CPU, H100], ids=["cpu", "gpu"])
@pytest.mark.parametrize("length", [3, 17, 100, 3000, 100_000])
def test_a_batch_takes_no_more_launches_than_one_row(target, length):
    one, many = (plan_of(target, argsort, np.empty((rows, length), np.int32)).launches for rows in (1, 50))
    assert len(many) == len(one) and (len(one) == 1) == (length <= 3000)


@pytest.mark.parametrize("target", [CPU, H100], ids=["cpu", "gpu"])
def test_many_shapes_need_few_variants(target):
    rng, variants = np.random.default_rng(0), set()
    for _ in range(100):
        x = Operand((int(rng.integers(1, 300)), int(2 ** rng.uniform(0, 26))), dtypes.F32)
        variants |= {(each.kernel, *each.defines.items()) for each in SORT.plan(target, {"x": x}, {}).launches}
    assert len(variants) <= 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.zeros(3, np.complex64)}, "argsort: `x` holds complex64, but needs bool"),
        ({"x": np.zeros((), np.int32)}, r"`x` has the shape \(\), but needs at least 1 dimension"),
        ({"x": np.zeros(3), "out": np.zeros(3, np.int32)}, "`out` holds int32, but needs int64"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(wf.ArgumentError, match=message):
        argsort(**arguments)


def test_a_row_that_is_too_long_is_refused():
    with pytest.raises(BadArgumentError, match="`x` has rows of 2,147,483,648 elements, and the most is 2,147,483,647"):
        SORT.plan(H100, {"x": Operand((2**31,), dtypes.U8)}, {})


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(
    ("operation", "dtype", "length", "arch"),
    [
        (sort, np.float32, 2**20, "sm_90"),
        (argsort, np.float32, 2**20, "sm_80"),
        (argsort, np.float64, 3000, "sm_90"),
        (sort, np.float32, 100, "sm_75"),
    ],
)
def test_the_kernels_are_lean_and_two_blocks_fit(operation, dtype, length, arch):
    launched = gpu_kernels(operation, np.empty(length, dtype))
    assert_lean(launched, arch)
    assert max(launched_assembly(kernel, arch).registers for kernel in launched) * 2 * tiled.THREADS <= 2**16

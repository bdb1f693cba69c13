import math

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_lean, gpu_kernels, poisoned, random
from tests.ops.strided_calls import run_strided, some_shape
from tests.ops.support import H100, plan_of, sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.ops.fourier import bluestein, factors
from warpforth.ops.fourier.fft import fft
from warpforth.runtime import devices

TYPES = [np.complex64, np.complex128]


def signals(*shape, dtype=np.complex64):
    return (random(*shape, dtype=np.float64) + 1j * random(*shape, dtype=np.float64, seed=1)).astype(dtype)


def assert_transform(actual, x, inverse=False):
    """Where NumPy has a wider type than f64, its own error does not count."""
    wider = np.complex128 if x.dtype == np.complex64 else np.clongdouble
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.astype(wider))
    assert (actual.shape, actual.dtype) == (x.shape, x.dtype)
    unit = np.finfo(x.dtype).eps * np.sqrt(np.mean(np.abs(expected) ** 2))
    assert np.abs(actual - expected).max() <= unit * (x.shape[-1].bit_length() + 1)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [np.complex64, pytest.param(np.complex128, marks=pytest.mark.sweep)])
def test_each_kind_of_length(call, dtype):
    """Each butterfly, rounds of a larger prime, joined signals with some left over, two passes, and Bluestein's."""
    for n, shape in enumerate([(130, 6), (3, 1), (17, 840), (2, 3, 11 * 13), (2, 127), (1, 44 * 45), (2, 2, 131)]):
        x, inverse = signals(*shape, dtype=dtype), n % 2 == 1
        assert_transform(call(fft, x, inverse, like=x), x, inverse)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("bits", "dtype"), [*((bits, np.complex64) for bits in (0, 1, 2, 5, 10, 11, 13)), (7, np.complex128)]
)
def test_powers_of_two(call, bits, dtype):
    x = signals(3, 2**bits, dtype=dtype)
    assert_transform(call(fft, x, like=x), x)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", TYPES)
def test_every_short_length(dtype):
    for length in range(1, 300):
        x, inverse = signals(length % 19 + 1, length, dtype=dtype), length % 3 == 0
        assert_transform(fft(x, inverse, device="cpu"), x, inverse)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("seed", range(4))
def test_random_lengths(device, seed):
    rng = np.random.default_rng(seed)
    for _ in range(20 if device == "cpu" else 4):
        length = math.prod(rng.choice([2, 2, 3, 4, 5, 7, 9, 13, 31, 137], rng.integers(2, 5)).tolist()) % 20_000
        x, inverse = signals(int(rng.integers(1, 4)), length, dtype=TYPES[seed % 2]), bool(rng.integers(2))
        assert_transform(fft(x, inverse, device=device), x, inverse)


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize(
    ("length", "dtype"),
    [
        *((length, np.complex64) for length in (2**20 + 2**15, 10**6, 2**21, 1_048_583, 103**3)),
        *((length, np.complex128) for length in (44_100, 2**20 + 1)),
    ],
)
def test_long_signals(length, dtype):
    x = signals(length, dtype=dtype)
    assert_transform(fft(x, device="cpu"), x)


@pytest.mark.sweep
@pytest.mark.parametrize("is_in_place", [False, True])
def test_four_passes(is_in_place):
    x = signals(37**4)
    assert len(factors.pass_radices(x.size)) == 4
    given = x.copy()
    assert_transform(fft(given, out=given if is_in_place else None, device="cpu"), x)


@pytest.mark.sweep
def test_a_gpus_three_passes_for_a_power_of_two():
    x = signals(2**21)
    actual, results = sanitized_as_for_a_gpu(fft, x)
    assert len(results) == 3
    assert_transform(actual, x)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("shapes", [[(40, 15), (3, 143), (1, 50 * 35)], [(5, 1000), (2, 7 * 127), (2, 131)]])
def test_a_gpus_tiles_are_clean_under_the_sanitizer(shapes):
    for shape in shapes:
        x = signals(*shape)
        assert_transform(sanitized_as_for_a_gpu(fft, x)[0], x)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, BF16, np.int16, np.uint64, np.bool_])
def test_real_signals(device, dtype):
    for length in (64, 30 * 41, 131) if dtype == np.float32 else (60,):
        x = np.random.default_rng(length).integers(-100, 100, (3, length))
        x = (x > 0 if dtype == np.bool_ else x).astype(dtype)
        widened = x.astype(np.complex64 if dtype in (np.float32, BF16) else np.complex128)
        assert_transform(fft(x, length == 131, device=device), widened, length == 131)
        assert plan_of(H100, fft, x).copies == ()


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("seed", range(4))
def test_a_power_of_two_takes_any_strides(device, seed):
    rng, inverse = np.random.default_rng(seed), seed % 2 == 1
    x = signals(*some_shape(rng, 2 - seed % 2, last=[(64, 8192, 1, 8)[seed]]), dtype=TYPES[seed // 3])
    assert_transform(run_strided(device, rng, fft, x, inverse, like=x), x, inverse)


@pytest.mark.sweep
def test_other_lengths_take_any_strides(device):
    rng = np.random.default_rng(2)
    for length in (6, 100, 35 * 36, 131):
        for has_unit_stride in (True, False):
            x = strided(signals(2, 3, length), rng, has_unit_stride=has_unit_stride)
            out = strided(poisoned(x.shape, x.dtype), rng, has_unit_stride=has_unit_stride)
            assert_transform(fft(x, out=out, device=device), x)
            assert np.count_nonzero(~np.isnan(out.base)) == out.size
            assert not has_unit_stride or plan_of(H100, fft, x, out=out).copies == ()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("length", [131, 521])
def test_bluesteins_batches_share_their_scratch(device, monkeypatch, length):
    monkeypatch.setattr(bluestein, "_BATCH_BYTES", 32)
    x = signals(7, length)
    out = x.copy()
    assert_transform(fft(out, out=out, device=device), x)
    assert plan_of(H100, fft, x).scratch[0].shape[0] < 7


def test_a_hundred_lengths_share_a_few_kernels():
    lengths = [each for each in range(3, 3000, 29) if each.bit_count() > 1] + [1, 2, 4, 8, 100_003]
    for target in (devices.choose("cpu").target, H100):
        plans = [plan_of(target, fft, np.zeros((2, length), np.complex64)) for length in lengths]
        assert len({(each.kernel, *each.defines.items()) for plan in plans for each in plan.launches}) <= 8


def test_any_smooth_length_is_divided_within_the_kernels_limits():
    rng = np.random.default_rng(0)
    for length in [127**4, 2**29, *(math.prod(rng.choice([2, 3, 5, 8, 37, 113], 6).tolist()) for _ in range(200))]:
        radices = factors.pass_radices(length)
        assert math.prod(math.prod(factors.round_radices(each)) for each in radices) == length
        assert max(radices) <= 1024 and max(len(factors.round_radices(each)) for each in radices) <= 7


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128, np.float32])
@pytest.mark.parametrize("vector_bytes", [64, 32])
def test_each_division_among_a_processors_tiles(monkeypatch, vector_bytes, dtype):
    """One pass, two in a launch with whole and with narrow tiles, two launches, and three."""
    cpu = devices.choose("cpu")
    monkeypatch.setattr(cpu, "target", cpu.target._replace(vector_bytes=vector_bytes))
    for n, shape in enumerate([(70, 5), (19, 121), (3, 4096), (2, 33 * 37), (2, 127 * 11), (2, 45**3), (1, 103**3)]):
        x = random(*shape) if dtype == np.float32 else signals(*shape, dtype=dtype)
        widened = x.astype(np.result_type(dtype, np.complex64))
        assert_transform(fft(x, n % 2 == 1, device="cpu"), widened, n % 2 == 1)


def test_a_recording_reads_its_signals_again(device):
    x = wf.to_device(signals(2, 131), device)
    with wf.record() as recording:
        spectra = fft(x, device=device)
    x.copy_from(later := signals(2, 131).conj())
    recording.replay()
    assert_transform(spectra.numpy(), later)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", TYPES)
def test_an_impulse_gives_the_roots_of_unity(dtype):
    x = np.zeros(2**16, dtype)
    x[257] = 1
    assert np.abs(fft(x, device="cpu") - np.fft.fft(x.astype(np.clongdouble))).max() <= 6 * np.finfo(dtype).eps


@pytest.mark.parametrize("shape", [(0, 8), (3, 0), (0,)])
def test_no_points(call, shape):
    x = signals(*shape)
    assert call(fft, x, like=x).shape == shape


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("length", [64, 8192, 1260, 131])
def test_in_place(device, length):
    x = signals(2, length)
    out = x.copy()
    assert_transform(fft(out, out=out, device=device), x)


def test_a_row_of_a_batch_has_the_same_bits_alone(device):
    x = signals(5, 128)
    np.testing.assert_array_equal(fft(x, device=device)[3], fft(x[3], device=device))


@pytest.mark.sweep
def test_strided_and_misaligned_signals(device):
    x = signals(16, 3).T
    assert_transform(fft(x, device=device), x)
    x = random(33, dtype=np.float64)[1:].view(np.complex128)
    assert_transform(fft(x, device=device), x)
    aligned = x.copy()
    assert_transform(fft(aligned, out=x, device=device), aligned)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("bits", "dtype"), [*((bits, np.complex64) for bits in (4, 7, 8, 9, 10, 11, 13)), (12, np.complex128)]
)
def test_accesses_are_coalesced_and_free_of_bank_conflicts(bits, dtype):
    x = signals(max(4096 >> bits, 1), 2**bits, dtype=dtype)
    actual, results = sanitized_as_for_a_gpu(fft, x)
    assert_transform(actual, x)
    assert len(results) == (1 if bits <= 12 else 2)
    assert all(site.transactions == site.fewest_transactions for each in results for site in each.counts.sites)


@pytest.mark.parametrize(
    ("argument", "args"),
    [
        ("x", [np.broadcast_to(np.complex64(0), 2**28 + 1)]),
        ("x", [np.zeros((), np.complex64)]),
        ("x", [np.zeros(8, "datetime64[s]")]),
        ("inverse", [signals(8), "yes"]),
    ],
)
def test_mistakes(argument, args):
    with pytest.raises(wf.ArgumentError, match=f"fft: `{argument}`"):
        fft(*args)


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_it_is_lean(arch):
    for length, dtype in [(8, np.complex64), (4096, np.complex128), (131, np.complex64), (100, np.complex128)]:
        assert_lean(set(gpu_kernels(fft, signals(length, dtype=dtype))), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x = signals(3, 8192)
    assert_transform(fft(torch.from_numpy(x), device="cpu").numpy(), x)


def test_the_device_is_checked_even_with_nothing_to_launch():
    with pytest.raises(wf.ArgumentError, match="unknown device"):
        ops.fft(np.zeros((0, 4), np.complex64), device="bogus")

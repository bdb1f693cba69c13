import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import assert_lean, gpu_kernels, random
from tests.ops.strided_calls import run_strided, some_shape
from tests.ops.support import sanitized_as_for_a_gpu
from warpforth import ops
from warpforth.ops.fourier.fft import fft

TYPES = [np.complex64, np.complex128]


def signals(*shape, dtype=np.complex64):
    return (random(*shape, dtype=np.float64) + 1j * random(*shape, dtype=np.float64, seed=1)).astype(dtype)


def assert_transform(actual, x, inverse=False):
    """Where NumPy has a wider type than f64, its own error does not count."""
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.astype(np.clongdouble))
    assert (actual.shape, actual.dtype) == (x.shape, x.dtype)
    unit = np.finfo(x.dtype).eps * np.sqrt(np.mean(np.abs(expected) ** 2))
    assert np.abs(actual - expected).max() <= unit * x.shape[-1].bit_length()


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("bits", "dtype"), [*((bits, np.complex64) for bits in (0, 1, 2, 5, 10, 11, 13)), (7, np.complex128)]
)
def test_lengths(call, bits, dtype):
    x = signals(3, 2**bits, dtype=dtype)
    assert_transform(call(fft, x, like=x), x)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6))
def test_any_strides(device, seed):
    rng, inverse = np.random.default_rng(seed), seed % 2 == 1
    x = signals(*some_shape(rng, 3 - seed % 3, last=[(64, 8192, 1, 8)[seed % 4]]), dtype=TYPES[seed // 4])
    assert_transform(run_strided(device, rng, fft, x, inverse, like=x), x, inverse)


@pytest.mark.sampled(one_in=11)
@pytest.mark.parametrize(("bits", "dtype"), [*((bits, TYPES[bits % 3 // 2]) for bits in range(21)), (20, np.complex64)])
def test_every_length(bits, dtype):
    x = signals(2**bits, dtype=dtype)
    assert_transform(fft(x, device="cpu"), x)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((1031, 2), np.complex64), ((7, 11, 32), np.complex64), ((8192,), np.complex128)]
)
def test_inverses_of_any_batch(call, shape, dtype):
    x = signals(*shape, dtype=dtype)
    assert_transform(call(fft, x, inverse=True, like=x), x, inverse=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_an_impulse_gives_the_roots_of_unity(dtype):
    x = np.zeros(2**16, dtype)
    x[257] = 1
    assert np.abs(fft(x, device="cpu") - np.fft.fft(x.astype(np.clongdouble))).max() <= 6 * np.finfo(dtype).eps


def test_an_empty_batch(call):
    x = signals(0, 8)
    assert call(fft, x, like=x).shape == (0, 8)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("length", [64, 8192])
def test_in_place(device, length):
    x = signals(2, length)
    out = x.copy()
    assert_transform(fft(out, out=out, device=device), x)


def test_a_row_of_a_batch_has_the_same_bits_alone(device):
    x = signals(5, 128)
    np.testing.assert_array_equal(fft(x, device=device)[3], fft(x[3], device=device))


@pytest.mark.sampled(one_in=2)
def test_strided_and_misaligned_signals(device):
    x = signals(16, 3).T
    assert_transform(fft(x, device=device), x)
    x = random(33, dtype=np.float64)[1:].view(np.complex128)
    assert_transform(fft(x, device=device), x)
    aligned = x.copy()
    assert_transform(fft(aligned, out=x, device=device), aligned)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("bits", "dtype"), [*((bits, np.complex64) for bits in (1, 2, 3, 4, 7, 8, 9, 10, 11, 13)), (12, np.complex128)]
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
        ("x", [signals(12)]),
        ("x", [signals(3, 0)]),
        ("x", [np.zeros(2**21, np.complex64)]),
        ("x", [np.zeros((), np.complex64)]),
        ("x", [random(8)]),
        ("inverse", [signals(8), "yes"]),
    ],
)
def test_mistakes(argument, args):
    with pytest.raises(wf.ArgumentError, match=f"fft: `{argument}`"):
        fft(*args)


@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_it_is_lean(arch):
    assert_lean([gpu_kernels(fft, signals(n, dtype=dtype))[0] for n, dtype in zip((8, 4096), TYPES, strict=True)], arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    x = signals(3, 8192)
    assert_transform(fft(torch.from_numpy(x), device="cpu").numpy(), x)


def test_the_device_is_checked_even_with_nothing_to_launch():
    with pytest.raises(wf.ArgumentError, match="unknown device"):
        ops.fft(np.zeros((0, 4), np.complex64), device="bogus")

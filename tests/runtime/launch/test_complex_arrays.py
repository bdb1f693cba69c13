"""Complex arrays, for params whose last dimension is 2."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests.runtime.producers import Foreign
from tests.support import directives
from warpforth import ops


def rotation(declared, indices="GLOBAL-ID", count="N", *more):
    """Multiplies Z by i."""
    header = directives("kernel rotate", "type T f32", "precision T", f"param Z {declared}", "param N i32", *more)
    header += directives(f"grid {count} 32 CEIL/", "block 32")
    swap = f"{indices} 1 Z[]@ FNEGATE {indices} 0 Z[]@ {indices} 1 Z[]! {indices} 0 Z[]!"
    return wf.compile(f"{header}GLOBAL-ID {count} < IF {swap} THEN")


ROWS = "GLOBAL-ID N / GLOBAL-ID N MOD", "M N *", "param M i32"
ROTATE, STRIDED, BY_ROWS = rotation("T[N,2]"), rotation("T[N,2] strided"), rotation("T[*M,N,2] strided", *ROWS)


def numbers(*shape, dtype=np.complex64):
    return np.random.default_rng(0).normal(size=(*shape, 2)).view(np.complex128)[..., 0].astype(dtype)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (70,), (3, 2), (2, 3, 4)])
def test_any_shape_serves_for_a_list_of_pairs_and_decides_the_type(device, dtype, shape):
    z = numbers(*shape, dtype=dtype)
    expected, resident = -z, wf.to_device(z, device)
    for each in (z, resident, z, resident):
        ROTATE(each, device=device)
    assert np.array_equal(z, expected) and np.array_equal(resident.numpy(), expected)


@pytest.mark.parametrize("wrap", [Foreign, memoryview])
def test_other_protocols(wrap):
    z = numbers(5)
    expected = z * 1j
    ROTATE(wrap(z))
    assert np.array_equal(z, expected)


def test_the_cuda_array_interface(cuda):
    z = wf.to_device(numbers(6), cuda)
    STRIDED(SimpleNamespace(__cuda_array_interface__=z[::-1].__cuda_array_interface__))
    assert np.array_equal(z.numpy(), numbers(6) * 1j)


@pytest.mark.parametrize(
    ("kernel", "index"),
    [(STRIDED, np.s_[1, ::-2, 1]), (STRIDED, np.s_[..., 0]), (BY_ROWS, np.s_[..., ::2]), (BY_ROWS, np.s_[0, 0])],
)
def test_strided_views(device, kernel, index):
    z, expected = numbers(2, 300, 5), numbers(2, 300, 5)
    expected[index] *= 1j
    resident = wf.to_device(z, device)
    kernel(z[index], device=device)
    kernel(resident[index])
    assert np.array_equal(z, expected) and np.array_equal(resident.numpy(), expected)


@pytest.mark.parametrize(
    ("kernel", "shape", "scalars"),
    [
        (lambda: rotation("f32[*N,2]"), (3, 4), {}),
        (lambda: rotation("f32[N,PARTS]", "GLOBAL-ID", "N", "const PARTS 2"), (3, 4), {}),
        (lambda: rotation("f32[N,K]", "GLOBAL-ID", "N", "param K i32"), (5,), {"K": 2}),
        (lambda: rotation("f32[M,N,2]", *ROWS), (3, 4), {}),
        (lambda: rotation("f32[M,N,2]", *ROWS), (12,), {"M": 3, "N": 4}),
    ],
)
def test_other_declarations(kernel, shape, scalars):
    z = numbers(*shape)
    kernel()(z, **scalars)
    assert np.array_equal(z, numbers(*shape) * 1j)


@pytest.mark.parametrize(
    ("declared", "array", "message"),
    [
        ("f32[N]", numbers(4), "serves only for f32 with a last dimension of 2: declare it as `f32[N,2]`"),
        ("T[N,M]", numbers(4, 2), "declare it as `T[N,M,2]`"),
        ("f32[]", numbers(4), "declare it as `f32[N,2]`"),
        ("i32[N,2]", numbers(4), "declare it as `f32[N,2]`"),
        ("f32[N,2]", numbers(4, dtype=complex), "holds complex128, which serves only for f64"),
        ("f32[2]", numbers(4), "has 4 complex numbers, and not one"),
        ("f32[N,2]", numbers(4, 4).T, "not contiguous"),
        ("f32[N,2] strided", numbers(4, 4).T, "cannot be merged"),
        (
            "f32[N,3,2]",
            numbers(4, 4),
            "`Z` holds complex64 in the shape (4, 4), and each number counts as two",
        ),
    ],
)
def test_any_other_param_says_what_to_declare(declared, array, message):
    scalars = [f"param {name} i32" for name in "NM" if name in declared]
    kernel = wf.compile(directives("kernel k", "type T f32", f"param Z {declared}", *scalars) + "Z DROP")
    with pytest.raises(wf.ArgumentError, match=re.escape(message)):
        kernel(array)


@pytest.mark.sampled(one_in=2)
def test_a_transform_goes_straight_into_a_kernel_and_both_are_replayed(device):
    z = wf.to_device(numbers(3, 16), device)
    with wf.record() as recording:
        BY_ROWS(spectrum := ops.fft(z))
    z.copy_from(2 * numbers(3, 16))
    recording.replay()
    assert np.allclose(spectrum.numpy(), 2j * np.fft.fft(numbers(3, 16)), atol=1e-4)


def test_the_sanitizer_sees_the_pairs():
    assert not ROTATE(numbers(40), sanitize=True).findings
    assert {each.code for each in ROTATE(wf.empty(40, "complex64"), sanitize=True).findings} == {"uninitialized-read"}


def test_a_warm_launch_costs_what_a_real_arrays_does(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    z = numbers(4)
    pairs = z.view(np.float32).reshape(4, 2)
    ROTATE(z), ROTATE(pairs)
    assert python_calls(ROTATE, z) == python_calls(ROTATE, pairs)


def test_tuning_compares_the_parts(tmp_path):
    source = directives("kernel k", "const SIGN 1", "param Z f32[N,2]", "param N i32", "grid N")
    (path := tmp_path / "k.forth").write_text(source + "BID-X 1 Z[]@ SIGN S>F F* BID-X 1 Z[]!")
    tuned = wf.autotune(path, {"SIGN": [1, -1]}, reference=lambda z, n=None: np.conjugate(z, out=z))
    with pytest.warns(wf.TuningWarning, match="SIGN=1 gives different results: element 1 of `Z`"):
        tuned(z := numbers(5))
    assert np.array_equal(z, numbers(5).conj())

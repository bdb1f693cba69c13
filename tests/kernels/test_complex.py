"""The standard library `complex`, against NumPy in a wider type."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

from tests.support import directives

PRECISIONS = {"f32": np.complex64, "f64": np.complex128}


def parts(z):
    return z.view(z.real.dtype).reshape(*z.shape, 2)


def number(real, imaginary, dtype=np.clongdouble):
    """Unlike `real + 1j * imaginary`, it keeps infinities and the signs of zeros."""
    z = np.empty(np.broadcast(real, imaginary).shape, dtype)
    z.real, z.imag = real, imaginary
    return z


def evaluate(launch, precision, phrases, z, w):
    """What each phrase makes of each pair of numbers, which it finds as `z` and `w`."""
    header = directives("kernel k", f"precision {precision}", "include complex", "param N i32", "grid N 32 CEIL/")
    header += directives("block 32", f"param IN {precision}[2,N,2]", f"param OUT {precision}[{len(phrases)},N,2]")
    code = ": z 0 GLOBAL-ID 0 IN[] Z@ ;  : w 1 GLOBAL-ID 0 IN[] Z@ ;  GLOBAL-ID N >= IF EXIT THEN\n"
    code += "\n".join(f"{phrase} {row} GLOBAL-ID 0 OUT[] Z!" for row, phrase in enumerate(phrases))
    out = np.zeros((len(phrases), len(z)), z.dtype)
    args = {"N": len(z), "IN": np.stack([z, w]), "OUT": out}
    launch(header + code, args, excused={"local memory"})  # which `FSINCOS` needs
    return out


ORDINARY = {
    "z w Z+": lambda z, w: z + w,
    "z w Z-": lambda z, w: z - w,
    "z w Z*": lambda z, w: z * w,
    "z w Z/": lambda z, w: z / w,
    "z 1/Z": lambda z, w: 1 / z,
    "z w REAL ZSCALE": lambda z, w: z * w.real,
    "z w IMAG Z*F": lambda z, w: z * w.imag,
    "z w REAL Z/F": lambda z, w: z / w.real,
    "z ZNEGATE ZCONJ": lambda z, w: -z.conj(),
    "z I* CONJG": lambda z, w: (1j * z).conj(),
    "z -I*": lambda z, w: -1j * z,
    "z Z^2": lambda z, w: z * z,
    "z 5 Z^N": lambda z, w: z**5,
    "z -2 Z^N": lambda z, w: z**-2,
    "z 0 Z^N": lambda z, w: z**0,
    "z |Z|^2 0.0": lambda z, w: abs(z) ** 2,
    "z >POLAR": lambda z, w: number(abs(z), np.angle(z)),
    "z POLAR>": lambda z, w: z.real * np.exp(1j * z.imag),
    "z ZSQRT": lambda z, w: np.sqrt(z),
    "z ZEXP": lambda z, w: np.exp(z),
    "z ZLN": lambda z, w: np.log(z),
    "z w 0.25 ZSCALE Z**": lambda z, w: z ** (w / 4),
    "z ZSIN": lambda z, w: np.sin(z),
    "z ZCOS": lambda z, w: np.cos(z),
    "z ZSINH": lambda z, w: np.sinh(z),
    "z ZCOSH": lambda z, w: np.cosh(z),
    "z w ZSWAP ZOVER ZDUP ZROT ZNIP ZTUCK ZDROP Z* ZNIP": lambda z, w: z * w,
    "z z Z= S>F  z z REAL w IMAG Z= S>F": lambda z, w: -1 + 0 * z,
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_ordinary_numbers(launch, precision):
    z, w = number(*np.random.default_rng(0).normal(0, 2, (2, 2, 200)), PRECISIONS[precision])
    z[:20] = 1 + z[:20] * 1e-5  # where a logarithm is small
    for (phrase, oracle), found in zip(ORDINARY.items(), evaluate(launch, precision, ORDINARY, z, w), strict=True):
        expected = oracle(z.astype(np.clongdouble), w.astype(np.clongdouble))
        assert (abs(found - expected) <= 5 * np.finfo(z.dtype).eps * abs(expected)).all(), phrase


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="the oracle needs a wider range than f64's")
@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_nothing_overflows_or_underflows_before_the_result(launch, precision):
    limits, rng = np.finfo(PRECISIONS[precision]), np.random.default_rng(1)
    least, most = limits.minexp - limits.nmant, limits.maxexp - 1
    exponents = rng.choice([least, least + 9, limits.minexp, least // 2, 0, most // 2, most - 1, most], (2, 2, 4000))
    values = np.ldexp(rng.uniform(1, 1.99, exponents.shape) * rng.choice([-1, 1], exponents.shape), exponents)
    z, w = number(*values, PRECISIONS[precision])
    z[0] = np.log(limits.max) + 0.25 + 0.8j
    quotient, root, polar, logarithm, power = evaluate(
        launch, precision, ["z w Z/", "z ZSQRT", "z >POLAR", "z ZLN", "z ZEXP"], z, w
    )
    z, w = z.astype(np.clongdouble), w.astype(np.clongdouble)
    pairs = [(quotient, z / w), (root.real, np.sqrt(z).real), (root.imag, np.sqrt(z).imag), (polar.real, abs(z))]
    for found, expected in [*pairs, (logarithm, np.log(z)), (power[:1], np.exp(z[:1]))]:
        fits = np.maximum(abs(expected.real), abs(expected.imag)) < limits.max
        assert fits.mean() > 0.5
        assert (abs(found - expected) <= 5 * limits.eps * abs(expected) + 2 * limits.smallest_subnormal)[fits].all()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_branch_cuts_zeros_and_infinities(launch, precision):
    edges = [0.0, -0.0, 4.0, -4.0, math.inf, -math.inf]
    z = number(*np.array([*itertools.product(edges, edges)]).T, PRECISIONS[precision])
    everywhere, is_finite = np.full(len(z), True), np.isfinite(z)
    with np.errstate(all="ignore"):
        cases = {
            "z ZSQRT": (np.sqrt(z), everywhere),
            "z ZLN": (np.log(z), everywhere),
            "z ZABS z ZARG": (number(abs(z), np.angle(z)), everywhere),
            "z ZEXP": (np.exp(z), np.isfinite(z.imag)),
            "z ZSINH": (np.sinh(z), np.isfinite(z.imag)),
            "z ZCOSH": (np.cosh(z), np.isfinite(z.imag)),
            "z 0.0 0.0 Z/": (z / 0, is_finite),
            "z 0.0 0.0 Z**": (z**0, everywhere),
            "z 2.5 0.0 Z**": (z**2.5, z == 0),
        }
    for (phrase, (expected, where)), found in zip(cases.items(), evaluate(launch, precision, cases, z, z), strict=True):
        found, expected = parts(found[where]), parts(expected[where])
        np.testing.assert_allclose(found, expected, 1e-6, err_msg=phrase)
        assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all(), phrase


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("step", [1, -2])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_loads_and_stores_take_any_float_type_and_any_strides(launch, dtype, step):
    whole = np.arange(7 * 5).reshape(7, 5).astype(dtype)  # so that every other row is misaligned for a pair
    expected, view = whole.copy(), (slice(None), slice(3, None, step) if step > 0 else slice(3, 0, step))
    real, imaginary = whole[view].T
    expected[view] = np.stack([real - imaginary, imaginary + real], axis=1)
    header = directives("kernel k", "include complex", "type T f32", "param X T[7,2] strided", "block 7")
    launch(header + "TID-X 0 X[] { addr }  addr Z@ I* addr Z+!", {"X": whole[view]})
    np.testing.assert_array_equal(whole, expected)


def test_a_records_field_need_not_be_aligned_for_a_pair(launch):
    waves = np.zeros(5, np.dtype([("id", "i4"), ("z", "f4", 2)], align=True))
    waves["id"], waves["z"] = 7, np.arange(10).reshape(5, 2)
    header = directives("kernel k", "include complex", "record WAVE id i32 z f32[2]", "param X WAVE[5]", "block 5")
    launch(header + "TID-X X[] WAVE.z  DUP Z@ Z^2 ROT Z!", {"X": waves})
    np.testing.assert_array_equal(waves["z"], parts((np.arange(0, 10, 2) + 1j * np.arange(1, 10, 2)) ** 2))
    assert (waves["id"] == 7).all()

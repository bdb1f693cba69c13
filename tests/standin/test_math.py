"""CUDA's mathematical library and intrinsics, compiled by NVRTC."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, run
from tests.standin.samples import assert_same, floats, integers

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

C_TYPES = {"float32": "float", "float64": "double", "int32": "int", "int64": "long long"}


def evaluate(expressions, a: np.ndarray, b: np.ndarray, *options: str) -> dict[str, np.ndarray]:
    """Evaluates each expression in `a` and `b` on every pair of elements."""
    t = C_TYPES[a.dtype.name]
    stores = "".join(f"out[{row} * gridDim.x] = {text};" for row, text in enumerate(expressions))
    source = f"""extern "C" __global__ void k({t}* out, {t}* as, {t}* bs) {{
        {t} a = as[blockIdx.x], b = bs[blockIdx.x];
        out += blockIdx.x;
        {stores}
    }}"""
    out = np.zeros((len(expressions), len(a)), a.dtype)
    run(compile_cuda(source, *options), out, a, b, grid=(len(a),))
    return dict(zip(expressions, out, strict=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_libdevice(dtype):
    unary = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh cbrt"
    cases = {f"{name}(a)": lambda a, b, name=name: getattr(np, name)(a) for name in unary.split()}
    cases |= {f"{name}(a, b)": getattr(np, name) for name in ("pow", "atan2", "hypot", "fmod")}
    cases["rsqrt(a)"] = lambda a, b: 1 / np.sqrt(a)
    cases["erf(a)"] = lambda a, b: np.array([math.erf(x) for x in a])
    random = np.random.default_rng(0)
    a = np.concatenate([floats(dtype), random.normal(size=300) * 10 ** random.uniform(-4, 3, 300)])
    a, b = a.astype(dtype), random.permutation(a).astype(dtype)
    info = np.finfo(dtype)
    for text, actual in evaluate(cases, a, b).items():
        with np.errstate(all="ignore"):
            expected = cases[text](a.astype(np.longdouble), b.astype(np.longdouble)).astype(dtype)
        if text.startswith("hypot"):  # one unit above the largest number is infinity
            actual, expected = np.minimum(actual, info.max), np.minimum(expected, info.max)
        # CUDA promises 4 units in the last place or better for all of these.
        tolerance = {"rtol": 4 * info.eps, "atol": 4 * info.smallest_subnormal}
        np.testing.assert_allclose(actual, expected, **tolerance, err_msg=text)


def test_fast_math():
    cases = {
        "exp(a)": lambda a, b: np.exp(a),
        "log(a)": lambda a, b: np.log(a),
        "sin(a)": lambda a, b: np.sin(a),
        "cos(a)": lambda a, b: np.cos(a),
        "tanh(a)": lambda a, b: np.tanh(a),
        "sqrt(a)": lambda a, b: np.sqrt(a),
        "rsqrt(a)": lambda a, b: a**-0.5,
        "a / b": np.divide,
        "pow(a, b)": np.pow,
        "__saturatef(a - b)": lambda a, b: np.clip(a - b, 0, 1),
    }
    a, b = np.random.default_rng(0).uniform(0.1, 3, (2, 200)).astype(np.float32)
    for text, actual in evaluate(cases, a, b, "--use_fast_math").items():
        np.testing.assert_allclose(actual, cases[text](a, b), rtol=2e-6, atol=1e-6, err_msg=text)


def test_subnormals_are_flushed_on_request():
    a, b = np.float32([1e-20, -1e-20, 1e-40, 3]), np.float32([1e-20, 1e-20, 1e30, 2])
    assert_same(evaluate(["a * b"], a, b)["a * b"], a * b)
    assert_same(evaluate(["a * b"], a, b, "--ftz=true")["a * b"], np.float32([0, -0.0, 0, 6]))


@pytest.mark.parametrize(("dtype", "prefix"), [(np.float32, "__f"), (np.float64, "__d")])
def test_directed_rounding(dtype, prefix):
    a, b = np.random.default_rng(0).normal(size=(2, 100)).astype(dtype)
    x, y = (np.array([Fraction(value) for value in values.tolist()]) for values in (a, b))
    cases = {}
    for name, exact, nearest in [("add", x + y, a + b), ("mul", x * y, a * b), ("div", x / y, a / b)]:
        down = np.where(nearest.astype(object) > exact, np.nextafter(nearest, -np.inf), nearest)
        up = np.where(nearest.astype(object) < exact, np.nextafter(nearest, np.inf), nearest)
        modes = {"rn": nearest, "rd": down, "ru": up, "rz": np.where(nearest < 0, up, down)}
        cases |= {f"{prefix}{name}_{mode}(a, b)": expected for mode, expected in modes.items()}
    for text, actual in evaluate(cases, a, b).items():
        assert_same(actual, cases[text], text)


def test_integer_intrinsics():
    def halves(x):
        return x % 2**64 >> 32, x % 2**32

    def permute(a, b):
        pool = (a % 2**64).to_bytes(8, "little")
        return int.from_bytes([pool[b >> shift & 7] for shift in (0, 4, 8, 12)], "little")

    cases = {
        "__mul64hi(a, b)": lambda a, b: a * b >> 64,
        "__umul64hi(a, b)": lambda a, b: (a % 2**64) * (b % 2**64) >> 64,
        "__umulhi(a, b)": lambda a, b: halves(a)[1] * halves(b)[1] >> 32,
        "((__int128(a) << 64) + __int128(a) * b - b) >> 40": lambda a, b: (a << 64) + a * b - b >> 40,
        "__clzll(a)": lambda a, b: 64 - (a % 2**64).bit_length(),
        "__ffsll(a)": lambda a, b: (a & -a).bit_length(),
        "__byte_perm(a, a >> 32, b)": permute,
        "__funnelshift_rc(a, a >> 32, b)": lambda a, b: halves(a >> min(halves(b)[1], 32))[1],
    }
    a, b = (grid.flatten() for grid in np.meshgrid(integers(np.int64), integers(np.int64)))
    for text, actual in evaluate(cases, a, b, "--device-int128").items():
        expected = [result % 2**64 for result in map(cases[text], a.tolist(), b.tolist())]
        assert actual.view(np.uint64).tolist() == expected, text

"""The f16 and bf16 instructions, and bit fields, that only an intrinsic or inline PTX asks for."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

from tests.standin.harness import ptx_kernel, run
from tests.standin.samples import assert_same, floats

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def evaluate(code: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Runs `code`, which computes %r3 from %r1 and %r2, on each 32 bits of `a` and `b`."""
    body = f"""mov.u32 %r0, %ctaid.x; mad.wide.u32 %rd0, %r0, 4, %rd0;
        ld.b32 %r1, [%rd0]; ld.b32 %r2, [%rd0+{a.nbytes}]; {code}; st.b32 [%rd0], %r3;"""
    data = np.stack([a, b])
    run(ptx_kernel(body), data, grid=(a.nbytes // 4,))
    return data[0]


@pytest.mark.parametrize(("t", "dtype"), [("f16x2", np.float16), ("bf16x2", bfloat16)])
def test_modifiers_approximations_and_comparisons(t, dtype):
    def flushed(x):
        return np.where(abs(x) < float(finfo(dtype).smallest_normal), np.copysign(0, x), x)

    a, b = (grid.flatten() for grid in np.meshgrid(floats(dtype)[1:], floats(dtype)))
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        cases = {
            f"fma.rn.relu.{t} %r3, %r1, %r2, %r1": np.where(x * y + x <= 0, 0, x * y + x),
            f"tanh.approx.{t} %r3, %r1": np.tanh(x),
            f"""setp.lt.{t} %p0|%p1, %r1, %r2; selp.b32 %r4, %r1, %r2, %p0; selp.b32 %r5, %r1, %r2, %p1;
                prmt.b32 %r3, %r4, %r5, 0x7610""": np.where(x < y, x, y),
        }
        if dtype is bfloat16:
            cases["ex2.approx.ftz.bf16x2 %r3, %r1"] = flushed(np.exp2(x))
        else:
            cases["ex2.approx.f16x2 %r3, %r1"] = np.exp2(x)
            cases["add.sat.f16x2 %r3, %r1, %r2"] = np.where(x + y > 0, np.minimum(x + y, 1), 0)
            cases["add.ftz.f16x2 %r3, %r1, %r2"] = flushed(flushed(x) + flushed(y))
        for code, expected in cases.items():
            actual = evaluate(code, a, b)
            if code.startswith("fma") and dtype is bfloat16:  # the oracle rounds twice
                np.testing.assert_allclose(actual.astype(float), expected.astype(dtype).astype(float), rtol=2**-7)
            else:
                assert_same(actual, expected.astype(dtype), code)


def test_extension_and_masks():
    def extend(a, count, signed):
        field = a % 2**count
        return field - 2**count if signed and 2 * field >= 2**count else field

    cases = {
        "szext.clamp.s32": lambda a, b: extend(a, min(b, 32), True),
        "szext.wrap.u32": lambda a, b: extend(a, b % 32, False),
        "bmsk.clamp.b32": lambda a, b: 2 ** min(b, 32) - 1 << min(a, 32),
        "bmsk.wrap.b32": lambda a, b: 2 ** (b % 32) - 1 << a % 32,
    }
    values = np.uint32([0, 1, 4, 12, 31, 32, 33, 0x89ABCDEF])
    a, b = (grid.flatten() for grid in np.meshgrid(values, values))
    for name, function in cases.items():
        expected = [result % 2**32 for result in map(function, a.tolist(), b.tolist())]
        assert evaluate(f"{name} %r3, %r1, %r2", a, b).tolist() == expected, name

"""Every operation is tried on every device, under the sanitizer, and through ptxas."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import flaws
from warpforth import ops
from warpforth.backends.nvptx import toolkit

_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
BF16 = ml_dtypes.bfloat16


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def exact(array):
    return np.asarray(array).astype(np.float64)


def poisoned(shape, dtype):
    return np.full(shape, np.nan if np.dtype(dtype).kind not in "iu" else -77).astype(dtype)


def assert_close(actual, expected, slack=1):
    """To the element type's precision, of each value or of the largest."""
    tolerance = slack * _TOLERANCES[actual.dtype.name]
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(exact(actual), expected, rtol=tolerance, atol=tolerance * scale / 4)


@pytest.fixture
def call(device):
    """`call(ops.softmax, x, like=array)` runs into a poisoned `out` of that shape and type. The CPU also sanitizes."""

    def call(operation, *args, like, **options):
        out = poisoned(like.shape, like.dtype)
        if device == "cpu":
            with ops.sanitized() as results:
                operation(*args, **options)
            assert [str(finding) for result in results for finding in result.findings] == []
        assert operation(*args, **options, out=out, device=device) is out
        return out

    return call


@pytest.fixture
def gpu_kernels(monkeypatch):
    """`gpu_kernels(ops.softmax, x)` gives the kernels that the stand-in would be sent, and runs none of them."""

    def gpu_kernels(operation, *args, **options):
        kernels = []
        with monkeypatch.context() as patch:
            patch.setattr(wf.Kernel, "launch", lambda kernel, *args, **options: kernels.append(kernel))
            operation(*args, **options, device="cuda")
        assert kernels
        return kernels

    return gpu_kernels


def assert_lean(kernels, arch, excused=frozenset()):
    """No spills and no local memory. Gives the SASS."""
    for kernel in kernels:
        assert flaws(kernel.ptx(arch), arch) <= excused, kernel
    return "".join(toolkit.disassemble(toolkit.assemble(kernel.ptx(arch), arch).cubin) for kernel in kernels)

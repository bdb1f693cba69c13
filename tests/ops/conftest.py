"""Every operation is tried on every device, under the sanitizer, and through ptxas."""

import weakref

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import assembled, flaws
from warpforth import ops
from warpforth.backends.nvptx import toolkit
from warpforth.ops.operation import Operation

_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
BF16 = ml_dtypes.bfloat16

_ARGUMENTS = weakref.WeakKeyDictionary()  # of each kernel's last launch under `gpu_kernels`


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


@pytest.fixture(autouse=True)
def _no_variant_draws_a_warning(monkeypatch):
    launch = Operation.launch

    def checked(operation, kernel, *args):
        assert [str(each) for each in kernel.diagnostics if each.severity != "hint"] == []
        launch(operation, kernel, *args)

    monkeypatch.setattr(Operation, "launch", checked)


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

        def note(kernel, args, *_, **__):
            kernels.append(kernel)
            _ARGUMENTS[kernel] = args

        with monkeypatch.context() as patch:
            patch.setattr(wf.Kernel, "launch", note)
            operation(*args, **options, device="cuda")
        assert kernels
        return kernels

    return gpu_kernels


def assert_lean(kernels, arch):
    """No spills and no local memory in the code that `gpu_kernels` would have launched."""
    for kernel in kernels:
        assert flaws(_launched_ptx(kernel, arch), arch) == set(), kernel


def lean_sass(kernels, arch):
    """The SASS of kernels that pass `assert_lean`."""
    assert_lean(kernels, arch)
    return "".join(toolkit.disassemble(assembled(_launched_ptx(kernel, arch), arch).cubin) for kernel in kernels)


def _launched_ptx(kernel, arch):
    return kernel.ptx(arch, _ARGUMENTS[kernel])

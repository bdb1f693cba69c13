"""Every operation is tried on every device, under the sanitizer, and through ptxas."""

import weakref

import ml_dtypes
import numpy as np
import pytest

from tests.ops.support import H100, plan_of
from tests.support import assembled, flaws
from warpforth import ops
from warpforth.backends.nvptx import toolkit
from warpforth.ops import executor, kernels, numpy_shortcuts
from warpforth.ops.plan import ArrayRef, ScalarRef
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.views import layouts

_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
BF16 = ml_dtypes.bfloat16

_LAUNCHES = weakref.WeakKeyDictionary()  # each kernel's last that `gpu_kernels` found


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
    for_launch = kernels.for_launch

    def checked(launch):
        kernel = for_launch(launch)
        assert [str(each) for each in kernel.diagnostics if each.severity != "hint"] == []
        return kernel

    monkeypatch.setattr(kernels, "for_launch", checked)


@pytest.fixture(autouse=True)
def _plans_of_its_own(monkeypatch):
    """Some tests change a constant that planning reads."""
    monkeypatch.setattr(executor, "_plans", BoundedTable(1024))
    monkeypatch.setattr(numpy_shortcuts, "_shortcuts", BoundedTable(1024))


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


def gpu_kernels(operation, *args, target=H100, **options):
    """The kernels that a GPU would be sent for this call. None of them is run."""
    launches = plan_of(target, operation, *args, **options).launches
    assert launches
    found = [kernels.for_launch(launch) for launch in launches]
    _LAUNCHES.update(zip(found, launches, strict=True))
    return found


def _example(argument):
    if isinstance(argument, ArrayRef):
        reach = layouts.reach(argument.shape, argument.byte_strides, argument.itemsize)
        memory = np.empty(len(reach) + 32, np.uint8)
        start = -(memory.ctypes.data - reach.start) % 16 - reach.start + argument.alignment % 16
        return np.ndarray(argument.shape, argument.dtype.numpy_name, memory, start, argument.byte_strides)
    return 1 if isinstance(argument, ScalarRef) else argument


def assert_lean(launched, arch):
    """No spills and no local memory in the code that `gpu_kernels` would have launched."""
    for kernel in launched:
        assert flaws(_launched_ptx(kernel, arch), arch) == set(), kernel


def lean_sass(launched, arch):
    """The SASS of kernels that pass `assert_lean`."""
    assert_lean(launched, arch)
    return "".join(toolkit.disassemble(launched_assembly(kernel, arch).cubin) for kernel in launched)


def launched_assembly(kernel, arch):
    """What ptxas makes of a kernel that `gpu_kernels` gave."""
    return assembled(_launched_ptx(kernel, arch), arch)


def _launched_ptx(kernel, arch):
    """Unlike `kernel.ptx`, the variant for the launch's own block."""
    launch = _LAUNCHES[kernel]
    grid, block = (each and (*each, 1, 1)[:3] for each in (launch.grid, launch.block))
    call = kernel._launcher.check((), {param: _example(each) for param, each in launch.arguments.items()}, grid, block)
    generator = kernel._ptx_generator(arch)._replace(assumptions=call.assumptions({}, call.overlapping()))
    return call.specialization.code(generator).text

"""A process can load only one CUDA driver: `pytest -m gpu` takes the real one, and any other run the stand-in."""

import gc
import importlib
import os
import re
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests import sweeps

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support", "tests.frontend.carets")

CUDA_DEVICES = [pytest.param("standin", marks=pytest.mark.standin), pytest.param("gpu", marks=pytest.mark.gpu)]
# Block tiles become other code on sm_90 than on other cards, so their tests run as both.
TILE_DEVICES = [
    "cpu",
    pytest.param("sm_80", marks=pytest.mark.standin),
    pytest.param("sm_90", marks=pytest.mark.standin),
    pytest.param("gpu-as-sm_80", marks=pytest.mark.gpu),
    pytest.param("gpu", marks=pytest.mark.gpu),
]


def asks_for(config, marker):
    return re.search(rf"(?<!not )\b{marker}\b", config.option.markexpr) is not None


def wants_real_gpu(config):
    return asks_for(config, "gpu")


def pytest_configure(config):
    os.environ.update(WARPFORTH_DEVICE="cpu", WARPFORTH_CACHE="off")
    importlib.import_module("warpforth.ir.verifier").enable()
    if asks_for(config, "torch"):  # or the run would pass by skipping all that it was asked for
        for package in ("torch", "transformers"):
            try:
                importlib.import_module(package)
            except ImportError as error:
                raise pytest.UsageError(f"the tests marked `torch` need {package}: {error}") from None
    if not wants_real_gpu(config) and sys.platform == "linux":
        from tests import standin

        standin.install()


@pytest.hookimpl(tryfirst=True)  # so that `-m` sees the `sweep` markers
def pytest_collection_modifyitems(config, items):
    other = "standin" if wants_real_gpu(config) else "gpu"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]
    sweeps.mark_cases_outside_samples(items)


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests live to the end, so full collections need not search them
    gc.set_threshold(50_000)  # a compilation makes many objects, and little cyclic garbage


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Frees each test's garbage, and hides what is left from the collector.

    What is left is mostly cached kernels. By the end of the suite, a full collection takes seconds to search them.
    """
    result = yield
    gc.collect()
    gc.freeze()
    return result


def pytest_runtest_setup(item):
    from warpforth.runtime.devices.cuda import driver

    if item.get_closest_marker("gpu") and (reason := driver.why_unavailable()):
        pytest.skip(reason)
    if item.get_closest_marker("standin") and sys.platform != "linux":
        pytest.skip("the stand-in driver needs Linux")


@pytest.fixture(params=["cpu", *CUDA_DEVICES])
def device(request):
    """Each device at hand, by the name that `launch` takes."""
    return "cpu" if request.param == "cpu" else "cuda"


@pytest.fixture(params=CUDA_DEVICES)
def cuda():
    return "cuda"


@pytest.fixture(params=TILE_DEVICES)
def tile_device(request, monkeypatch):
    """As `device`, with the GPU once as itself and once as an sm_80."""
    from tests.support import run_gpu_as

    if request.param.endswith("sm_80"):
        run_gpu_as("sm_80", monkeypatch)
    return "cpu" if request.param == "cpu" else "cuda"


@pytest.fixture
def launch(device):
    """Launches a kernel that draws no warning, unless some are named. On CUDA its PTX is vetted first."""
    from tests.support import launch_on

    return lambda *args, **options: launch_on(device, *args, **options)


@pytest.fixture
def run(launch):
    """The top `count` cells that `code` leaves, deepest first. ZERO is 0, but the compiler cannot know that."""
    import numpy as np

    def run(code, count, **options):
        stores = " ".join(f"{n} CELLS OUT + !" for n in reversed(range(count)))
        out = np.full(count, 0x5A5A, np.int64)
        launch(f"\\! kernel run\n\\! param OUT i64[{count}]\n\\! param ZERO i64\n{code}\n{stores}", [out, 0], **options)
        return out.tolist()

    return run


@pytest.fixture
def libraries(monkeypatch):
    """Puts small imitations of PyTorch and CuPy in their places. `current` has each one's stream."""
    from tests.runtime.fake_libraries import install

    return install(monkeypatch)

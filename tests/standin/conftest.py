import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import standin

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def context():
    """Makes the stand-in's primary context current, and checks that the test leaves nothing behind."""
    from tests.standin.harness import call, cu

    standin.install()
    call(cu.cuInit, 0)
    before = standin.live_resources()
    handle = call(cu.cuDevicePrimaryCtxRetain, 0)
    call(cu.cuCtxPushCurrent, handle)
    yield handle
    after = standin.live_resources()
    call(cu.cuCtxPopCurrent)
    call(cu.cuDevicePrimaryCtxRelease, 0)
    # Counts may fall, when the collector frees what an earlier test dropped.
    assert all(after[name] <= before[name] for name in before), after


@pytest.fixture
def paused_collector():
    """Keeps the garbage collector from freeing an earlier test's device memory in the middle of a capture."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def isolated():
    """Runs a module's function in a new process, under the given settings, and returns what it printed."""
    standin.install()

    def run(function, *arguments, **settings) -> str:
        code = f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
        environment = os.environ | {f"STANDIN_{name}": str(value) for name, value in settings.items()}
        result = subprocess.run(
            [sys.executable, "-c", code],
            cwd=Path(__file__).parents[2],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    return run

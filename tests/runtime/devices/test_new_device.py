"""A third kind of device needs only a folder of its own. This one has its own memory, and borrows the CPU's code."""

import sys
import textwrap

import numpy as np
import pytest

import warpforth as wf
from warpforth import ops
from warpforth.runtime import devices

PLATFORM = """
    from warpforth.runtime import devices
    from warpforth.runtime.devices.base import Device, KernelLauncher, StatusLine

    NAMES = ("toy", "toy:N")
    cpu, launched = devices.choose("cpu"), []


    class ToyDevice(Device):
        label, name, dlpack_device = "toy:0", "A toy", (12, 0)
        target = cpu.target._replace(limits=cpu.target.limits._replace(threads=512))
        copy, generator = cpu.copy, cpu.generator

        def allocate(self, shape, dtype, *, beside=(), is_sparse=False):
            return cpu.allocate(shape, dtype).replace(device=self.label)

        def load(self, code, source):
            return ToyExecutable(cpu.load(code, source))

        def batch_key(self, command):
            return None

        def batch(self, commands):
            raise AssertionError


    class ToyExecutable:
        def __init__(self, inner):
            self.inner = inner

        def launcher(self, layout, views):
            return ToyLauncher(self.inner.launcher(layout, views), layout)


    class ToyLauncher(KernelLauncher):
        def __init__(self, inner, layout):
            super().__init__(toy, layout)
            self.inner = inner

        def launch(self, arguments, views, stream, timeout, is_timed):
            launched.append(seconds := self.inner.launch(arguments, views, stream, timeout, True).seconds)
            return self._result(seconds) if is_timed else None


    toy = ToyDevice()
    open_device = lambda number: toy
    automatic_device = view_of = lambda *_: None
    status = lambda: [StatusLine("toy", "one")]
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").touch()
    (tmp_path / "toy/platform.py").write_text(textwrap.dedent(PLATFORM))
    monkeypatch.setattr(devices, "__path__", [*devices.__path__, str(tmp_path)])
    monkeypatch.setattr(devices, "_by_label", {})
    for cached in (caches := (devices.platforms, devices._canonical)):
        cached.cache_clear()
    yield devices.platforms()["toy"]
    for cached in caches:
        cached.cache_clear()
    for name in ("toy", "toy.platform"):
        del sys.modules[f"{devices.__name__}.{name}"]


def test_arrays_kernels_ops_and_recordings_all_work_on_it(toy):
    kernel = wf.load("examples/vector-add.forth")
    a, total = wf.to_device(np.arange(4.0), "toy"), wf.empty(4, "f64", "toy:0")
    x = wf.to_device(np.zeros((1, 4), np.float32), "toy")
    with wf.record() as recording:
        result = kernel(a, a, total)
        probabilities = ops.softmax(x)
    a.copy_from(np.ones(4))
    recording.replay()
    assert (result.device, result.device_name, probabilities.device) == ("toy:0", "A toy", "toy:0")
    assert (total.numpy().tolist(), probabilities.numpy().tolist(), len(toy.launched)) == ([2] * 4, [[0.25] * 4], 4)


def test_its_name_and_limits_reach_the_messages(toy):
    kernel, a = wf.load("examples/vector-add.forth"), wf.to_device(np.arange(4.0), "toy")
    with pytest.raises(wf.ArgumentError, match="1,024 threads: the most is 512"):
        kernel(a, a, a, block=1024)
    with pytest.raises(wf.ArgumentError, match="`A` is on toy:0, but the device 'cpu' was asked for"):
        kernel(a, a, a, device="cpu")
    with pytest.raises(wf.ArgumentError, match="cuda:N, toy and toy:N"):
        kernel(a, a, a, device="gpu")

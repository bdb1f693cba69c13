"""Beside other libraries that choose a GPU, reach it from a second one, or reset it."""

import functools
import warnings

import pytest

import warpforth as wf
from tests.runtime.devices.cuda.test_device import attempts
from warpforth.runtime.devices.cuda import driver, platform
from warpforth.runtime.devices.cuda.device import open_device

pytestmark = pytest.mark.standin

DRIVER = """
from warpforth.runtime.devices.cuda.driver import call
call("cuInit", 0)
def set_device(gpu):
    call("cuCtxSetCurrent", context := call("cuDevicePrimaryCtxRetain", gpu))
    return context
"""


def test_a_gpu_with_no_number_is_the_threads_current_one():
    code = """
import sys, threading, types
def show():
    launches = [kernel(a, 0, device=name) for name in ("cuda", "auto", None)]
    print(*(each.device for each in (*launches, wf.empty(1), wf.to_device(a))))
set_device(2), show()
(thread := threading.Thread(target=show)).start(), thread.join()
set_device(1), show()
print(kernel(a, 0, device="cuda:0").device)
cuda = types.SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 2)
sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
print(kernel(a, 0).device)
"""
    lines = attempts(DRIVER + code, STANDIN_DEVICES="3")
    assert [set(line.split()) for line in lines] == [{f"cuda:{gpu}"} for gpu in (2, 0, 1, 0, 2)]


@pytest.fixture
def fresh_start(monkeypatch):
    monkeypatch.setattr(driver, "_start", functools.cache(driver._start.__wrapped__))
    platform._warn_once.cache_clear()


@pytest.mark.usefixtures("fresh_start")
@pytest.mark.parametrize(
    ("function", "answer", "warning"),
    [
        ("cuDriverGetVersion", (0, 12020), "for CUDA 12.2"),
        ("cuInit", "SYSTEM_DRIVER_MISMATCH", "SYSTEM_DRIVER_MISMATCH"),
        ("cuInit", "NO_DEVICE", None),
        ("cuInit", "STUB_LIBRARY", None),
    ],
)
def test_auto_says_once_why_it_passes_over_a_gpu(monkeypatch, function, answer, warning):
    answer = (getattr(driver.bindings().CUresult, f"CUDA_ERROR_{answer}"),) if isinstance(answer, str) else answer
    monkeypatch.setattr(driver.bindings(), function, lambda *_: answer)
    with warnings.catch_warnings(record=True, action="always") as heard:
        assert [wf.empty(1, device=name).device for name in ("cpu", "auto", "auto")] == ["cpu"] * 3
    assert [warning in str(each.message) for each in heard] == ([True] if warning else [])


@pytest.mark.usefixtures("fresh_start")
def test_auto_says_that_a_gpu_is_too_old(monkeypatch):
    monkeypatch.setattr(open_device(0), "capability", 70)
    monkeypatch.setattr(open_device(0), "is_supported", False)
    with pytest.warns(UserWarning, match=r"is the CPU, because cuda:0 .* is sm_70"):
        assert wf.empty(1, device="auto").device == "cpu"


def test_a_borrower_reaches_a_lent_array_from_a_second_gpu():
    code = """
array, first = wf.to_device(a, "cuda:0"), set_device(0)
address = array.__cuda_array_interface__["data"][0]
set_device(1)
call("cuCtxEnablePeerAccess", first, 0)
from tests.standin import harness
with harness.loaded(harness.ptx_kernel("st.global.u64 [%rd0], 5;")) as function:
    harness.launch(function, address)
    call("cuCtxSynchronize")
print(array.numpy().tolist())
"""
    assert attempts(DRIVER + code, STANDIN_DEVICES="2") == ["[5, 0, 0, 0]"]


@pytest.mark.parametrize(("has_pools", "is_restarted"), [(1, False), (0, True)])
def test_after_a_reset_new_work_runs_and_old_objects_are_refused(has_pools, is_restarted):
    code = f"""
from tests import standin
set_device(1)
kernel(a, 0)
old = wf.to_device(a)
with wf.record() as recording:
    result = kernel(old, 0)
call("cuDevicePrimaryCtxReset", 1)
if {is_restarted}:
    set_device(1)
attempt(recording.replay)
attempt(lambda: kernel(a, 1))
new = wf.to_device(a)
for use in (lambda: kernel(old, 0), old.numpy, lambda: old.copy_from(a), lambda: new.copy_from(old), old.__dlpack__,
            lambda: old.__cuda_array_interface__, lambda: result.seconds, recording.replay):
    attempt(use)
before = standin.live_resources()["allocations"]
del old, recording, use
kernel(new, 2).seconds
print(before - standin.live_resources()["allocations"], new.numpy().tolist(), len(kernel.stats._uncounted))
"""
    replay, ran, *refused, end = attempts(DRIVER + code, STANDIN_DEVICES="2", STANDIN_POOLS=str(has_pools))
    assert [line.startswith("DeviceError") and "cuda:1 has been reset" in line for line in (replay, *refused)] == [
        True
    ] * 9
    assert (ran, end) == ("ran on cuda:1 [7, 7, 0, 0]", f"{has_pools} [7, 7, 7, 0] 1")

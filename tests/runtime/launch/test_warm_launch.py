"""What a warm launch costs, counted in calls."""

import sys

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests import standin

SAXPY = """\\! kernel saxpy
\\! param A f32
\\! param X f32[N]
\\! param Y f32[N]
\\! param N i64
\\! precision f32
\\! block 4
TID-X N < IF  TID-X X[]@ A F* TID-X Y[]@ F+ TID-X Y[]!  THEN"""
WAYS = {
    "by position": lambda kernel, x, y: kernel(2.0, x, y),
    "with the dimension": lambda kernel, x, y: kernel(2.0, x, y, 4),
    "with the device": lambda kernel, x, y: kernel(2.0, x, y, device=x._view.device.partition(":")[0]),
    "by name": lambda kernel, x, y: kernel(a=2.0, x=x, y=y),
    "launch": lambda kernel, x, y: kernel.launch({"A": 2.0, "X": x, "Y": y}),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_makes_at_most_fifteen_python_calls(device, way, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    kernel, (x, y) = wf.compile(SAXPY), (wf.to_device(np.ones(4, np.float32), device) for _ in "xy")
    WAYS[way](kernel, x, y)
    _, *calls = max((python_calls(WAYS[way], kernel, x, y) for _ in range(40)), key=len)
    assert len(calls) <= 15, calls
    assert y.numpy().tolist() == [83] * 4


@pytest.mark.standin
def test_every_call_that_it_makes_to_the_driver():
    kernel, x = wf.compile(SAXPY), wf.to_device(np.ones(4, np.float32), "cuda")
    assert kernel(1.0, x, x).seconds > 0
    with standin.driver_calls() as calls:
        kernel(1.0, x, x)
    checks = {"cuCtxGetId": 1, "cuStreamIsCapturing": 1}  # for a reset, and for a capture
    assert calls == {**checks, "cuCtxPushCurrent": 1, "cuEventRecord": 2, "cuLaunchKernelEx": 1, "cuCtxPopCurrent": 1}


def test_only_what_a_check_reads_makes_a_new_plan(device):
    kernel, y = wf.compile(SAXPY), np.zeros(4, np.float32)
    for step in range(1, 6):
        kernel(float(step), np.ones(4, np.float32), y, device=device)
    assert (len(kernel._launcher._plans), y.tolist()) == (1, [15] * 4)
    with pytest.raises(wf.ArgumentError, match="too large"):
        kernel(1e39, y, y, device=device)
    kernel(1, y[:2], y[2:], device=device)
    assert (len(kernel._launcher._plans), y.tolist()) == (2, [15, 15, 30, 30])

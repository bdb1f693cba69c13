"""A call's packed launches, which the short path for PyTorch's tensors repeats. PyTorch cannot use the stand-in."""

import contextlib

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from warpforth.ops import executor
from warpforth.ops.pointwise.binary import RESIDUAL_ADD
from warpforth.runtime import devices


@pytest.fixture
def doubling():
    """An array of twos on the GPU, and a function that doubles it on a stream."""
    x, calls = wf.to_device(np.ones(4, np.float32), "cuda"), []
    executor.run(RESIDUAL_ADD, {"a": x, "b": x}, {}, x, None, calls.append)
    ((launcher, arguments, _),) = calls[0].launches
    return x, lambda stream=None: launcher.launch_in_order(arguments, stream)


@pytest.mark.standin
@pytest.mark.parametrize("is_current", [False, True])
def test_a_launch_in_order_needs_no_context_but_is_shorter_in_its_own(doubling, is_current):
    x, double = doubling
    with devices.choose("cuda").context.current() if is_current else contextlib.nullcontext():
        double()  # which releases whatever is due
        with standin.driver_calls() as calls:
            double()
    assert x.numpy().tolist() == [8] * 4
    assert not is_current or set(calls) == {"cuCtxGetId", "cuStreamIsCapturing", "cuLaunchKernelEx"}


@pytest.mark.standin
def test_a_launch_in_order_is_captured(doubling):
    x, double = doubling
    with standin.capturing() as graph, devices.choose("cuda").context.current():
        double(int(graph.stream))
    assert x.numpy().tolist() == [2] * 4
    graph.replay()
    assert x.numpy().tolist() == [4] * 4


@pytest.mark.standin
def test_a_call_that_copies_host_arrays_is_not_prepared():
    x, calls = np.ones(4, np.float32), []
    executor.run(RESIDUAL_ADD, {"a": x, "b": x}, {}, None, "cuda", calls.append)
    assert calls == []

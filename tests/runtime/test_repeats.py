"""`replay(times=N)`, and `synchronize`."""

import signal
import threading

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests import standin
from tests.runtime.devices.cuda.test_device import attempts
from tests.runtime.producers import held_briefly, new_stream, on_gpu

COUNT = wf.compile("\\! kernel count\n\\! param X i64[1]\n\\! param STEP i64\nX @ STEP + X !")
TALLY = wf.compile("\\! kernel tally\n\\! param X i64[1]\n\\! scratch S i64[1] zeroed\n1 S +!  S @ X +!")
PROBE = wf.compile("\\! kernel probe\n\\! param X i64[1]\n\\! param Y i64[4]\n1 X @ Y[]!")


def counter(device):
    x = wf.zeros(1, "i64", device)
    with wf.record() as recording:
        COUNT(x, 3)
        COUNT(x, -2)
    x.fill(0)
    return x, recording


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("times", [0, 1, np.int32(2), 130])
def test_it_repeats(device, times, timeout):
    x, recording = counter(device)
    recording.replay(times=times, timeout=timeout)
    assert x.numpy().tolist() == [times]


def test_launches_and_copies_take_turns(device):
    x, y = wf.to_device(np.ones(1, np.int64), device), wf.zeros(1, "i64", device)
    with wf.record() as recording:
        COUNT(x, 1)
        y.copy_from(x)
        x.fill(10)
    recording.replay(times=3)
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([10], [11])


def test_no_python_runs_for_each_repeat_on_the_cpu():
    x, recording = counter("cpu")
    with wf.record() as both:
        recording.replay()
        wf.zeros(3).fill(1)
        x.copy_from(wf.to_device(x))
        TALLY(x)
    both.replay()
    assert python_calls(lambda: both.replay(times=2)) == python_calls(lambda: both.replay(times=1000))
    assert x.numpy().tolist() == [2008]


@pytest.mark.standin
def test_a_gpu_gets_graph_launches_and_no_wait():
    _, recording = counter("cuda")
    with standin.held(1), standin.driver_calls() as calls:
        recording.replay(times=100)
    assert calls["cuGraphLaunch"] == 100 and not any("Synchronize" in name for name in calls)


@pytest.mark.parametrize("times", [-1, 1.0, True, None, "2", 2**63, pytest.param(10**5000, id="huge")])
def test_a_bad_count_is_refused(times):
    x, recording = counter("cpu")
    with pytest.raises(wf.ArgumentError, match="`times` is an integer from 0"):
        recording.replay(times=times)
    assert x.numpy().tolist() == [0]


def test_nothing_repeats_at_once():
    with wf.record() as recording:
        pass
    assert recording.replay(times=2**62) is None


def test_a_fault_ends_the_repeats():
    x, y = np.zeros(1, np.int64), np.zeros(4, np.int64)
    with wf.record() as recording:
        PROBE(x, y)
        COUNT(x, 1)
    with pytest.raises(wf.KernelFault, match="out-of-bounds"):
        recording.replay(times=10**9)
    assert (x.tolist(), y.tolist()) == ([4], [1] * 4)


def test_the_timeout_is_for_all_the_repeats(device):
    _, recording = counter(device)
    with pytest.raises(wf.KernelFault, match=r"after 0\.05 s"):
        recording.replay(times=2**62, timeout=0.05)
    wf.synchronize(device)


def test_the_timeout_ends_a_batch_of_copies():
    x = wf.zeros(2)
    with wf.record() as recording:
        x[:1].copy_from(x[1:])
    with pytest.raises(wf.KernelFault, match=r"after 0\.01 s"):
        recording.replay(times=2**62, timeout=0.01)


def test_steps_that_run_alone_are_repeated_in_turn(device):
    x, y = np.zeros(1, np.int64), wf.zeros((1, 2), "i64", device)
    with wf.record() as recording:
        COUNT(x, 1, device=device)
        y.T.copy_from(np.broadcast_to(x, (2, 1)))
    recording.replay(times=3, timeout=60)
    assert y.numpy().tolist() == [[4, 4]]


def test_ctrl_c_ends_the_repeats():
    x = np.zeros(1, np.int64)
    with wf.record() as recording:
        COUNT(x, 1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            recording.replay(times=2**62)
    finally:
        signal.signal(signal.SIGINT, before)
    x[0] = 0
    recording.replay()
    assert x.tolist() == [1]


@pytest.mark.parametrize("times", [0, 5, 100_000])
def test_an_open_recording_keeps_the_repeats(times):
    x, recording = counter("cpu")
    with wf.record() as outer:
        recording.replay(times=times)
    outer.replay(times=2)
    assert (len(outer), x.numpy().tolist()) == (2 * times, [3 * times])
    assert len(outer._steps) <= 10


def test_synchronize_takes_a_devices_name(device):
    assert wf.synchronize() is wf.synchronize(device) is None
    with pytest.raises(wf.ArgumentError, match="unknown device 'tpu'"):
        wf.synchronize("tpu")


@pytest.mark.standin
def test_synchronize_waits_for_every_stream():
    with new_stream() as stream, held_briefly(stream, 0.1):
        before = standin.launches_on(stream)
        wf.compile("\\! kernel idle\n\\! param X i64[1]\n1 X !")(x := wf.empty(1, "i64", "cuda"), stream=stream)
        wf.synchronize("cuda")
        assert standin.launches_on(stream) == before + 1
        assert not x._device.resources.pending.by_stream


@pytest.mark.standin
def test_synchronize_leaves_a_capture_valid(libraries):
    x = wf.zeros(1, "i64", "cuda")
    with standin.capturing() as capture:
        libraries.current["cupy"] = capture.stream
        with pytest.raises(wf.ArgumentError, match="`synchronize` cannot be captured"):
            wf.synchronize("cuda")
        COUNT(x, 1)
    libraries.current["cupy"] = 0
    capture.replay()
    assert x.numpy().tolist() == [1]


@pytest.mark.standin
def test_synchronize_refuses_a_capture_that_only_the_driver_knows_of():
    wf.synchronize("cuda")
    stream = int(on_gpu("cuStreamCreate", 1))
    on_gpu("cuStreamBeginCapture", stream, 0)
    with pytest.raises(wf.ArgumentError, match="`synchronize` cannot be captured"):
        wf.synchronize("cuda")
    with pytest.raises(wf.DeviceError, match="CAPTURE_INVALIDATED"):
        on_gpu("cuStreamEndCapture", stream)
    on_gpu("cuStreamDestroy", stream)


@pytest.mark.sweep
def test_synchronize_reports_a_fault(cuda):
    source = "\\! kernel wild\n\\! param X i64[1]\n\\! param AT i64\n1 AT CELLS X + !"
    launch = f"wf.compile({source!r})(wf.zeros(1, 'i64', 'cuda'), 2**40)"
    (fault,) = attempts(f"attempt(lambda: ({launch}, wf.synchronize('cuda')))")
    assert fault.startswith("KernelFault") and "`wild`" in fault

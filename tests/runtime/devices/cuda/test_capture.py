"""Launches inside another library's stream capture. The stand-in refuses whatever would ruin one."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime.producers import ADD, DeviceMemory, Exporter, Interface, new_stream, on_gpu, settled
from warpforth import ops
from warpforth.runtime.devices.cuda import pending, releases

pytestmark = pytest.mark.standin
EITHER_KIND_OF_STREAM = pytest.mark.parametrize("blocking", [False, True])


def on_device(*values):
    return wf.to_device(np.array(values, np.int64), "cuda")


@EITHER_KIND_OF_STREAM
@pytest.mark.parametrize("warm_ups", [0, 1, pending.LAUNCHES_BETWEEN_POLLS])
def test_a_captured_launch_runs_at_each_replay_and_not_before(blocking, warm_ups):
    add, x, y = wf.compile(ADD), on_device(1, 2), on_device(10, 20)
    for _ in range(warm_ups):
        add(on_device(0, 0), y)
    with standin.capturing(blocking=blocking) as capture:
        result = add(x, y, stream=capture.stream)
        add(y, x, stream=capture.stream)
    assert (capture.nodes, y.numpy().tolist()) == (["kernel"] * 2, [10, 20])
    capture.replay()
    capture.replay()
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([35, 70], [23, 46])
    with pytest.raises(wf.ArgumentError, match="captured in a CUDA graph, and has no time"):
        _ = result.seconds
    assert add(x, y).seconds > 0 and add.stats.total_seconds > 0


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("kind", ["plain", "torch", "cupy", "own", "shared", "interface", "read by DLPack"])
def test_a_librarys_capture_takes_in_a_launch_that_names_no_stream(libraries, library, kind):
    add, memory = wf.compile(ADD), DeviceMemory([1, 2])
    x = y = {
        "own": lambda: on_device(1, 2),
        "shared": lambda: wf.to_device(libraries.plain(memory), copy=False),
        "interface": lambda: Interface(memory),
        "read by DLPack": lambda: Interface(memory),
    }.get(kind, lambda: getattr(libraries, kind)(memory))()
    if kind == "read by DLPack":
        x = Exporter.of(memory)
    read = (lambda: x.numpy().tolist()) if kind == "own" else memory.read
    add(x, y)
    with standin.capturing() as capture:
        libraries.current[library] = capture.stream
        add(x, y)
    libraries.current[library] = 0
    assert (capture.nodes, read()) == (["kernel"], [2, 4])
    capture.replay()
    assert read() == [4, 8]


def test_an_array_on_a_stream_that_has_joined_the_capture_is_ordered_with_it():
    add, x, y = wf.compile(ADD), DeviceMemory([1, 2]), DeviceMemory([10, 20])
    event = on_gpu("cuEventCreate", 2)
    with new_stream() as side, standin.capturing() as capture:
        on_gpu("cuEventRecord", event, capture.stream)
        on_gpu("cuStreamWaitEvent", side, event, 0)
        on_gpu("cuMemcpyDtoDAsync", y.address, x.address, 16, side)
        add(Interface(x), Interface(y, stream=side), stream=capture.stream)
    capture.replay()
    assert y.read() == [2, 4]
    on_gpu("cuEventDestroy", event)


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda add, x: add(np.ones(2, np.int64), x), "a launch with an array in the host's memory"),
        (lambda add, x: add(np.ones(2, np.int64), np.ones(2, np.int64), device="cuda"), "in the host's memory"),
        (lambda add, x: add(x, x, timeout=5), "a launch with a `timeout`"),
        (lambda add, x: add(x, Exporter(x._view.address, (2,), (2, 0))), "whose library names no stream"),
        (lambda add, x: x.numpy(), "a copy to or from the host's memory"),
        (lambda add, x: x.copy_from(np.ones(2, np.int64)), "a copy to or from the host's memory"),
        (lambda add, x: wf.to_device(np.ones(2), "cuda"), "a copy to or from the host's memory"),
    ],
)
@EITHER_KIND_OF_STREAM
def test_what_cannot_be_captured_is_refused_and_the_capture_goes_on(libraries, action, text, blocking):
    add, x = wf.compile(ADD), on_device(1, 2)
    with standin.capturing(blocking=blocking) as capture:
        libraries.current["torch"] = capture.stream
        with pytest.raises(wf.ArgumentError, match=f"{text} cannot be captured in a CUDA graph"):
            action(add, x)
        add(x, x)
    libraries.current["torch"] = 0
    capture.replay()
    assert x.numpy().tolist() == [2, 4]


def test_the_legacy_stream_is_refused_while_a_blocking_stream_captures():
    add, x = wf.compile(ADD), on_device(1, 2)
    add(x, x)
    with standin.capturing(blocking=True) as capture, pytest.raises(wf.ArgumentError, match="a blocking stream is"):
        add(x, x)
    assert capture.nodes == []


@EITHER_KIND_OF_STREAM
def test_new_arrays_and_copies_on_the_gpu_are_captured(libraries, blocking):
    add, x, y = wf.compile(ADD), on_device(1, 2), on_device(0, 0)
    with standin.capturing(blocking=blocking) as capture:
        libraries.current["cupy"] = capture.stream
        doubled = wf.to_device(x)
        add(x, doubled)
        y.copy_from(doubled)
        del doubled
    libraries.current["cupy"] = 0
    settled()
    x.copy_from(np.array([5, 6]))
    capture.replay()
    assert (capture.nodes, y.numpy().tolist()) == (["memcpy", "kernel", "memcpy"], [10, 12])


@EITHER_KIND_OF_STREAM
@pytest.mark.parametrize("is_lent", [False, True])
def test_dropping_arrays_kernels_and_recordings_spares_a_capture(blocking, is_lent):
    before = settled()
    held = [wf.compile(ADD), on_device(1, 2)]
    with wf.record() as recording:
        held[0](held[1], held[1])
    if is_lent:
        held[1].__dlpack__()
    with standin.capturing(blocking=blocking) as capture:
        del recording
        held.clear()
        gc.collect()
    capture.close()
    assert settled() | {"events": 0} == before | {"events": 0}


def test_another_threads_work_spares_a_global_capture():
    add, x, y = wf.compile(ADD), DeviceMemory([1, 2]), DeviceMemory([0, 0])
    add(Interface(x), Interface(x), timeout=60)

    def work(stream):
        results = [add(Interface(x), Interface(y), stream=stream) for _ in range(3 * pending.LAUNCHES_BETWEEN_POLLS)]
        add(np.ones(2, np.int64), Interface(y), stream=stream)
        return results[-1].seconds, on_device(7).numpy().tolist()

    settled()
    with new_stream() as side, standin.capturing() as capture, ThreadPoolExecutor(1) as pool:
        seconds, copied = pool.submit(work, side).result()
    assert (capture.nodes, seconds > 0, copied, y.read()) == ([], True, [7], [97, 193])


def test_a_graph_keeps_its_code_and_our_arrays_until_it_is_destroyed():
    before = settled()
    add, x, total = wf.compile(ADD), on_device(1, 2), DeviceMemory([0, 0])
    with standin.capturing() as capture:
        add(x, Interface(total), stream=capture.stream)
    owner = weakref.ref(x._view.owner)
    del add, x
    assert settled()["modules"] == before["modules"] + 1 and owner() is not None
    capture.replay()
    assert total.read() == [1, 2]
    capture.close()
    assert settled()["modules"] == before["modules"] and owner() is None


def test_a_graph_does_not_hold_pytorchs_memory(libraries):
    """PyTorch sets aside a graph's memory itself, and reuses it within the capture."""
    add, tensor = wf.compile(ADD), libraries.torch(DeviceMemory([1, 2]))
    with standin.capturing() as capture:
        libraries.current.update(torch=capture.stream)
        add(tensor, tensor)
    assert (capture.nodes, tensor.loans) == (["kernel"], 0)


def test_a_replay_is_one_graph_launch():
    add, x, y, copied = wf.compile(ADD), on_device(1, 2), on_device(0, 0), on_device(0, 0)
    with wf.record() as recording:
        add(x, y)
        copied.copy_from(y)
        add(copied, x)
    with standin.activity() as counts, standin.driver_calls() as calls:
        recording.replay()
        recording.replay()
    assert (counts, calls["cuEventRecord"]) == ({"graph_launches": 2}, 0)
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([13, 26], [8, 16])


def test_a_replay_can_be_captured(libraries):
    add, x, copied = wf.compile(ADD), on_device(1, 2), on_device(0, 0)
    with wf.record() as recording:
        add(x, x)
        copied.copy_from(x)
    with standin.capturing() as capture:
        libraries.current["torch"] = capture.stream
        recording.replay()
    libraries.current["torch"] = 0
    del recording, add
    settled()
    capture.replay()
    assert (capture.nodes, copied.numpy().tolist()) == (["kernel", "memcpy"], [4, 8])


def test_a_recording_from_a_side_stream_is_captured(libraries):
    add, x = wf.compile(ADD), on_device(1, 2)
    with new_stream() as side:
        with wf.record() as recording:
            add(x, x, stream=side)
        with standin.capturing() as capture:
            libraries.current["torch"] = capture.stream
            recording.replay()
    libraries.current["torch"] = 0
    assert (capture.nodes, x.numpy().tolist()) == (["kernel"], [2, 4])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_replay_with_a_step_on_host_arrays_is_refused_before_any_is_captured(libraries, device):
    add, x, host = wf.compile(ADD), on_device(1, 2), np.array([1, 2])
    with wf.record() as recording:
        add(x, x)
        add(host, host, device=device)
    with standin.capturing() as capture, pytest.raises(wf.ArgumentError, match="a replay cannot be captured"):
        libraries.current["cupy"] = capture.stream
        recording.replay()
    assert (capture.nodes, host.tolist()) == ([], [2, 4])


def test_a_recorded_copy_of_another_librarys_array_joins_the_graph():
    add, x, memory = wf.compile(ADD), on_device(0, 0), DeviceMemory([1, 2])
    with wf.record() as recording:
        x.copy_from(Interface(memory, stream=1))
        add(x, x)
    with standin.activity() as counts:
        recording.replay()
    assert (counts, x.numpy().tolist()) == ({"graph_launches": 1}, [2, 4])


def test_an_ops_result_carries_on_a_capture_that_no_library_names():
    x, total = wf.to_device(np.ones(4, np.float32), "cuda"), wf.to_device(np.zeros(4, np.float32), "cuda")
    with standin.capturing() as capture:
        named = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__ | {"stream": capture.stream})
        ops.residual_add(ops.residual_add(named, named), x, out=total)
    capture.replay()
    assert (capture.nodes, total.numpy().tolist()) == (["kernel"] * 2, [3] * 4)


def test_a_captured_copy_is_ordered_with_both_arrays_streams():
    add, x, y = wf.compile(ADD), DeviceMemory([1, 2]), DeviceMemory([0, 0])
    event = on_gpu("cuEventCreate", 2)
    with new_stream() as side:
        source, target = Interface(x), wf.to_device(Interface(y, stream=side), copy=False)
        with standin.capturing() as capture:
            on_gpu("cuEventRecord", event, capture.stream)
            on_gpu("cuStreamWaitEvent", side, event, 0)
            add(source, source, stream=capture.stream)
            target.copy_from(Interface(x, stream=capture.stream))
            add(target, target)
            on_gpu("cuEventRecord", event, side)
            on_gpu("cuStreamWaitEvent", capture.stream, event, 0)
    capture.replay()
    assert y.read() == [4, 8]
    on_gpu("cuEventDestroy", event)


def test_lending_to_a_side_stream_is_refused_while_a_blocking_stream_captures():
    x = on_device(1, 2)
    with new_stream() as side, standin.capturing(blocking=True), pytest.raises(wf.ArgumentError, match="blocking"):
        x.__dlpack__(stream=side)


def test_another_threads_wait_leaves_a_few_dropped_arrays_and_kernels_for_later():
    settled()
    x = on_device(1, 2)
    on_device(3).__dlpack__()
    wf.compile(ADD)(x, x)
    gc.collect()
    with standin.capturing(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(x.numpy).result().tolist() == [2, 4]


def test_nothing_is_lost_if_too_many_are_dropped_in_a_capture_that_cannot_be_seen():
    before = settled()["allocations"]
    arrays = [on_device(1).__dlpack__() for _ in range(releases._MOST_WAITING + 2)]
    with pytest.raises(RuntimeError), standin.capturing():
        arrays.clear()
    assert settled()["allocations"] == before

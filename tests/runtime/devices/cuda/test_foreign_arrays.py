"""Launches with arrays that are on a GPU already."""

import copy
import ctypes
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime import producers
from tests.runtime.devices.cuda.test_device import attempts
from tests.runtime.producers import (
    ADD,
    DeviceMemory,
    Exporter,
    Interface,
    LegacyExporter,
    held_briefly,
    new_stream,
    on_gpu,
)
from warpforth.runtime.describing import describe
from warpforth.runtime.devices.cuda import driver, events
from warpforth.runtime.devices.cuda.device import open_device
from warpforth.runtime.views.streams import handle_of

GATE = """.version 7.0
.target sm_75
.address_size 64
.visible .entry gate(.param .u64 flag) {
    .reg .u64 %address, %value;
    .reg .pred %closed;
    ld.param.u64 %address, [flag];
AGAIN:
    ld.volatile.global.u64 %value, [%address];
    setp.eq.u64 %closed, %value, 0;
    @%closed bra AGAIN;
    ret;
}"""


@pytest.fixture
def add(cuda):
    """Loaded already, because loading may wait for the whole GPU."""
    kernel = wf.compile(ADD)
    kernel(np.arange(2), np.arange(2), device=cuda)
    return kernel


@contextmanager
def held_up(stream):
    """Nothing that is put on the stream meanwhile can start."""
    flag, gate = DeviceMemory([0]), open_device(0).load_ptx(GATE, "gate", 0)
    param = np.array([flag.address], np.uint64)
    table = np.array([param.ctypes.data], np.uint64)
    with new_stream() as opener:
        on_gpu("cuLaunchKernel", gate.kernel.function, 1, 1, 1, 1, 1, 1, 0, stream, table.ctypes.data, 0)
        try:
            yield
        finally:
            on_gpu("cuMemsetD32Async", flag.address, 1, 1, opener)


def managed(memory):
    return Exporter.of(memory, device=(producers.CUDA_MANAGED, 0))


@pytest.mark.parametrize("share", [Interface, Exporter.of, LegacyExporter.of, managed])
def test_they_choose_the_device_and_are_used_in_place(add, share, monkeypatch):
    monkeypatch.setenv("WARPFORTH_DEVICE", "cpu")
    x, y = DeviceMemory([1, 2]), DeviceMemory([10, 20])
    assert add(share(x), share(y)).device == "cuda:0"
    assert y.read() == [11, 22]


def test_host_and_device_arrays_mix(add):
    memory, host = DeviceMemory([1, 2]), np.array([10, 20])
    add(Interface(memory), host)
    add(host, Interface(memory))
    assert (host.tolist(), memory.read()) == ([11, 22], [12, 24])


def test_the_launch_returns_at_once_and_holds_the_arrays(add):
    x, y = DeviceMemory([1, 2]), DeviceMemory([10, 20])
    with new_stream() as stream:
        exporter, interface = Exporter.of(x), Interface(y, stream=stream)
        alive = weakref.ref(interface)
        with held_up(stream):
            result = add(exporter, interface)
            del interface
            assert "cuda:0" in repr(result) and add.stats.launches == 2
            assert (exporter.streams, exporter.loans, y.read()) == ([stream], 1, [10, 20])
            assert alive() is not None
        assert result.seconds > 0
        assert (exporter.loans, alive(), y.read()) == (0, None, [11, 22])


@pytest.mark.standin
@pytest.mark.parametrize("handle", [0, 1, 2, None], ids=["null", "legacy", "per-thread", "created"])
def test_the_driver_is_asked_only_to_launch_and_to_order(handle):
    kernel, memory = wf.compile(ADD), DeviceMemory([1, 2])
    kernel(Interface(memory), Interface(memory), timeout=60)
    with new_stream() as created, new_stream() as other:
        stream = created if handle is None else handle
        before = standin.launches_on(stream)
        with standin.activity() as alone:
            kernel(Interface(memory), Exporter.of(memory), stream=stream)
        with standin.activity() as with_another_stream:
            result = kernel(Interface(memory, stream=other), Interface(memory, stream=other), stream=stream)
        assert (alone, with_another_stream) == ({"launches": 1}, {"launches": 1, "stream_waits": 2})
        assert standin.launches_on(stream) == before + 2
        assert result.seconds > 0 and memory.read() == [8, 16]


@pytest.mark.standin
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("is_shared", [False, True])
def test_pinned_memory_in_an_interface_is_the_hosts_once_its_stream_is_done(device, is_shared):
    address, fresh, total = int(on_gpu("cuMemAllocHost", 16)), DeviceMemory([1, 2]), np.array([10, 20])
    with new_stream() as stream:
        pinned = Interface(SimpleNamespace(address=address, shape=(2,)), stream=stream)
        assert describe(pinned).device == "cpu"
        pinned = wf.to_device(pinned, "cpu", copy=False) if is_shared else pinned
        kernel = wf.compile(ADD)
        kernel(np.zeros(2, np.int64), total, device=device)
        with held_briefly(stream):
            on_gpu("cuMemcpyDtoHAsync", address, fresh.address, 16, stream)
            assert kernel(pinned, total, device=device).device.startswith(device)
        with wf.record(), pytest.raises(wf.ArgumentError, match=r"`X` .* a replay would not wait"):
            kernel(pinned, total, device=device)
    assert total.tolist() == [11, 22]
    on_gpu("cuMemFreeHost", address)


@pytest.mark.standin
@pytest.mark.parametrize("is_replayed", [False, True])
def test_a_producer_that_names_no_stream_finds_what_was_written(is_replayed):
    """As JAX does, which reads on a stream that follows no other."""
    kernel, x, y = wf.compile(ADD), DeviceMemory([1, 2]), DeviceMemory([0, 0])
    with wf.record() as recording:
        kernel(Exporter.of(x), Exporter.of(y))
    with new_stream() as theirs, held_briefly(1):
        recording.replay() if is_replayed else kernel(Exporter.of(x), Exporter.of(y))
        assert y.read(theirs) == [2, 4]


def test_an_array_of_jax_is_read_but_not_written(cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(Array=Exporter))
    kernel, x, total = wf.compile(ADD), DeviceMemory([1, 2]), np.array([10, 20])
    kernel(Exporter.of(x), total)
    assert total.tolist() == [11, 22]
    with pytest.raises(wf.ArgumentError, match="JAX's arrays are immutable"):
        kernel(total, Exporter.of(x))


@pytest.mark.standin
@pytest.mark.parametrize("share", [Interface, Exporter.of])
def test_memory_of_another_context_is_refused_unless_ours_maps_it(share, monkeypatch):
    kernel, total = wf.compile(ADD), np.array([10, 20])
    driver.call("cuCtxCreate", None, 0, 0)
    memory = SimpleNamespace(address=int(driver.call("cuMemAlloc", 16)), shape=(2,), gpu=0)
    driver.call("cuCtxPopCurrent")
    with pytest.raises(wf.ArgumentError, match=r"`X` .* another CUDA context"):
        kernel(share(memory), total)
    monkeypatch.setattr(driver.bindings(), "cuPointerGetAttribute", lambda attribute, address: (0, address))
    assert describe(share(memory)).device == "cuda:0"
    on_gpu("cuMemFree", memory.address)


@pytest.mark.standin
def test_a_timeout_does_not_blame_a_kernel_that_has_not_started():
    kernel, array, host = wf.compile(ADD), wf.to_device(np.array([1, 2]), "cuda"), np.array([10, 20])
    kernel(array, host.copy())  # which loads the variant for arrays that are apart
    kernel(array, array, timeout=60)
    with standin.held(1):
        with standin.activity() as counts, pytest.raises(wf.KernelFault, match=r"earlier work .* was not launched"):
            kernel(array, host, timeout=0.01)
        with pytest.raises(wf.KernelFault, match=r"earlier work .* will run when"):
            kernel(array, array, timeout=0.01)
    on_gpu("cuCtxSynchronize")
    assert (counts, host.tolist(), array.numpy().tolist()) == ({}, [10, 20], [4, 8])


def test_what_a_kernel_prints_is_not_left_in_the_driver(cuda, capfd):
    kernel, array = wf.compile("\\! kernel show\n\\! param X i64[1]\nX @ ."), wf.to_device(np.array([42]), cuda)
    with wf.record() as recording:
        kernel(array)
    assert capfd.readouterr().out.split()[-1] == "42"
    recording.replay()
    assert capfd.readouterr().out.split()[-1] == "42"


def test_pinned_memory_is_copied_back_before_the_launch_returns(add):
    address = int(on_gpu("cuMemAllocHost", 16))
    pinned = (ctypes.c_int64 * 2).from_address(address)
    pinned[:] = 10, 20
    add(np.array([1, 2]), Exporter(address, (2,), (producers.CUDA_HOST, 0)), device="cuda")
    assert list(pinned) == [11, 22]
    on_gpu("cuMemFreeHost", address)


def test_a_timeout_makes_it_wait(add):
    memory = DeviceMemory([1, 2])
    exporter = Exporter.of(memory)
    with new_stream() as stream, held_up(stream):
        with pytest.raises(wf.KernelFault, match="timeout"):
            add(exporter, exporter, stream=stream, timeout=0.01)
        assert exporter.loans == 2
    add(exporter, exporter, timeout=60)
    assert (exporter.loans, memory.read()) == (0, [4, 8])


def test_the_kernel_follows_another_producers_work(add):
    x, y, fresh = DeviceMemory([0, 0]), DeviceMemory([10, 20]), DeviceMemory([1, 2])
    with new_stream() as theirs, new_stream() as ours:
        with held_up(theirs):
            on_gpu("cuMemcpyDtoDAsync", x.address, fresh.address, 16, theirs)
            add(Interface(x, stream=theirs), Interface(y), stream=ours)
            assert not events.wait_until(lambda: y.read() != [10, 20], 0.05)
        assert y.read(ours) == [11, 22]


def test_another_producers_work_follows_the_kernel(add):
    x, y, seen = DeviceMemory([1, 2]), DeviceMemory([10, 20]), DeviceMemory([0, 0])
    with new_stream() as theirs, new_stream() as ours:
        with held_up(ours):
            add(Interface(x), Interface(y, stream=theirs), stream=ours)
            on_gpu("cuMemcpyDtoDAsync", seen.address, y.address, 16, theirs)
            assert not events.wait_until(lambda: seen.read() != [0, 0], 0.05)
        assert seen.read(theirs) == [11, 22]


@pytest.mark.parametrize(
    ("passed", "expected"),
    [
        ("interface cupy torch explicit", "explicit"),
        ("interface cupy torch", "torch"),
        ("interface cupy plain", "torch"),
        ("interface cupy", "cupy"),
        ("interface", "interface"),
        ("both", "interface"),
        ("", "legacy"),
    ],
)
def test_which_stream_is_taken(cuda, libraries, passed, expected):
    memory = DeviceMemory([0])
    with new_stream() as first, new_stream() as second, new_stream() as third, new_stream() as fourth:
        streams = {"explicit": first, "torch": second, "cupy": third, "interface": fourth, "legacy": 1}
        libraries.current.update(streams)
        witness, both, interface = Exporter.of(memory), Exporter.of(memory), Interface(memory, stream=fourth)
        both.__cuda_array_interface__ = interface.__cuda_array_interface__
        makes = {"torch": libraries.torch(memory), "cupy": libraries.cupy(memory), "interface": interface, "both": both}
        makes["plain"] = libraries.plain(memory)
        arrays = [witness, *(makes[name] for name in passed.split() if name in makes)]
        kernel = wf.compile("\\! kernel k\n" + "".join(f"\\! param A{n} i64[1]\n" for n in range(len(arrays))))
        kernel.launch(arrays, stream=first if "explicit" in passed else None)
        assert witness.streams == [streams[expected]]


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_memory_that_is_freed_in_stream_order_is_not_held(add, libraries, library):
    memory = DeviceMemory([1, 2])
    array = getattr(libraries, library)(memory)
    with new_stream() as stream:
        libraries.current[library] = stream
        with held_up(stream):
            add(array, array)
            assert (array.streams, array.loans, memory.read()) == ([-1, -1], 0, [1, 2])
        assert memory.read(stream) == [2, 4]


@pytest.mark.standin
@pytest.mark.parametrize("library", ["plain", "cupy"])
@pytest.mark.parametrize("writer", [0, 1], ids=["when shared", "when used"])
def test_a_shared_array_follows_the_streams_that_were_current(libraries, library, writer):
    memory, fresh = DeviceMemory([0, 0]), DeviceMemory([1, 2])
    with new_stream() as first, new_stream() as second:
        libraries.current.update(torch=first, cupy=first)
        shared = wf.to_device(getattr(libraries, library)(memory), copy=False)
        libraries.current.update(torch=second, cupy=second)
        with held_briefly(stream := (first, second)[writer], 0.05):
            on_gpu("cuMemcpyDtoDAsync", memory.address, fresh.address, 16, stream)
            assert shared.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("has_private_call", [False, True])
@pytest.mark.parametrize("is_default", [False, True])
def test_a_plain_tensor_is_read_without_dlpack(add, libraries, is_default, has_private_call):
    if not has_private_call:
        del sys.modules["torch"]._C._cuda_getCurrentRawStream
    memory = DeviceMemory([1, 2])
    tensor = libraries.plain(memory)
    with new_stream() as created:
        stream = libraries.current["torch"] = 0 if is_default else created
        assert describe(tensor).stream == (1 if is_default else created)
        assert add(tensor, tensor).device == "cuda:0"
        assert (tensor.streams, memory.read(stream)) == ([], [2, 4])


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"typestr": "<f8"}, "holds float64"),
        ({"typestr": ">i8"}, "holds >i8"),
        ({"typestr": "nonsense"}, "cannot be shared"),
        ({"shape": (1,)}, "only 1 element"),
        ({"shape": (0,), "data": (0, False)}, "only 0 elements"),
        ({"strides": (16,)}, "not contiguous"),
        ({"data": (4096, False)}, "not memory that CUDA knows"),
        ({"mask": object()}, "mask"),
        ({"stream": -1}, "stream -1"),
        ({"version": 4}, "newer"),
    ],
)
def test_wrong_interfaces(add, changes, text):
    memory = DeviceMemory([1, 2])
    with pytest.raises(wf.ArgumentError, match=f"`Y` .*{text}"):
        add(Interface(memory), Interface(memory, **changes))
    assert memory.read() == [1, 2]


def test_numbas_default_stream_and_pytorchs_generic_one(cuda):
    class Generic:
        native_handle, device = 4096, SimpleNamespace(type="cuda")

    numbas = SimpleNamespace(__cuda_stream__=lambda: (0, driver.bindings().CUstream_flags.CU_STREAM_DEFAULT))
    assert (handle_of(numbas), describe(Interface(DeviceMemory([0]), stream=0)).stream) == (1, 1)
    assert handle_of(Generic()) == 4096


def test_read_only_and_misaligned_interfaces(add):
    memory = DeviceMemory([1, 2, 3])
    read_only = Interface(memory, version=2, data=(memory.address, True), strides=(8,))
    add(read_only, Interface(memory))
    with pytest.raises(wf.ArgumentError, match=r"`Y` .*read-only"):
        add(read_only, read_only)
    with pytest.raises(wf.ArgumentError, match=r"`X` .*multiple of 8"):
        add(Interface(memory, data=(memory.address + 4, False), shape=(2,)), Interface(memory))
    assert memory.read() == [2, 4, 3]


@pytest.mark.parametrize("name", ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "f16", "f32", "f64"])
def test_the_interfaces_types(cuda, name):
    assert describe(Interface(DeviceMemory([0]), typestr=f"<{name[0]}{int(name[1:]) // 8}")).dtype.name == name


@pytest.mark.parametrize(
    ("second", "device", "text"),
    [
        (0, "cpu", "`X` is on cuda:0, but the device 'cpu'"),
        (0, "cuda:1", "`X` is on cuda:0, but the device 'cuda:1'"),
        (1, None, "`Y` is on cuda:1, but `X` is on cuda:0"),
    ],
)
def test_devices_that_disagree(second, device, text):
    with pytest.raises(wf.ArgumentError, match=text):
        wf.compile(ADD)(*(Exporter(4096, (2,), (producers.CUDA, gpu)) for gpu in (0, second)), device=device)


@pytest.mark.standin
def test_an_array_on_the_second_gpu():
    """Even with those releases of the bindings that say 0 for every GPU."""
    code = """
from cuda.bindings import driver
from tests.runtime.producers import DeviceMemory, Interface
driver.cuPointerGetAttribute = lambda attribute, address: (driver.CUresult(0), 0)
driver.cuPointerGetAttributes = lambda count, attributes, address: (driver.CUresult(0), [0] * count)
memory = DeviceMemory(a, gpu=1)
print(kernel(Interface(memory), 2, device="cuda").device, memory.read())
"""
    assert attempts(code, STANDIN_DEVICES="2", WARPFORTH_DEVICE="cuda:0") == ["cuda:1 [0, 0, 7, 0]"]


def test_stats_count_every_threads_launches(cuda):
    kernel, one = wf.compile(ADD), DeviceMemory([1, 1])

    def work(_):
        total = DeviceMemory([0, 0])
        with new_stream() as stream:
            results = [kernel(Interface(one), Interface(total), stream=stream) for _ in range(25)]
            assert kernel.stats.total_seconds > 0 and total.read(stream) == [25, 25]
        return results

    with ThreadPoolExecutor(4) as pool:
        results = [result for batch in pool.map(work, range(4)) for result in batch]
    assert kernel.stats.launches == 100
    assert kernel.stats.total_seconds == pytest.approx(sum(result.seconds for result in results))
    assert repr(copy.copy(kernel.stats)) == repr(kernel.stats)
    assert pickle.loads(pickle.dumps(results[0])).seconds == results[0].seconds


@pytest.mark.standin
def test_results_that_are_never_read_leak_nothing(monkeypatch):
    monkeypatch.setattr(events, "MOST_IDLE_PAIRS", 2)
    kernel, array = wf.compile(ADD), Exporter.of(DeviceMemory([0, 0]))

    def burst(launches):
        with new_stream() as stream, held_up(stream):
            for _ in range(launches):
                kernel(array, array, stream=stream)
        kernel(array, array, timeout=60)
        return producers.settled()["events"]

    kernel(array, array, timeout=60)
    assert burst(70) == burst(100)
    assert (array.loans, len(kernel.stats._uncounted)) == (0, 0)


@pytest.mark.parametrize("options", ["", "timeout=60"])
def test_a_fault_says_how_to_find_its_place(cuda, options):
    fault, after, _ = attempts(f"""
from tests.runtime.producers import DeviceMemory, Interface
array = Interface(DeviceMemory(a))
attempt(lambda: kernel(array, 2**40, {options}).seconds)
attempt(lambda: kernel(a, 0))
print(kernel.stats.total_seconds)
""")
    assert fault.startswith("KernelFault None") and "error[out-of-bounds]" in fault
    assert after.startswith("DeviceError")
    assert all("`fill`" in line and "copy the arrays to the host" in line for line in (fault, after))


@pytest.mark.standin
def test_a_launch_that_cannot_be_asked_about_fails_only_the_next(monkeypatch):
    kernel, memory, calls = wf.compile(ADD), DeviceMemory([1, 2]), driver.direct()
    kernel(Interface(memory), Interface(memory), timeout=60)
    _, broken = kernel(Interface(memory), Interface(memory))._time.events
    ask, refusal = calls.get_elapsed_time, int(driver.bindings().CUresult.CUDA_ERROR_CAPTURED_EVENT)
    with monkeypatch.context() as patch:
        patch.setattr(calls, "get_elapsed_time", lambda *args: refusal if args[-1] == broken else ask(*args))
        with pytest.raises(wf.DeviceError, match="CAPTURED_EVENT"):
            kernel(Interface(memory), Interface(memory))
        kernel(Interface(memory), Interface(memory))
    assert memory.read() == [8, 16]

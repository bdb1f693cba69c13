"""`wf.DeviceArray`, which behaves alike on every device."""

import copy
import ctypes
import gc
import os
import pickle
import struct
import sys
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime import producers
from tests.runtime.devices.cuda.test_foreign_arrays import ADD
from tests.runtime.producers import (
    DeviceMemory,
    Exporter,
    Foreign,
    Interface,
    held_briefly,
    new_stream,
    on_gpu,
    settled,
)
from tests.support import python
from warpforth import ops
from warpforth.runtime.describing import describe
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.device import open_device

LEGACY = 1
TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64", "complex64"]
TABLE = np.arange(24).reshape(4, 3, 2)

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@pytest.fixture(scope="module")
def add():
    return wf.compile(ADD)


def pair(first, second, device):
    return wf.to_device(np.array([first, second]), device)


def assert_same(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def unpacked(capsule):
    """The major version, the flags, the address, the device and the type, read by dlpack.h."""
    layout = struct.Struct("IIPPQPiiiBBH")
    fields = layout.unpack(ctypes.string_at(_pointer_in(capsule, b"dltensor_versioned"), layout.size))
    return fields[0], fields[4], fields[5], fields[6:8], fields[9:]


@pytest.mark.parametrize("dtype", [*TYPES, ml_dtypes.bfloat16])
def test_a_round_trip(device, dtype):
    table = TABLE.astype(dtype)
    for host in (table, table.T, table[::-2, 1], table[:0], table[1, 1, 1, ...], np.broadcast_to(table[0], (2, 3, 2))):
        array = wf.to_device(host, device)
        assert_same(array, host)
        facts = "shape", "dtype", "ndim", "size", "nbytes"
        assert [getattr(array, fact) for fact in facts] == [getattr(host, fact) for fact in facts]
        assert describe(array).address % 64 == 0


def test_what_it_says_of_itself(device, monkeypatch):
    monkeypatch.setenv("WARPFORTH_DEVICE", device)
    array, label = wf.empty((5, 3)), "cpu" if device == "cpu" else "cuda:0"
    assert (array.device, len(array), repr(array)) == (label, 5, f"<DeviceArray f32[5,3] on {label}>")
    assert isinstance(array, wf.DeviceArray) and hasattr(array, "__cuda_array_interface__") == (device != "cpu")


@pytest.mark.parametrize("name", ["bf16", "BF16", "bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)])
def test_a_type_has_several_names(name):
    assert wf.empty(3, name).dtype == ml_dtypes.bfloat16


def test_copies_are_apart_from_their_originals(device):
    host = TABLE.copy()
    array = wf.to_device(host, device)
    others = [wf.to_device(array, device), copy.deepcopy(array), pickle.loads(pickle.dumps(array))]
    host[:] = array.numpy()[:] = np.asarray(array)[:] = 0
    assert_same(array, TABLE)
    array.copy_from(host)
    for other in others:
        assert other.device == array.device
        assert_same(other, TABLE)


def test_views_share_the_memory(device):
    array, expected = wf.to_device(TABLE, device), TABLE.copy()
    for each in (array, expected):
        write = wf.DeviceArray.copy_from if each is array else np.copyto
        write(each[-1], TABLE[0] * 7)
        write(each.reshape(-1, 2)[np.int64(1) : 3][1], np.array([-1, -2]))
        write(each.reshape((6, 4))[:2], TABLE.reshape(4, 6).T[:2])
        write(each[1:], each[:3])
    assert_same(array, expected)
    for index in (slice(2, 99), slice(3, 1), slice(-3, None), -4):
        assert_same(array[index], expected[index])
    assert [row.numpy().tolist() for row in array] == expected.tolist()
    with pytest.raises(IndexError, match="has no row 4"):
        array[4]


def test_a_read_only_map_is_shared_and_stays_read_only(add, tmp_path):
    np.array([1, 2]).tofile(tmp_path / "weights")
    mapped = np.memmap(tmp_path / "weights", np.int64, "r")
    array, total = wf.to_device(mapped, copy=None), pair(10, 20, "cpu")
    add(array, total)
    assert_same(total, np.array([11, 22]))
    assert describe(array).address == mapped.ctypes.data
    for write in (lambda: add(total, array[:]), lambda: array.copy_from(total)):
        with pytest.raises(wf.ArgumentError, match="read-only"):
            write()
    add(total, wf.to_device(mapped))


def test_read_only_memory_is_lent_only_as_a_copy(device):
    host, memory = np.frombuffer(np.array([1, 2]).tobytes(), np.int64), device != "cpu" and DeviceMemory([1, 2])
    array = wf.to_device(Interface(memory, data=(memory.address, True)) if memory else host, copy=False)
    for view in (array, array[:1], array.reshape(2, 1), wf.to_device(array, copy=False)):
        _, flags, address, *_ = unpacked(view.__dlpack__(max_version=(1, 0)))
        assert address != describe(array).address and flags == producers.READ_ONLY | producers.IS_COPIED
        assert not hasattr(view, "__cuda_array_interface__")
        for version in (None, (1, 0)):
            with pytest.raises(BufferError, match="read-only"):
                view.__dlpack__(max_version=version, copy=False)
    own = np.from_dlpack(array, device="cpu", copy=True)
    assert own.flags.writeable and own.tolist() == [1, 2]


@pytest.mark.torch
def test_pytorch_cannot_write_read_only_memory():
    torch, data = pytest.importorskip("torch"), bytes(bytearray(8))
    weight = torch.zeros(2, requires_grad=True)
    for original in (np.frombuffer(data, np.uint8), weight):
        array = wf.to_device(original, copy=False)
        for source in (array, array.__dlpack__(), array.__dlpack__(max_version=(1, 0)), np.from_dlpack(array)):
            assert torch.from_dlpack(source).add_(1).min() == 1
    assert not any(data) and not weight.any()


@pytest.mark.standin
@pytest.mark.parametrize("use", ["launch", "read", "copy", "overwrite", "lend", "interface"])
@pytest.mark.parametrize("changes_stream", [False, True])
def test_a_shared_array_follows_its_producers_later_work(add, use, changes_stream):
    memory, fresh, total = DeviceMemory([0, 0]), DeviceMemory([1, 2]), pair(0, 0, "cuda")
    add(total, total, timeout=60)
    with new_stream() as first, new_stream() as second, new_stream() as borrowers:
        producer, stream = Interface(memory, stream=first), second if changes_stream else first
        shared = wf.to_device(producer, copy=False)[:]
        producer.__cuda_array_interface__["stream"] = stream
        with held_briefly(stream, 0.05):
            on_gpu("cuMemcpyDtoDAsync", memory.address, fresh.address, 16, stream)
            if use == "launch":
                add(shared, total)
            elif use == "copy":
                total.copy_from(shared)
            elif use == "overwrite":
                shared.copy_from(np.array([3, 4]))
            elif use == "lend":
                shared.__dlpack__(stream=borrowers)
                assert memory.read(borrowers) == [1, 2]
            elif use == "interface":
                assert shared.__cuda_array_interface__["stream"] == stream
            assert shared.numpy().tolist() == ([3, 4] if use == "overwrite" else [1, 2])
        assert total.numpy().tolist() == ([1, 2] if use in ("launch", "copy") else [0, 0])


def test_a_shared_arrays_producer_is_asked_to_order_its_work_at_each_use(add, cuda):
    exporter = Exporter.of(DeviceMemory([1, 2]))
    shared = wf.to_device(exporter, copy=False)
    exporter.streams.clear()
    add(shared, np.array([0, 0]))
    shared.numpy()
    assert exporter.streams == [LEGACY] * 2


def test_memory_that_cannot_be_shared_is_copied():
    for host in (TABLE.T, np.arange(17, dtype=np.uint8)[1:].view(np.int64)):
        array = wf.to_device(host, copy=None)
        assert_same(array, host)
        assert not np.shares_memory(np.from_dlpack(array), host)
        with pytest.raises(wf.ArgumentError, match="`copy` is False, but the array"):
            wf.to_device(host, copy=False)


@pytest.mark.parametrize("share", [Interface, Exporter.of])
def test_another_librarys_array_on_a_gpu(cuda, share):
    memory = DeviceMemory([1, 2])
    copied, shared, moved = (
        wf.to_device(share(memory), **options) for options in ({}, {"copy": None}, {"device": "cpu"})
    )
    shared.copy_from(np.array([3, 4]))
    assert (copied.device, moved.device, memory.read()) == ("cuda:0", "cpu", [3, 4])
    assert copied.numpy().tolist() == moved.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda x: wf.empty((2, -1)), "empty: a shape is"),
        (lambda x: wf.empty(2.0), "empty: a shape is"),
        (lambda x: wf.empty(2, "i4"), "unknown type `i4`"),
        (lambda x: wf.empty(2, device="tpu"), "unknown device 'tpu'"),
        (lambda x: wf.to_device([1, 2]), "not `list`"),
        (lambda x: wf.to_device(np.array(["a"])), "holds <U1"),
        (lambda x: wf.to_device(TABLE.astype(">i8")), "holds >i8"),
        (lambda x: wf.to_device(Foreign(TABLE.T), copy=False), "not contiguous"),
        (lambda x: wf.to_device(TABLE, copy="no"), "`copy` is True, False or None"),
        (lambda x: wf.DeviceArray(TABLE), "made by `to_device`"),
        (lambda x: x.copy_from(TABLE.T), r"is i64\[4,3,2\], but was given i64\[2,3,4\]"),
        (lambda x: x.copy_from(TABLE * 1.0), "was given f64"),
        (lambda x: x.reshape(5, -1), "cannot take the shape"),
        (lambda x: x.reshape(-1, -1, 24), "cannot take the shape"),
        (lambda x: x[:0].reshape(-1, 0), "cannot take the shape"),
        (lambda x: x[::0], "slices whose step is not 0"),
        (lambda x: x[[0, 1]], "index is made of integers"),
        (lambda x: x[0, True], "index is made of integers"),
        (lambda x: x[:1.0], "index is made of integers"),
        (lambda x: x.transpose(0, 0, 1), "is not each of its axes once"),
        (lambda x: x.transpose(0, 1, 3), "is not each of its axes once"),
        (lambda x: x.T.reshape(-1), "no view of it has the shape"),
    ],
)
def test_a_wrong_call_is_explained(attempt, message):
    with pytest.raises(wf.ArgumentError, match=message):
        attempt(wf.to_device(TABLE))


@pytest.mark.parametrize("shape", [2**55, (2**40, 2**40)])
def test_a_lack_of_memory(device, shape):
    with pytest.raises(wf.DeviceError, match="has no room for an array of"):
        wf.empty(shape, device=device)


@pytest.mark.standin
def test_a_full_gpu_has_room_again_once_an_array_is_dropped():
    size = open_device(0).memory_bytes * 2 // 3
    first = wf.empty(size, "u8", "cuda")
    with pytest.raises(wf.DeviceError, match="has no room"):
        wf.empty(size, "u8", "cuda")
    del first
    assert wf.empty(size, "u8", "cuda").nbytes == size


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_cpu_commits_only_what_is_written():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before, cache = resident_bytes(), wf.empty((128, 2 << 20), "u8")
    for row in cache:
        row[:1].copy_from(np.ones(1, np.uint8))
    assert resident_bytes() - before < cache.nbytes // 8


def test_ops_give_what_they_are_given(device):
    host = np.arange(8, dtype=np.float32)
    result = ops.residual_add(wf.to_device(host, device), wf.to_device(host, device))
    assert result.device.startswith(device)
    assert_same(result, 2 * host)


def test_ops_make_results_for_an_unknown_library(cuda):
    result = ops.reduce(Interface(DeviceMemory([[1, 2], [30, 40]])), "sum", axis=1)
    assert result.device == "cuda:0"
    assert_same(result, np.array([3, 70]))


@pytest.fixture(params=[True, False], ids=["pools", "no pools"])
def each_allocator(request, monkeypatch):
    monkeypatch.setattr(open_device(0), "has_pools", request.param)
    gc.collect()


@pytest.mark.standin
@pytest.mark.usefixtures("each_allocator")
def test_a_dropped_array_outlasts_its_kernel(add):
    total = pair(0, 0, "cuda")
    add(total, total, timeout=60)
    before = settled()["allocations"]
    arrays = [pair(step, 10, "cuda") for step in range(3)]
    with new_stream() as stream, standin.held(stream), standin.activity() as counts:
        while arrays:
            add(arrays.pop(), total, stream=stream)
    assert not counts["synchronisations"]
    assert_same(total, np.array([3, 30]))
    add(total, total, timeout=60)
    assert settled()["allocations"] == before


@pytest.mark.standin
@pytest.mark.usefixtures("each_allocator")
def test_nothing_waits_for_a_kernel_that_has_timed_out(add):
    array = pair(1, 2, "cuda")
    add(array, array, timeout=60)
    before, lent = settled()["allocations"], pair(3, 4, "cuda")
    lent.__dlpack__()
    with standin.held(LEGACY), standin.activity() as counts:
        with pytest.raises(wf.KernelFault, match="timeout"):
            add(array, array, timeout=0.001)
        del lent
        with pytest.raises(wf.DeviceError, match="still running"):
            wf.empty(2**55, device="cuda")
    assert not counts["synchronisations"]
    on_gpu("cuCtxSynchronize")
    add(array, array, timeout=60)
    assert settled()["allocations"] == before


@pytest.mark.standin
def test_a_wait_leaves_the_pool_some_memory_for_the_next_array():
    def pool(name, *value):
        attribute = getattr(driver.bindings().CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}")
        handle = on_gpu("cuDeviceGetMemPool", 0)
        if value:
            return on_gpu("cuMemPoolSetAttribute", handle, attribute, driver.bindings().cuuint64_t(*value))
        return int(on_gpu("cuMemPoolGetAttribute", handle, attribute))

    def idle_after_dropping(size):
        wf.empty(size, "u8", "cuda")
        on_gpu("cuCtxSynchronize")
        return pool("RESERVED_MEM_CURRENT") - pool("USED_MEM_CURRENT")

    weights = wf.empty(2 << 30, "u8", "cuda")
    assert idle_after_dropping(64 << 20) >= 64 << 20
    del weights
    assert idle_after_dropping(1 << 30) <= 256 << 20
    ours = pool("RELEASE_THRESHOLD")
    pool("RELEASE_THRESHOLD", 2**63)  # as another library would
    assert idle_after_dropping(1 << 30) >= 1 << 30
    pool("RELEASE_THRESHOLD", ours)


@pytest.mark.standin
def test_copies_follow_a_kernel_on_another_stream(add):
    x, total = pair(1, 2, "cuda"), pair(10, 20, "cuda")
    add(x, total, timeout=60)
    with new_stream() as stream, held_briefly(stream):
        add(x, total, stream=stream)
        x.copy_from(np.array([0, 0]))
        assert_same(total, np.array([12, 24]))


@pytest.mark.standin
@pytest.mark.parametrize("is_pinned", [False, True])
def test_host_memory_may_be_changed_as_soon_as_it_is_copied(is_pinned):
    address = int(on_gpu("cuMemAllocHost", 16))
    pinned, array = np.ctypeslib.as_array((ctypes.c_int64 * 2).from_address(address)), pair(0, 0, "cuda")
    source = pinned if is_pinned else np.empty_like(pinned)
    with held_briefly(LEGACY):
        source[:] = 5
        array.copy_from(source)
        source[:] = 6
    assert_same(array, np.array([5, 5]))
    on_gpu("cuMemFreeHost", address)


@pytest.mark.standin
def test_ten_thousand_do_not_leak():
    before = settled()["allocations"]
    for size in range(10_000):
        wf.empty(size, "u8", "cuda")[1:]
    assert standin.live_resources()["allocations"] == before


@pytest.mark.standin
def test_few_dropped_arrays_that_were_lent_wait_to_be_freed():
    before = settled()
    for _ in range(200):
        wf.empty(1, device="cuda").__dlpack__()
        assert standin.live_resources()["allocations"] <= before["allocations"] + 64
    wf.empty(300 << 20, "u8", "cuda").__dlpack__()
    assert standin.live_resources()["bytes"] == before["bytes"]


@pytest.mark.parametrize("dtype", TYPES)
def test_numpy_borrows_it(dtype):
    array = wf.to_device(TABLE.astype(dtype))
    np.from_dlpack(array[1])[2] = 99
    np.from_dlpack(array, copy=True)[:] = 0
    expected = TABLE.astype(dtype)
    expected[1, 2] = 99
    for view, wanted in ((array, expected), (array[:0], expected[:0]), (array[3][0][1], expected[3, 0, 1, ...])):
        np.testing.assert_array_equal(np.from_dlpack(view), wanted, strict=True)


def test_what_a_capsule_says(device):
    array = wf.empty((2, 4), "bf16", device)
    address, place = describe(array).address, (producers.CPU if device == "cpu" else producers.CUDA, 0)
    assert array.__dlpack_device__() == place
    assert unpacked(array[1].__dlpack__(max_version=(2, 0))) == (1, 0, address + 8, place, (producers.BFLOAT, 16, 1))
    _, flags, copied, where, _ = unpacked(array.__dlpack__(max_version=(1, 0), copy=True))
    assert (flags, where) == (producers.IS_COPIED, place) and copied != address
    assert all('"dltensor"' in repr(array.__dlpack__(max_version=old)) for old in (None, (0, 8)))
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(producers.METAL, 0))
    with pytest.raises(ValueError, match="`stream` must be None"):
        array.__dlpack__(stream=0)


def test_a_gpu_lends_the_host_a_copy(cuda):
    array = wf.to_device(TABLE, cuda)
    np.testing.assert_array_equal(np.from_dlpack(array, device="cpu"), TABLE)
    with pytest.raises(BufferError, match="only a copy"):
        np.from_dlpack(array, device="cpu", copy=False)


@pytest.mark.standin
def test_a_borrowers_stream_follows_ours_and_its_work_outlasts_the_loan():
    array, fresh, target = pair(1, 2, "cuda"), pair(3, 4, "cuda"), DeviceMemory([0, 0])
    with new_stream() as stream:
        with standin.held(LEGACY):
            array.copy_from(fresh)
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
            on_gpu("cuMemcpyDtoDAsync", target.address, unpacked(capsule)[2], 16, stream)
        assert target.read(stream) == [3, 4]
        with standin.held(stream):
            on_gpu("cuMemcpyDtoDAsync", target.address, unpacked(capsule)[2] + 8, 8, stream)
            del array, capsule
        assert target.read(stream) == [4, 4]


def test_the_cuda_array_interface(add, cuda):
    array, borrower = wf.to_device(TABLE, cuda), Interface(DeviceMemory([0]))
    borrower.__cuda_array_interface__ = array[1][2].__cuda_array_interface__
    add(np.array([100, 200]), borrower)
    assert array.numpy()[1, 2].tolist() == [110, 211]


@pytest.mark.parametrize(
    "borrow", [np.from_dlpack, lambda x: x.__dlpack__(), lambda x: x.__dlpack__(max_version=(1, 0))]
)
def test_the_memory_lasts_as_long_as_the_loan(borrow):
    host = np.arange(3)
    alive, loans = weakref.ref(host), [borrow(wf.to_device(host, copy=False))]
    del host
    assert alive() is not None
    with pytest.raises(ZeroDivisionError):
        print(loans.pop(), 1 / 0)  # the loan ends while the exception is pending
    assert alive() is None


def test_loans_may_be_left_at_exit(device):
    code = f"""import sys, warpforth as wf
assert not {{"numpy", "llvmlite"}} & set(sys.modules)
import numpy as np
array = wf.empty(3, device={device!r})
sys.loans = [array.__dlpack__(), array.__dlpack__(max_version=(1, 0)), np.from_dlpack(array, device="cpu")]
sys.loans.append(sys.loans)"""
    result = python(code)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.torch
@pytest.mark.parametrize("name", ["bfloat16", "float16", "int64"])
def test_pytorch_borrows_it_and_lends_to_it(name):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(6).reshape(2, 3).to(getattr(torch, name))
    array = wf.empty((2, 3), tensor.dtype)
    array.copy_from(tensor)
    assert torch.equal(torch.from_dlpack(array.__dlpack__()), tensor)
    torch.from_dlpack(array[1]).mul_(2)
    wf.to_device(tensor, copy=False).copy_from(array)
    assert tensor.tolist() == [[0, 1, 2], [6, 8, 10]]


@pytest.mark.parametrize(
    "use", [bool, lambda x: x[0] == 0, lambda x: x[0] != np.int64(0), lambda x: 0 in x, lambda x: x == x[:]]
)
def test_its_values_are_never_judged_unread(use):
    x = wf.to_device(np.zeros(1, np.int64), "cpu")
    with pytest.raises(TypeError, match=r"with `numpy\(\)`"):
        use(x)
    assert x in [None, "x", x] and {x: 1}[x] == 1


@pytest.mark.parametrize("shape", ["", b"ab", {3, 2}, {3: 2}])
def test_not_every_iterable_is_a_shape(shape):
    with pytest.raises(wf.ArgumentError, match="a shape is integers"):
        wf.empty(shape)


def test_an_array_is_no_answer_to_copy():
    with pytest.raises(wf.ArgumentError, match="`copy` is True, False or None"):
        wf.to_device(np.ones(2), copy=np.ones(2))


def test_a_copy_that_is_lent_does_not_pass_for_the_original():
    data = np.arange(2)
    with pytest.raises(wf.ArgumentError, match="only as a copy"):
        wf.to_device(Exporter(data.ctypes.data, (2,), flags=producers.IS_COPIED), copy=False)


@pytest.mark.standin
def test_a_copy_into_another_librarys_memory_has_ended_when_it_returns():
    memory, source = DeviceMemory([0, 0]), pair(3, 4, "cuda")
    with new_stream() as theirs, held_briefly(LEGACY):
        wf.to_device(Interface(memory), copy=False).copy_from(source)
        assert memory.read(theirs) == [3, 4]

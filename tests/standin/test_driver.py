"""The driver API: what it does, and what it refuses."""

import contextlib
import ctypes
import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    NON_BLOCKING,
    DriverError,
    call,
    cu,
    fetch,
    launch,
    load,
    loaded,
    new_event,
    new_stream,
    on_device,
    ptx_kernel,
    status,
)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

Function = cu.CUfunction_attribute
Pointer = cu.CUpointer_attribute
DYNAMIC_SHARED = Function.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

# Waits until the first word is not zero, and then copies it to the second.
GATE = ptx_kernel("""wait: ld.volatile.global.u32 %r1, [%rd0];
    setp.eq.u32 %p0, %r1, 0;
    @%p0 bra wait;
    st.global.u32 [%rd0+4], %r1;""")


@contextlib.contextmanager
def held(words: int, stream):
    """Keeps a kernel running on `stream` for the length of the block, after which it stores 7."""
    with loaded(GATE) as gate, new_stream(NON_BLOCKING) as side:
        launch(gate, words, stream=stream)
        try:
            yield
        finally:
            call(cu.cuMemsetD32Async, words, 7, 1, side)


def test_the_device_says_what_it_is():
    assert call(cu.cuDeviceGetCount) == 1
    assert call(cu.cuDeviceGetName, 64, 0).partition(b"\0")[0].decode() == standin.DEVICE_NAME
    assert status(cu.cuDeviceGet, 1) == "INVALID_DEVICE"
    # From the table of compute capabilities in NVIDIA's programming guide.
    limits = {
        "COMPUTE_CAPABILITY_MAJOR": 9,
        "COMPUTE_CAPABILITY_MINOR": 0,
        "WARP_SIZE": 32,
        "MAX_THREADS_PER_BLOCK": 1024,
        "MAX_BLOCK_DIM_Z": 64,
        "MAX_GRID_DIM_X": 2**31 - 1,
        "MAX_GRID_DIM_Y": 65535,
        "MAX_SHARED_MEMORY_PER_BLOCK": 48 * 1024,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 227 * 1024,
    }
    for name, value in limits.items():
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        assert call(cu.cuDeviceGetAttribute, attribute, 0) == value, name


def test_errors_have_names_and_descriptions():
    error = cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    assert call(cu.cuGetErrorName, error) == error.name.encode()
    assert call(cu.cuGetErrorString, error) == b"out of memory"


def test_calls_need_a_context_that_is_current_in_their_thread(context):
    def in_new_thread():
        assert int(call(cu.cuCtxGetCurrent)) == 0
        assert status(cu.cuMemAlloc, 8) == "INVALID_CONTEXT"
        assert status(cu.cuStreamCreate, 0) == "INVALID_CONTEXT"
        assert status(cu.cuModuleLoadData, ptx_kernel("").encode()) == "INVALID_CONTEXT"
        assert status(cu.cuCtxPopCurrent) == "INVALID_CONTEXT"
        call(cu.cuCtxSetCurrent, context)
        assert status(cu.cuCtxSynchronize) == "SUCCESS"
        assert int(call(cu.cuCtxPopCurrent)) == int(context)
        assert status(cu.cuCtxSynchronize) == "INVALID_CONTEXT"

    with ThreadPoolExecutor(1) as pool:
        pool.submit(in_new_thread).result()


def test_fresh_memory_holds_garbage_that_the_host_cannot_read():
    pointer = int(call(cu.cuMemAlloc, 100))
    assert pointer % 256 == 0
    assert fetch(pointer, 100, np.uint8).all()
    # The kernel reports a bad address in a system call, where a plain read would crash the test.
    reader, writer = os.pipe()
    with pytest.raises(OSError, match="Bad address"):
        os.write(writer, (ctypes.c_char * 1).from_address(pointer))
    os.close(reader)
    os.close(writer)
    call(cu.cuMemFree, pointer)


def test_copies_and_fills():
    expected = np.arange(32, dtype=np.uint8)
    with on_device(expected) as pointer:
        call(cu.cuMemcpyDtoD, pointer, pointer + 27, 5)
        call(cu.cuMemsetD8, pointer + 7, 200, 3)
        call(cu.cuMemsetD16, pointer + 12, 0x0102, 2)
        call(cu.cuMemsetD32, pointer + 20, 0x03040506, 2)
        expected[:5] = expected[27:]
        expected[7:10] = 200
        expected[12:16] = [2, 1] * 2
        expected[20:28] = [6, 5, 4, 3] * 2
        np.testing.assert_array_equal(fetch(pointer, 32, np.uint8), expected)


def test_bad_sizes_and_pointers_are_refused():
    host = np.zeros(16, np.uint8)
    with on_device(host[:8]) as pointer:
        assert status(cu.cuMemcpyHtoD, pointer, host.ctypes.data, 9) == "INVALID_VALUE"
        assert status(cu.cuMemcpyDtoH, host.ctypes.data, pointer + 1, 8) == "INVALID_VALUE"
        assert status(cu.cuMemcpyHtoD, host.ctypes.data, pointer, 8) == "INVALID_VALUE"
        assert status(cu.cuMemsetD32, pointer + 2, 0, 1) == "INVALID_VALUE"
        assert status(cu.cuMemFree, pointer + 1) == "INVALID_VALUE"
    assert status(cu.cuMemFree, pointer) == "INVALID_VALUE"
    assert status(cu.cuMemcpyDtoH, host.ctypes.data, pointer, 8) == "INVALID_VALUE"
    assert status(cu.cuMemAlloc, 0) == "INVALID_VALUE"
    assert status(cu.cuMemAlloc, call(cu.cuDeviceTotalMem, 0) + 1) == "OUT_OF_MEMORY"


def test_pointers_can_be_asked_about(context):
    host = np.zeros(24, np.uint8)
    with on_device(host) as pointer:
        base, size = call(cu.cuMemGetAddressRange, pointer + 5)
        assert (int(base), size) == (pointer, 24)
        assert call(cu.cuPointerGetAttribute, Pointer.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer) == 0
        owner = call(cu.cuPointerGetAttribute, Pointer.CU_POINTER_ATTRIBUTE_CONTEXT, pointer)
        assert int(owner) == int(context)
    asked = status(cu.cuPointerGetAttribute, Pointer.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, host.ctypes.data)
    assert asked == "INVALID_VALUE"


def test_live_resources_are_counted():
    gc.collect()
    before = standin.live_resources()
    with on_device(np.zeros(3)), loaded(ptx_kernel("")), new_stream(), new_event(), new_event():
        added = {name: count - before[name] for name, count in standin.live_resources().items()}
    expected = {"allocations": 1, "bytes": 24, "modules": 1, "streams": 1, "events": 2}
    assert added == expected | {"graphs": 0, "executable_graphs": 0}


def test_stale_handles_are_refused():
    with loaded(ptx_kernel("")) as function:
        with new_stream() as stream, new_event() as event:
            pass
        assert status(cu.cuEventQuery, event) == "INVALID_HANDLE"
        with pytest.raises(DriverError, match="INVALID_HANDLE"):
            launch(function, 0, stream=stream)
    with pytest.raises(DriverError, match="INVALID_HANDLE"):
        launch(function, 0)


def test_functions_and_their_parameters():
    parameters = ".param .u8 a, .param .u64 p, .param .u16 b, .param .f32 c"
    module = load(ptx_kernel("").replace(".param .u64 p", parameters))
    assert status(cu.cuModuleGetFunction, module, b"other") == "NOT_FOUND"
    function = call(cu.cuModuleGetFunction, module, b"k")
    assert [call(cu.cuFuncGetParamInfo, function, i) for i in range(4)] == [(0, 1), (8, 8), (16, 2), (20, 4)]
    assert status(cu.cuFuncGetParamInfo, function, 4) == "INVALID_VALUE"
    call(cu.cuModuleUnload, module)


@pytest.mark.parametrize(
    ("directives", "shape"),
    [
        ("", {"block": (1025,)}),
        ("", {"block": (33, 32)}),
        ("", {"block": (1, 1, 65)}),
        ("", {"block": (0,)}),
        ("", {"grid": (0,)}),
        ("", {"grid": (2**31,)}),
        ("", {"grid": (1, 65536)}),
        (".maxntid 64", {"block": (13, 5)}),
        (".reqntid 8, 8", {"block": (64,)}),
    ],
)
def test_launch_limits(directives, shape):
    with loaded(ptx_kernel("", directives=directives)) as function:
        with pytest.raises(DriverError, match="INVALID_VALUE"):
            launch(function, 0, **shape)
        launch(function, 0, block=(8, 8))  # a refused launch is not sticky
        call(cu.cuCtxSynchronize)


def test_shared_memory_past_48_kib_needs_the_opt_in():
    with loaded(ptx_kernel(".shared .b8 tile[1024]; st.shared.u8 [tile], 1;")) as function:
        assert call(cu.cuFuncGetAttribute, Function.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function) == 1024
        launch(function, 0, shared=47 * 1024)
        with pytest.raises(DriverError, match="INVALID_VALUE"):
            launch(function, 0, shared=47 * 1024 + 1)
        assert status(cu.cuFuncSetAttribute, function, DYNAMIC_SHARED, 226 * 1024 + 1) == "INVALID_VALUE"
        call(cu.cuFuncSetAttribute, function, DYNAMIC_SHARED, 226 * 1024)
        assert call(cu.cuFuncGetAttribute, DYNAMIC_SHARED, function) == 226 * 1024
        launch(function, 0, shared=226 * 1024)
        call(cu.cuCtxSynchronize)


def test_launches_are_asynchronous():
    with on_device(np.zeros(2, np.uint32)) as words, new_stream() as stream:
        with new_event() as start, new_event() as end:
            call(cu.cuEventRecord, start, stream)
            call(cu.cuEventSynchronize, start)
            with held(words, stream):
                call(cu.cuEventRecord, end, stream)
                time.sleep(0.01)
                assert status(cu.cuStreamQuery, stream) == "NOT_READY"
                assert status(cu.cuEventQuery, end) == "NOT_READY"
                assert status(cu.cuEventElapsedTime, start, end) == "NOT_READY"
            call(cu.cuEventSynchronize, end)
            assert status(cu.cuStreamQuery, stream) == "SUCCESS"
            assert call(cu.cuEventElapsedTime, start, end) >= 10
        assert fetch(words, 2, np.uint32).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("flags", "waits_for_event", "seen"), [(0, False, 7), (NON_BLOCKING, False, 0), (NON_BLOCKING, True, 7)]
)
def test_streams_are_ordered_only_as_cuda_promises(flags, waits_for_event, seen):
    with on_device(np.zeros(3, np.uint32)) as words, new_stream(flags) as stream, new_event() as event:
        with held(words, 0):
            if waits_for_event:
                call(cu.cuEventRecord, event, 0)
                call(cu.cuStreamWaitEvent, stream, event, 0)
            call(cu.cuMemcpyDtoDAsync, words + 8, words + 4, 4, stream)
            if seen:
                time.sleep(0.01)
            else:
                call(cu.cuStreamSynchronize, stream)
        assert fetch(words, 3, np.uint32).tolist() == [7, 7, seen]


def test_a_contexts_event_follows_every_stream(context):
    with new_stream(NON_BLOCKING) as stream, new_event() as event:
        with standin.held(stream):
            call(cu.cuCtxRecordEvent, context, event)
            call(cu.cuStreamSynchronize, 0)
            assert status(cu.cuEventQuery, event) == "NOT_READY"
        call(cu.cuEventSynchronize, event)


def test_an_asynchronous_copy_reads_even_pageable_memory_late():
    host = np.uint32([5])
    with on_device(np.zeros(3, np.uint32)) as words, new_stream() as stream:
        with held(words, stream):
            call(cu.cuMemcpyHtoDAsync, words + 8, host.ctypes.data, 4, stream)
            host[0] = 6
        assert fetch(words, 3, np.uint32)[2] == 6


def test_elapsed_time_needs_two_recorded_events_with_timing():
    with new_event() as timed, new_event(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING) as untimed:
        assert status(cu.cuEventElapsedTime, timed, timed) == "INVALID_HANDLE"
        call(cu.cuEventRecord, timed, 0)
        call(cu.cuEventRecord, untimed, 0)
        call(cu.cuCtxSynchronize)
        assert status(cu.cuEventElapsedTime, timed, untimed) == "INVALID_HANDLE"

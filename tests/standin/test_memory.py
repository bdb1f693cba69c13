"""Pinned, pooled and very large allocations."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    call,
    compile_cuda,
    cu,
    fetch,
    launch,
    loaded,
    on_device,
    pinned_words,
    ptx_kernel,
    status,
)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def test_pinned_memory_is_copied_when_the_stream_gets_there():
    with pinned_words(2) as host, on_device(np.zeros(1, np.uint32)) as word:
        host[:] = 5, 0
        with standin.held(0):
            call(cu.cuMemcpyHtoDAsync, word, host.ctypes.data, 4, 0)
            call(cu.cuMemcpyAsync, host.ctypes.data + 4, word, 4, 0)
            host[0] = 6
            assert host[1] == 0
        call(cu.cuStreamSynchronize, 0)
        assert host[1] == 6
        assert status(cu.cuMemcpyDtoH, host.ctypes.data + 6, word, 4) == "INVALID_VALUE"


def test_a_kernel_reaches_pinned_memory():
    with pinned_words(2) as host, loaded(ptx_kernel("st.global.u32 [%rd0], 9;")) as function:
        launch(function, int(call(cu.cuMemHostGetDevicePointer, host.ctypes.data + 4, 0)))
        call(cu.cuCtxSynchronize)
        assert host[1] == 9
        assert status(cu.cuMemFree, host.ctypes.data) == "INVALID_VALUE"
    pageable = np.zeros(1)
    assert status(cu.cuMemHostGetDevicePointer, pageable.ctypes.data, 0) == "INVALID_VALUE"
    assert status(cu.cuMemFreeHost, pageable.ctypes.data) == "INVALID_VALUE"


def test_the_attributes_of_each_kind_of_memory(context):
    def ask(pointer):
        names = ("MEMORY_TYPE", "DEVICE_ORDINAL", "CONTEXT")
        attributes = [getattr(cu.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}") for name in names]
        return [int(value) for value in call(cu.cuPointerGetAttributes, len(names), attributes, pointer)]

    host, device = cu.CUmemorytype.CU_MEMORYTYPE_HOST, cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    pageable, pooled = np.zeros(2), int(call(cu.cuMemAllocAsync, 8, 0))
    with pinned_words(1) as pinned, on_device(pageable) as plain:
        assert ask(plain + 3) == [device, 0, int(context)]
        assert ask(pinned.ctypes.data) == [host, 0, int(context)]
        assert ask(pooled) == [device, 0, 0]
        call(cu.cuMemFreeAsync, pooled, 0)
        assert ask(pageable.ctypes.data)[::2] == ask(pooled)[::2] == [0, 0]
        assert status(cu.cuMemFreeAsync, pooled, 0) == "INVALID_VALUE"


def test_the_pool_keeps_what_its_threshold_allows():
    def attribute(name):
        return getattr(cu.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}")

    def amounts():
        names = ("USED_MEM_CURRENT", "RESERVED_MEM_CURRENT")
        return [int(call(cu.cuMemPoolGetAttribute, pool, attribute(name))) for name in names]

    pool = call(cu.cuDeviceGetDefaultMemPool, 0)
    threshold = call(cu.cuMemPoolGetAttribute, pool, attribute("RELEASE_THRESHOLD"))
    call(cu.cuMemPoolTrimTo, pool, 0)
    (used, _), (free, _) = amounts(), call(cu.cuMemGetInfo)
    pointer = call(cu.cuMemAllocAsync, 1000, 0)
    assert (amounts(), call(cu.cuMemGetInfo)[0]) == ([used + 1000] * 2, free - 1000)
    call(cu.cuMemPoolSetAttribute, pool, attribute("RELEASE_THRESHOLD"), cu.cuuint64_t(used + 600))
    call(cu.cuMemFreeAsync, pointer, 0)
    call(cu.cuStreamSynchronize, 0)
    assert amounts() == [used, used + 600]
    assert status(cu.cuMemPoolSetAttribute, pool, attribute("USED_MEM_HIGH"), cu.cuuint64_t(1)) == "INVALID_VALUE"
    call(cu.cuMemPoolSetAttribute, pool, attribute("RELEASE_THRESHOLD"), threshold)


def test_many_gibibytes_cost_only_what_is_written():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    count, garbage = 2**31 + 8, 0x7F7F7F7F
    with loaded(compile_cuda('extern "C" __global__ void k(int* a, long long i) { a[i] = a[i - 1] + 1; }')) as function:
        before = resident_bytes()
        array = int(call(cu.cuMemAlloc, 4 * count))
        launch(function, array, np.int64(count - 1))
        assert fetch(array + 4 * (count - 2), 2, np.int32).tolist() == [garbage, garbage + 1]
        assert (fetch(array, 8, np.int32) == garbage).all()
        call(cu.cuMemsetD32, array + 4, 0, count - 2)
        assert fetch(array, 2048, np.int32).tolist() == [garbage] + [0] * 2047
        assert fetch(array + 4 * (count - 2048), 2048, np.int32).tolist() == [0] * 2047 + [garbage + 1]
        assert resident_bytes() - before < 100 << 20
        call(cu.cuMemFree, array)

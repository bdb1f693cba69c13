"""Callers' streams, and the controls by which a test sees what ran where."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    NON_BLOCKING,
    call,
    cu,
    fetch,
    launch,
    loaded,
    new_event,
    new_stream,
    on_device,
    ptx_kernel,
    status,
)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

LEGACY, PER_THREAD = 1, 2
COPY_FIRST_WORD = ptx_kernel("ld.global.u32 %r1, [%rd0]; st.global.u32 [%rd0+4], %r1;")


@pytest.mark.parametrize(
    ("producer", "consumer", "ordered"),
    [
        ("own", "own", True),
        ("own", "other", False),
        ("own", LEGACY, False),
        (LEGACY, "own", False),
        (0, LEGACY, True),
        (LEGACY, PER_THREAD, True),
        (PER_THREAD, LEGACY, True),
        (PER_THREAD, "blocking", False),
    ],
)
@pytest.mark.parametrize("waits_for_event", [False, True])
def test_a_hold_exposes_a_launch_on_the_wrong_stream(producer, consumer, ordered, waits_for_event):
    with (
        on_device(np.zeros(2, np.uint32)) as words,
        loaded(COPY_FIRST_WORD) as function,
        new_stream(NON_BLOCKING) as own,
        new_stream(NON_BLOCKING) as other,
        new_stream() as blocking,
        new_event() as event,
    ):
        streams = {"own": own, "other": other, "blocking": blocking}
        producer, consumer = streams.get(producer, producer), streams.get(consumer, consumer)
        with standin.held(producer):
            call(cu.cuMemsetD32Async, words, 7, 1, producer)
            if waits_for_event:
                call(cu.cuEventRecord, event, producer)
                call(cu.cuStreamWaitEvent, consumer, event, 0)
            launch(function, words, stream=consumer)
            assert status(cu.cuStreamQuery, producer) == "NOT_READY"
        call(cu.cuCtxSynchronize)
        assert fetch(words, 2, np.uint32).tolist() == [7, 7 * (ordered or waits_for_event)]


def test_only_a_wait_for_held_work_ends_the_hold():
    with new_stream(NON_BLOCKING) as stream, standin.held(stream):
        call(cu.cuStreamSynchronize, LEGACY)
        assert status(cu.cuStreamQuery, stream) == "NOT_READY"
        call(cu.cuStreamSynchronize, stream)


def test_each_thread_has_its_own_per_thread_stream(context):
    def query():
        call(cu.cuCtxSetCurrent, context)
        return status(cu.cuStreamQuery, PER_THREAD)

    with ThreadPoolExecutor(1) as pool, standin.held(PER_THREAD):
        assert (query(), pool.submit(query).result()) == ("NOT_READY", "SUCCESS")


def test_a_stream_knows_its_context(context):
    with new_stream(NON_BLOCKING) as stream, ThreadPoolExecutor(1) as pool:
        for handle in (0, LEGACY, PER_THREAD, stream):
            assert int(call(cu.cuStreamGetCtx, handle)) == int(context)
            assert int(call(cu.cuStreamGetDevice, handle)) == 0
            assert call(cu.cuStreamGetFlags, handle) == (handle is stream)
        assert int(pool.submit(call, cu.cuStreamGetCtx, stream).result()) == int(context)
        assert pool.submit(status, cu.cuStreamGetCtx, LEGACY).result() == "INVALID_CONTEXT"
    assert status(cu.cuStreamGetCtx, stream) == "INVALID_HANDLE"


def test_activity_is_counted():
    gc.collect()
    host = np.zeros(2, np.uint32)
    with loaded(COPY_FIRST_WORD) as function, new_stream(NON_BLOCKING) as stream:
        on_legacy = standin.launches_on(LEGACY)
        with standin.activity() as counts:
            words = int(call(cu.cuMemAllocAsync, 8, stream))
            call(cu.cuMemcpyHtoDAsync, words, host.ctypes.data, 8, stream)
            call(cu.cuMemsetD32Async, words, 7, 1, stream)
            launch(function, words, stream=stream)
            call(cu.cuMemcpyAsync, words, words + 4, 4, stream)
        assert counts == {"allocations": 1, "copies_to_device": 1, "fills": 1, "launches": 1, "copies_on_device": 1}
        assert (standin.launches_on(stream), standin.launches_on(0)) == (1, on_legacy)
        with standin.activity() as counts:
            call(cu.cuMemcpyDtoHAsync, host.ctypes.data, words, 8, stream)
            call(cu.cuMemFreeAsync, words, stream)
            call(cu.cuStreamSynchronize, stream)
        assert counts == {"copies_to_host": 1, "synchronisations": 1, "frees": 1}
    assert host.tolist() == [7, 7]

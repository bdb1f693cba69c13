"""Stream capture: what it records, and which calls invalidate it, by cuda.h and the programming guide."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    ADD_TO_FIRST_WORD,
    NON_BLOCKING,
    call,
    cu,
    fetch,
    launch,
    loaded,
    name_of,
    new_event,
    new_stream,
    on_device,
    pinned_words,
    status,
)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context", "paused_collector")]

LEGACY, PER_THREAD = 1, 2
GLOBAL, THREAD_LOCAL, RELAXED = cu.CUstreamCaptureMode
UNSUPPORTED, INVALIDATED = "STREAM_CAPTURE_UNSUPPORTED", "STREAM_CAPTURE_INVALIDATED"


@pytest.fixture
def scene(context):
    """Two idle non-blocking streams, an event recorded outside any capture, device words and a kernel."""
    with (
        on_device(np.zeros(2, np.uint32)) as words,
        loaded(ADD_TO_FIRST_WORD) as add,
        new_stream(NON_BLOCKING) as stream,
        new_stream(NON_BLOCKING) as other,
        new_event() as event,
        ThreadPoolExecutor(1, initializer=cu.cuCtxSetCurrent, initargs=[context]) as thread,
    ):
        call(cu.cuEventRecord, event, other)
        call(cu.cuCtxSynchronize)
        host = np.zeros(2, np.uint32)
        yield SimpleNamespace(
            context=context, words=words, add=add, stream=stream, other=other, event=event, thread=thread, host=host
        )


def state(stream):
    return call(cu.cuStreamIsCapturing, stream).name.removeprefix("CU_STREAM_CAPTURE_STATUS_")


def end(stream):
    """Ends a capture, discards its graph, and returns the status."""
    result, graph = cu.cuStreamEndCapture(stream)
    if not result:
        call(cu.cuGraphDestroy, graph)
    return name_of(result)


def order(stream, *, after):
    with new_event() as event:
        call(cu.cuEventRecord, event, after)
        return status(cu.cuStreamWaitEvent, stream, event, 0)


@contextlib.contextmanager
def thread_mode(mode):
    previous = call(cu.cuThreadExchangeStreamCaptureMode, mode)
    try:
        yield
    finally:
        assert call(cu.cuThreadExchangeStreamCaptureMode, previous) == mode


def test_captured_work_runs_at_each_replay_and_not_before(scene):
    with pinned_words(2) as host:
        with standin.activity() as counts, standin.capturing() as capture:
            call(cu.cuMemsetD32Async, scene.words + 4, 5, 1, capture.stream)
            launch(scene.add, scene.words, stream=capture.stream)
            call(cu.cuMemcpyDtoHAsync, host.ctypes.data, scene.words, 8, capture.stream)
        assert counts == {"synchronisations": 1}
        assert capture.nodes == ["memset", "kernel", "memcpy"]
        assert fetch(scene.words, 2, np.uint32).tolist() == [0, 0]
        with standin.activity() as counts:
            for stream in (None, scene.stream, capture.stream):
                capture.replay(stream)
        call(cu.cuCtxSynchronize)
        assert (host.tolist(), counts) == ([15, 5], {"graph_launches": 3})
    capture.close()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("extended", [False, True])
def test_parameters_are_copied_at_capture(scene, packed, extended):
    call(cu.cuMemsetD32, scene.words + 4, 3, 1)
    parameter, size = np.array([scene.words], np.uint64), np.array([8], np.uint64)
    table = np.array([parameter.ctypes.data], np.uint64)
    extra = np.array([1, parameter.ctypes.data, 2, size.ctypes.data, 0], np.uint64)
    parameters = (0, extra.ctypes.data) if packed else (table.ctypes.data, 0)
    with standin.capturing() as capture:
        if extended:
            config = cu.CUlaunchConfig()
            config.gridDimX = config.gridDimY = config.gridDimZ = 1
            config.blockDimX = config.blockDimY = config.blockDimZ = 1
            config.hStream = cu.CUstream(capture.stream)
            call(cu.cuLaunchKernelEx, config, scene.add, *parameters)
        else:
            call(cu.cuLaunchKernel, scene.add, 1, 1, 1, 1, 1, 1, 0, capture.stream, *parameters)
        parameter[0] = 0
    capture.replay()
    assert fetch(scene.words, 2, np.uint32).tolist() == [3, 3]
    capture.close()


def test_a_capture_begins_and_ends_once(scene):
    assert status(cu.cuStreamBeginCapture, 0, GLOBAL) == status(cu.cuStreamBeginCapture, LEGACY, RELAXED) == UNSUPPORTED
    for stream in (scene.stream, PER_THREAD):
        assert (state(stream), end(stream)) == ("NONE", "ILLEGAL_STATE")
        call(cu.cuStreamBeginCapture, stream, GLOBAL)
        assert status(cu.cuStreamBeginCapture, stream, GLOBAL) == "ILLEGAL_STATE"
        assert (state(stream), end(stream), state(stream)) == ("ACTIVE", "SUCCESS", "NONE")


def test_capture_info_names_the_capture_its_graph_and_its_last_nodes(scene):
    ids = set()
    for _ in range(2):
        call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
        launch(scene.add, scene.words, stream=scene.stream)
        launch(scene.add, scene.words, stream=scene.stream)
        _, identity, graph, last, _, count = call(cu.cuStreamGetCaptureInfo, scene.stream)
        assert (int(last[0]), count) == (int(call(cu.cuGraphGetNodes, graph, 2)[0][1]), 1)
        assert status(cu.cuGraphDestroy, graph) == "ILLEGAL_STATE"
        assert int(call(cu.cuStreamEndCapture, scene.stream)) == int(graph)
        call(cu.cuGraphDestroy, graph)
        ids.add(int(identity))
    assert len(ids) == 2


@pytest.mark.parametrize(("version", "outputs"), [(10010, 2), (11030, 5), (12030, 6)])
def test_each_version_of_capture_info_is_found_by_name(scene, version, outputs):
    address = ctypes.c_void_p()
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuGetProcAddress_v2(b"cuStreamGetCaptureInfo", ctypes.byref(address), version, 0, None) == 0
    capture_info = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * (1 + outputs))(address.value)
    values = [ctypes.c_uint64() for _ in range(outputs)]
    with standin.capturing() as capture:
        launch(scene.add, scene.words, stream=capture.stream)
        assert capture_info(capture.stream, *map(ctypes.byref, values)) == 0
        identity = int(call(cu.cuStreamGetCaptureInfo, capture.stream)[1])
    capture.close()
    assert [value.value for value in values[:2]] == [1, identity]
    assert outputs == 2 or values[-1].value == 1


@pytest.mark.parametrize("mode", [GLOBAL, THREAD_LOCAL, RELAXED])
def test_only_a_relaxed_capture_may_end_in_another_thread(scene, mode):
    call(cu.cuStreamBeginCapture, scene.stream, mode)
    ends = (scene.thread.submit(end, scene.stream).result(), end(scene.stream))
    assert ends == (("SUCCESS", "ILLEGAL_STATE") if mode == RELAXED else ("STREAM_CAPTURE_WRONG_THREAD", INVALIDATED))


@pytest.mark.parametrize("waits", [False, True])
def test_only_events_order_the_branches_of_a_capture(scene, waits):
    with standin.capturing() as capture:
        order(scene.other, after=capture.stream)
        assert state(scene.other) == "ACTIVE"
        call(cu.cuMemsetD32Async, scene.words + 4, 7, 1, scene.other)
        if waits:
            order(capture.stream, after=scene.other)
        launch(scene.add, scene.words, stream=capture.stream)
        order(capture.stream, after=scene.other)
    assert state(scene.other) == "NONE"
    capture.replay()
    assert fetch(scene.words, 2, np.uint32).tolist() == [7 if waits else 0, 7]
    capture.close()


@pytest.mark.parametrize(("has_work", "outcome"), [(True, "STREAM_CAPTURE_UNJOINED"), (False, "SUCCESS")])
def test_a_branch_with_work_must_be_joined(scene, has_work, outcome):
    call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
    order(scene.other, after=scene.stream)
    if has_work:
        launch(scene.add, scene.words, stream=scene.other)
    assert (end(scene.stream), state(scene.stream), state(scene.other)) == (outcome, "NONE", "NONE")


def test_a_capture_ends_on_the_stream_that_began_it(scene):
    call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
    order(scene.other, after=scene.stream)
    assert (end(scene.other), end(scene.stream)) == ("STREAM_CAPTURE_UNMATCHED", INVALIDATED)


def test_two_captures_cannot_merge(scene):
    for stream in (scene.stream, scene.other):
        call(cu.cuStreamBeginCapture, stream, GLOBAL)
    assert order(scene.stream, after=scene.other) == "STREAM_CAPTURE_MERGE"
    assert end(scene.stream) == end(scene.other) == INVALIDATED


def on_captured_event(use):
    def run(s):
        call(cu.cuEventRecord, s.event, s.stream)
        return use(s.event)

    return run


# Each takes the scene, whose `stream` is capturing.
CONFLICTS = {
    "query of the stream": (lambda s: cu.cuStreamQuery(s.stream), UNSUPPORTED),
    "wait for the stream": (lambda s: cu.cuStreamSynchronize(s.stream), UNSUPPORTED),
    "device of the stream": (lambda s: cu.cuStreamGetDevice(s.stream), UNSUPPORTED),
    "destruction of the stream": (lambda s: cu.cuStreamDestroy(s.stream), UNSUPPORTED),
    "wait for the context": (lambda s: cu.cuCtxSynchronize(), UNSUPPORTED),
    "event for the context": (lambda s: cu.cuCtxRecordEvent(s.context, s.event), UNSUPPORTED),
    "query of its event": (on_captured_event(cu.cuEventQuery), "CAPTURED_EVENT"),
    "wait for its event": (on_captured_event(cu.cuEventSynchronize), "CAPTURED_EVENT"),
    "time of its event": (on_captured_event(lambda event: cu.cuEventElapsedTime(event, event)), "CAPTURED_EVENT"),
    "legacy stream joins": (on_captured_event(lambda e: cu.cuStreamWaitEvent(LEGACY, e, 0)), "STREAM_CAPTURE_IMPLICIT"),
    "outside event": (lambda s: cu.cuStreamWaitEvent(s.stream, s.event, 0), "STREAM_CAPTURE_ISOLATION"),
    "pageable source": (lambda s: cu.cuMemcpyHtoDAsync(s.words, s.host.ctypes.data, 8, s.stream), UNSUPPORTED),
    "pageable target": (lambda s: cu.cuMemcpyDtoHAsync(s.host.ctypes.data, s.words, 8, s.stream), UNSUPPORTED),
    "free of outside memory": (lambda s: cu.cuMemFreeAsync(s.words, s.stream), "INVALID_VALUE"),
    "bad launch": (lambda s: cu.cuLaunchKernel(s.add, 0, 1, 1, 1, 1, 1, 0, s.stream, 0, 0), "INVALID_VALUE"),
}


@pytest.mark.parametrize(("conflict", "error"), CONFLICTS.values(), ids=CONFLICTS)
def test_a_conflicting_call_invalidates_even_a_relaxed_capture(scene, conflict, error):
    call(cu.cuStreamBeginCapture, scene.stream, RELAXED)
    with thread_mode(RELAXED):
        result = name_of(conflict(scene)[0])
    assert (result, state(scene.stream), end(scene.stream)) == (error, "INVALIDATED", INVALIDATED)


def test_an_invalidated_capture_refuses_all_work_until_it_ends(scene):
    call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
    order(scene.other, after=scene.stream)
    call(cu.cuEventRecord, scene.event, scene.stream)
    cu.cuStreamQuery(scene.stream)

    def use(stream):
        return {
            status(cu.cuMemsetD32Async, scene.words, 7, 1, stream),
            status(cu.cuEventRecord, scene.event, stream),
            status(cu.cuStreamWaitEvent, stream, scene.event, 0),
            status(cu.cuStreamSynchronize, stream),
        }

    assert use(scene.stream) == use(scene.other) == {INVALIDATED}
    assert status(cu.cuStreamWaitEvent, PER_THREAD, scene.event, 0) == "INVALID_VALUE"
    assert (end(scene.stream), fetch(scene.words, 1, np.uint32)[0]) == (INVALIDATED, 0)
    assert use(scene.stream) == use(scene.other) == {"SUCCESS"}


def test_a_captured_event_is_useless_until_it_is_recorded_again(scene):
    call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
    call(cu.cuEventRecord, scene.event, scene.stream)
    assert end(scene.stream) == "SUCCESS"
    assert status(cu.cuEventQuery, scene.event) == "CAPTURED_EVENT"
    assert status(cu.cuStreamWaitEvent, scene.other, scene.event, 0) == "INVALID_VALUE"
    call(cu.cuEventRecord, scene.event, scene.stream)
    call(cu.cuEventSynchronize, scene.event)


LEGACY_USES = {
    "fill": lambda s: cu.cuMemsetD32(s.words, 7, 1),
    "blocking copy": lambda s: cu.cuMemcpyDtoH(s.host.ctypes.data, s.words, 8),
    "event": lambda s: cu.cuEventRecord(s.event, LEGACY),
    "query": lambda s: cu.cuStreamQuery(0),
}


@pytest.mark.parametrize("use", LEGACY_USES.values(), ids=LEGACY_USES)
@pytest.mark.parametrize("blocking", [False, True])
def test_the_legacy_stream_is_unusable_while_a_blocking_stream_captures(scene, use, blocking):
    with new_stream(0 if blocking else NON_BLOCKING) as stream:
        call(cu.cuStreamBeginCapture, stream, RELAXED)
        seen = (status(cu.cuStreamIsCapturing, LEGACY), state(stream), name_of(use(scene)[0]), end(stream))
    implicit = "STREAM_CAPTURE_IMPLICIT"
    assert seen == (
        (implicit, "ACTIVE", implicit, INVALIDATED) if blocking else ("SUCCESS", "ACTIVE", *["SUCCESS"] * 2)
    )


def allocation_status(allocate, free, *arguments):
    result, memory = allocate(8, *arguments)
    if not result:
        call(free, memory)
    return name_of(result)


@pytest.mark.parametrize(
    ("capture_mode", "caller", "allowed_thread_modes"),
    [
        (GLOBAL, "same thread", [RELAXED]),
        (GLOBAL, "other thread", [THREAD_LOCAL, RELAXED]),
        (THREAD_LOCAL, "same thread", [RELAXED]),
        (THREAD_LOCAL, "other thread", [GLOBAL, THREAD_LOCAL, RELAXED]),
        (RELAXED, "same thread", [GLOBAL, THREAD_LOCAL, RELAXED]),
        (RELAXED, "other thread", [GLOBAL, THREAD_LOCAL, RELAXED]),
    ],
)
def test_the_modes_decide_who_may_make_an_unsafe_call(scene, capture_mode, caller, allowed_thread_modes):
    def allocate(mode):
        with thread_mode(mode):
            return allocation_status(cu.cuMemAlloc, cu.cuMemFree)

    for mode in (GLOBAL, THREAD_LOCAL, RELAXED):
        call(cu.cuStreamBeginCapture, scene.stream, capture_mode)
        result = allocate(mode) if caller == "same thread" else scene.thread.submit(allocate, mode).result()
        expected = ("SUCCESS", "SUCCESS") if mode in allowed_thread_modes else (UNSUPPORTED, INVALIDATED)
        assert (result, end(scene.stream)) == expected, mode


def test_each_unsafe_call_is_refused_and_then_allowed_in_relaxed_mode(scene):
    graph = call(cu.cuGraphCreate, 0)
    pool = call(cu.cuDeviceGetMemPool, 0)
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    calls = [
        (cu.cuEventQuery, scene.event),
        (cu.cuEventSynchronize, scene.event),
        (cu.cuEventElapsedTime, scene.event, scene.event),
        (cu.cuStreamQuery, scene.other),
        (cu.cuStreamSynchronize, scene.other),
        (cu.cuStreamSynchronize, LEGACY),
        (cu.cuMemcpyHtoD, scene.words, scene.host.ctypes.data, 8),
        (cu.cuMemFree, call(cu.cuMemAlloc, 8)),
        (cu.cuMemFreeHost, call(cu.cuMemHostAlloc, 8, 0)),
        (cu.cuMemFreeAsync, call(cu.cuMemAllocAsync, 8, LEGACY), LEGACY),
        (cu.cuMemPoolTrimTo, pool, 0),
        (cu.cuMemPoolSetAttribute, pool, threshold, call(cu.cuMemPoolGetAttribute, pool, threshold)),
        (cu.cuModuleUnload, call(cu.cuModuleLoadData, ADD_TO_FIRST_WORD.encode() + b"\0")),
        (cu.cuGraphExecDestroy, call(cu.cuGraphInstantiate, graph, 0)),
        (cu.cuGraphDestroy, graph),
    ]
    attempts = [(status, *each) for each in calls] + [
        (allocation_status, cu.cuMemHostAlloc, cu.cuMemFreeHost, 0),
        (allocation_status, cu.cuMemAllocAsync, cu.cuMemFree, scene.other),
    ]
    for attempt, *arguments in attempts:
        for mode, expected in [(GLOBAL, (UNSUPPORTED, INVALIDATED)), (RELAXED, ("SUCCESS", "SUCCESS"))]:
            call(cu.cuStreamBeginCapture, scene.stream, mode)
            assert (attempt(*arguments), end(scene.stream)) == expected, arguments


def test_safe_calls_leave_a_global_capture_alone(scene):
    with standin.capturing() as earlier:
        launch(scene.add, scene.words, stream=earlier.stream)
    call(cu.cuStreamBeginCapture, scene.stream, GLOBAL)
    module = call(cu.cuModuleLoadData, ADD_TO_FIRST_WORD.encode() + b"\0")
    function = call(cu.cuModuleGetFunction, module, b"k")
    call(cu.cuFuncSetAttribute, function, cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)
    call(cu.cuPointerGetAttribute, cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, scene.words)
    call(cu.cuStreamGetCtx, scene.stream)
    call(cu.cuMemsetD32Async, scene.words + 4, 2, 1, scene.other)
    launch(function, scene.words, stream=scene.other)
    earlier.replay(scene.other)
    with new_stream(NON_BLOCKING) as third:
        assert order(third, after=scene.other) == "SUCCESS"
    earlier.close()
    assert end(scene.stream) == "SUCCESS"
    call(cu.cuModuleUnload, module)
    assert fetch(scene.words, 2, np.uint32).tolist() == [4, 2]


def test_the_helper_reports_a_failed_capture_and_prefers_the_error_of_its_block(scene):
    with pytest.raises(RuntimeError, match="CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"), standin.capturing():
        cu.cuEventQuery(scene.event)
    with pytest.raises(KeyError), standin.capturing():
        raise KeyError(cu.cuEventQuery(scene.event))
    with standin.capturing("relaxed", blocking=True) as capture:
        call(cu.cuEventQuery, scene.event)
        assert status(cu.cuStreamIsCapturing, LEGACY) == "STREAM_CAPTURE_IMPLICIT"
    capture.close()

"""Graphs and executable graphs: building, launching, their memory, and how long things live."""

import contextlib
import ctypes
import threading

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
    load,
    loaded,
    new_stream,
    on_device,
    start,
    status,
)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context", "paused_collector")]

GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
AUTO_FREE = cu.CUgraphInstantiate_flags.CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
GARBAGE = 0x7F7F7F7F


@pytest.fixture
def words():
    with on_device(np.array([0, 3], np.uint32)) as address:
        yield address


@pytest.fixture
def add():
    with loaded(ADD_TO_FIRST_WORD) as function:
        yield function


@pytest.fixture
def graph():
    handle = call(cu.cuGraphCreate, 0)
    yield handle
    cu.cuGraphDestroy(handle)


@contextlib.contextmanager
def instantiated(graph, flags=0):
    executable = call(cu.cuGraphInstantiate, graph, flags)
    try:
        yield executable
    finally:
        call(cu.cuGraphExecDestroy, executable)


def kernel_node(function, address, threads=1):
    node = cu.CUDA_KERNEL_NODE_PARAMS()
    node.func = function
    node.gridDimX = node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1
    node.blockDimX = threads
    node.kernelParams = ((address,), (ctypes.c_void_p,))
    return node


@pytest.mark.parametrize(("linked", "expected"), [(True, [5, 5]), (False, [3, 5])])
def test_only_dependencies_order_the_nodes(context, words, add, graph, linked, expected):
    fill = cu.CUDA_MEMSET_NODE_PARAMS()
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = words + 4, 5, 4, 1, 1
    first = call(cu.cuGraphAddMemsetNode, graph, [], 0, fill, context)
    dependencies = [first] if linked else []
    call(cu.cuGraphAddKernelNode, graph, dependencies, len(dependencies), kernel_node(add, words))
    with instantiated(graph) as executable:
        call(cu.cuGraphLaunch, executable, 0)
    assert fetch(words, 2, np.uint32).tolist() == expected


def test_nodes_are_listed_with_their_types(context, words, add, graph):
    copy = cu.CUDA_MEMCPY3D()
    copy.srcMemoryType = copy.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    copy.srcDevice, copy.dstDevice, copy.srcXInBytes = words, words, 4
    copy.WidthInBytes, copy.Height, copy.Depth = 4, 1, 1
    first = call(cu.cuGraphAddMemcpyNode, graph, [], 0, copy, context)
    call(cu.cuGraphAddKernelNode, graph, [first], 1, kernel_node(add, words))
    assert call(cu.cuGraphGetNodes, graph, 0)[1] == 2
    nodes, count = call(cu.cuGraphGetNodes, graph, 3)
    assert [call(cu.cuGraphNodeGetType, node).name[19:] for node in nodes[:count]] == ["MEMCPY", "KERNEL"]
    with instantiated(graph) as executable:
        call(cu.cuGraphLaunch, executable, 0)
    assert fetch(words, 2, np.uint32).tolist() == [6, 3]


def test_bad_nodes_and_stale_handles_are_refused(words, add, graph):
    other = call(cu.cuGraphCreate, 0)
    foreign = call(cu.cuGraphAddKernelNode, other, [], 0, kernel_node(add, words))
    own = call(cu.cuGraphAddKernelNode, graph, [], 0, kernel_node(add, words))
    with instantiated(other) as executable:
        refusals = [
            status(cu.cuGraphAddKernelNode, graph, [foreign], 1, kernel_node(add, words)),
            status(cu.cuGraphAddKernelNode, graph, [own, own], 2, kernel_node(add, words)),
            status(cu.cuGraphAddKernelNode, graph, [], 0, kernel_node(add, words, threads=1025)),
        ]
    call(cu.cuGraphDestroy, other)
    refusals += [
        status(cu.cuGraphLaunch, executable, 0),
        status(cu.cuGraphInstantiate, other, 0),
        status(cu.cuGraphNodeGetType, foreign),
    ]
    assert refusals == ["INVALID_VALUE"] * 6


def test_a_launch_outlives_its_graph_and_ignores_later_nodes(words, add, graph):
    call(cu.cuGraphAddKernelNode, graph, [], 0, kernel_node(add, words))
    with standin.held(0):
        with instantiated(graph) as executable:
            call(cu.cuGraphAddKernelNode, graph, [], 0, kernel_node(add, words))
            call(cu.cuGraphDestroy, graph)
            call(cu.cuGraphLaunch, executable, 0)
        assert status(cu.cuStreamQuery, 0) == "NOT_READY"
    assert fetch(words, 2, np.uint32).tolist() == [3, 3]


def test_a_launch_follows_the_previous_launch_on_any_stream(words, add, graph):
    call(cu.cuGraphAddKernelNode, graph, [], 0, kernel_node(add, words))
    with instantiated(graph) as executable, new_stream(NON_BLOCKING) as stream, standin.held(0):
        call(cu.cuMemsetD32, words + 4, 7, 1)
        call(cu.cuGraphLaunch, executable, 0)
        call(cu.cuGraphLaunch, executable, stream)
    call(cu.cuCtxSynchronize)
    assert fetch(words, 2, np.uint32).tolist() == [14, 7]


def test_a_graph_launch_cannot_be_captured_and_instantiation_is_unsafe(words, graph):
    with instantiated(graph) as executable:
        for attempt in (lambda stream: cu.cuGraphLaunch(executable, stream), lambda _: cu.cuGraphInstantiate(graph, 0)):
            with pytest.raises(RuntimeError, match="INVALIDATED"), standin.capturing() as capture:
                assert status(attempt, capture.stream) == "STREAM_CAPTURE_UNSUPPORTED"


def test_a_graph_allocates_fresh_memory_at_each_launch(words):
    before = standin.live_resources()["allocations"]
    with standin.capturing() as capture:
        scratch = int(call(cu.cuMemAllocAsync, 4, capture.stream))
        call(cu.cuMemcpyDtoDAsync, words, scratch, 4, capture.stream)
        call(cu.cuMemsetD32Async, scratch, 9, 1, capture.stream)
        call(cu.cuMemcpyDtoDAsync, words + 4, scratch, 4, capture.stream)
        call(cu.cuMemFreeAsync, scratch, capture.stream)
    assert capture.nodes == ["mem_alloc", "memcpy", "memset", "memcpy", "mem_free"]
    for _ in range(2):
        capture.replay()
        assert fetch(words, 2, np.uint32).tolist() == [GARBAGE, 9]
    assert (status(cu.cuMemFree, scratch), standin.live_resources()["allocations"]) == ("INVALID_VALUE", before)
    capture.close()
    assert status(cu.cuMemGetAddressRange, scratch) == "NOT_FOUND"


def test_memory_that_a_graph_leaves_allocated_is_the_callers_to_free(words):
    with new_stream(NON_BLOCKING) as stream:
        call(cu.cuStreamBeginCapture, stream, GLOBAL)
        result = int(call(cu.cuMemAllocAsync, 4, stream))
        call(cu.cuMemsetD32Async, result, 9, 1, stream)
        graph = call(cu.cuStreamEndCapture, stream)
    assert status(cu.cuMemFreeAsync, result, 0) == "INVALID_VALUE"
    with instantiated(graph) as executable:
        assert status(cu.cuGraphInstantiate, graph, 0) == "INVALID_VALUE"
        assert [status(cu.cuGraphLaunch, executable, 0) for _ in range(2)] == ["SUCCESS", "INVALID_VALUE"]
        call(cu.cuMemFreeAsync, result, 0)
        call(cu.cuGraphLaunch, executable, 0)
    with instantiated(graph, AUTO_FREE) as executable:
        call(cu.cuGraphLaunch, executable, 0)
    call(cu.cuGraphDestroy, graph)
    assert fetch(result, 1, np.uint32).tolist() == [9]
    call(cu.cuMemFree, result)


def test_a_user_object_lives_as_long_as_a_graph_an_executable_or_a_launch_holds_it(graph):
    destroyed = threading.Event()
    destroy = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: destroyed.set())
    no_sync = cu.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
    handle = call(cu.cuUserObjectCreate, 0, cu.CUhostFn(ctypes.cast(destroy, ctypes.c_void_p).value), 1, no_sync)
    call(cu.cuUserObjectRetain, handle, 1)
    call(cu.cuGraphRetainUserObject, graph, handle, 1, cu.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE)
    assert [status(cu.cuUserObjectRelease, handle, count) for count in (2, 1)] == ["INVALID_VALUE", "SUCCESS"]
    with standin.held(0):
        with instantiated(graph) as executable:
            call(cu.cuGraphDestroy, graph)
            call(cu.cuGraphLaunch, executable, 0)
        assert not destroyed.wait(0.05)
    assert destroyed.wait(60)


def test_graphs_and_driver_calls_are_counted(words, graph):
    before = standin.live_resources()
    with standin.driver_calls() as calls:
        other = call(cu.cuGraphCreate, 0)
        with instantiated(graph), instantiated(graph):
            after = standin.live_resources()
        call(cu.cuGraphDestroy, other)
    assert {name: after[name] - before[name] for name in after if after[name] != before[name]} == {
        "graphs": 1,
        "executable_graphs": 2,
    }
    assert calls == {"cuGraphCreate": 1, "cuGraphInstantiateWithFlags": 2, "cuGraphExecDestroy": 2, "cuGraphDestroy": 1}


def replay_after_losing_each_resource():
    """A fault ends a context, so each case has a device of its own."""
    for device, lost in enumerate(["nothing", "module", "kernel's memory", "copy's memory", "graph's memory"]):
        start(device)
        module, words, source = load(ADD_TO_FIRST_WORD), int(call(cu.cuMemAlloc, 8)), int(call(cu.cuMemAlloc, 8))
        with standin.capturing(device=device) as capture:
            scratch = int(call(cu.cuMemAllocAsync, 8, capture.stream))
            call(cu.cuMemcpyDtoDAsync, scratch, source, 8, capture.stream)
            call(cu.cuMemFreeAsync, scratch, capture.stream)
            function = call(cu.cuModuleGetFunction, module, b"k")
            launch(function, scratch if lost == "graph's memory" else words, stream=capture.stream)
        if lost == "module":
            call(cu.cuModuleUnload, module)
        call(cu.cuMemFree, {"kernel's memory": words, "copy's memory": source}.get(lost, 0))
        capture.replay()
        print(status(cu.cuCtxSynchronize))


def test_a_graph_faults_on_freed_memory_and_on_an_unloaded_module(isolated):
    assert isolated(replay_after_losing_each_resource, DEVICES=5).split() == ["SUCCESS"] + ["ILLEGAL_ADDRESS"] * 4


def reset_with_graphs():
    start()
    executable = call(cu.cuGraphInstantiate, call(cu.cuGraphCreate, 0), 0)
    call(cu.cuStreamBeginCapture, call(cu.cuStreamCreate, 0), GLOBAL)
    call(cu.cuDevicePrimaryCtxReset, 0)
    start()
    print(any(standin.live_resources().values()), status(cu.cuGraphLaunch, executable, 0), status(cu.cuMemAlloc, 8))


def test_a_reset_destroys_graphs_and_captures(isolated):
    assert isolated(reset_with_graphs).split() == ["False", "INVALID_VALUE", "SUCCESS"]

"""The CUDA runtime. Whatever poisons a process runs in one of its own."""

import gc
import re

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime.producers import new_stream, on_gpu, settled
from tests.support import python
from warpforth.runtime.devices.cuda import device as cuda_device
from warpforth.runtime.devices.cuda import faults, memory, ptx_files, releases
from warpforth.runtime.devices.cuda.driver import call

FILL = "\\! kernel fill\n\\! param A i64[4]\n\\! param AT i64\n\\! grid 1\n7 TID-X AT + CELLS A + !"
# Stores its first param's value in its second, after loading the whole word that holds byte AT of the first.
ADDRESS_OF = """.version 7.0
.target sm_75
.address_size 64
.visible .entry address_of(.param .u64 array, .param .u64 out, .param .s64 at) {
    .reg .b64 %array, %out, %at;
    .reg .b32 %word;
    .reg .pred %is_empty;
    ld.param.u64 %array, [array];
    ld.param.u64 %out, [out];
    ld.param.s64 %at, [at];
    st.global.u64 [%out], %array;
    setp.lt.s64 %is_empty, %at, 0;
    @%is_empty ret;
    add.s64 %at, %array, %at;
    and.b64 %at, %at, -4;
    ld.volatile.global.u32 %word, [%at];
    ret;
}"""
PRELUDE = f"""
import os, numpy as np, warpforth as wf
kernel, a = wf.compile({FILL!r}), np.zeros(4, np.int64)
def attempt(launch):
    try:
        result = launch()
        print("ran on", result.device, a.tolist(), flush=True)
    except wf.WarpForthError as error:
        print(type(error).__name__, getattr(error, "line", None), repr(str(error)), flush=True)
"""


def attempts(code, **environment):
    done = python(PRELUDE + code, **{"WARPFORTH_DEVICE": "cuda"} | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_fault_is_located_and_then_explains_itself(cuda):
    fault, after, on_cpu = attempts(
        "attempt(lambda: kernel(a, 2**40)); attempt(lambda: kernel(a, 0)); attempt(lambda: kernel(a, 1, device='cpu'))"
    )
    assert fault.startswith("KernelFault 5") and "CUDA_ERROR_ILLEGAL_ADDRESS" in fault
    assert after.startswith("DeviceError") and "`fill` faulted on cuda:0" in after and "restart the process" in after
    assert on_cpu == "ran on cpu [0, 7, 0, 0]"


def test_a_fork_after_initialisation_is_explained(cuda):
    _, child, parent = attempts("""
attempt(lambda: kernel(a, 0))
if os.fork() == 0:
    attempt(lambda: kernel(a, 0, device="auto"))
    os._exit(0)
os.wait()
attempt(lambda: kernel(a, 1))
""")
    assert child.startswith("DeviceError") and "'spawn'" in child
    assert parent == "ran on cuda:0 [7, 7, 0, 0]"


def test_a_fork_is_explained_to_what_the_child_inherits(cuda):
    lines = attempts("""
array = wf.to_device(a)
with wf.record() as recording:
    kernel(array, 0)
result = kernel(array, 1)
if os.fork() == 0:
    for use in (recording.replay, array.numpy, lambda: array.copy_from(a), lambda: result.seconds):
        attempt(use)
    os._exit(0)
os.wait()
""")
    assert [line.startswith("DeviceError") and "'spawn'" in line for line in lines] == [True] * 4


@pytest.mark.standin
def test_every_error_that_ends_a_context_is_known():
    entries = re.findall(r"/\*\*((?:(?!\*/).)*)\*/\s*CUDA_ERROR_(\w+)", standin.cuda_header().read_text("utf-8"), re.S)
    assert {name for text, name in entries if "relaunched" in text} | {"ASSERT"} == set(faults.STICKY)


@pytest.mark.standin
def test_another_gpus_stream_is_refused():
    refused, ran = attempts(
        """
from tests.runtime.producers import on_gpu
stream, array = on_gpu("cuStreamCreate", 1, gpu=1), wf.to_device(a, "cuda:0")
attempt(lambda: kernel(array, 0, stream=stream))
attempt(lambda: kernel(a, 0, stream=stream, device="cuda:1"))
""",
        STANDIN_DEVICES="2",
    )
    assert refused.startswith("ArgumentError") and "stream's GPU" in refused
    assert ran == "ran on cuda:1 [7, 0, 0, 0]"


def test_a_fork_after_compiling_is_fine(cuda):
    code = "kernel.ptx()\nif os.fork() == 0:\n    attempt(lambda: kernel(a, 0))\n    os._exit(0)\nos.wait()"
    assert attempts(code) == ["ran on cuda:0 [7, 0, 0, 0]"]


def test_the_callers_context_and_stream_are_respected(cuda):
    data, before = np.zeros(4, np.int64), int(cuda_device.open_device(0) and call("cuCtxGetCurrent"))
    with cuda_device.open_device(0).context.current():
        stream = call("cuStreamCreate", 1)
    for at, given in enumerate([stream, int(stream)]):
        wf.compile(FILL)(data, at, device=cuda, stream=given)
    assert data.tolist() == [7, 7, 0, 0]
    assert int(call("cuCtxGetCurrent")) == before
    with cuda_device.open_device(0).context.current():
        call("cuStreamDestroy", stream)


def test_the_drivers_log_is_in_the_error(cuda):
    ptx = wf.compile(FILL).ptx().replace("ret;", "frobnicate;")
    with pytest.raises(wf.DeviceError, match=r"(?s)INVALID_PTX.*frobnicate"):
        cuda_device.open_device(0).load_ptx(ptx, "fill", 0)


def test_a_missing_device(cuda):
    with pytest.raises(wf.DeviceError, match="no cuda:99"):
        wf.compile(FILL)(np.zeros(4, np.int64), 0, device="cuda:99")


@pytest.mark.standin
def test_launches_leak_nothing_and_a_module_goes_with_its_kernel():
    data, kernel = np.zeros(4, np.int64), wf.compile(FILL)
    kernel(data, 2, device="cuda")
    before = settled()
    kernel(data, 1, device="cuda")
    assert standin.live_resources() == before
    for number in range(8):
        wf.compile(FILL.replace("7 TID", f"{number + 10} TID"))(data, 0, device="cuda")
    assert settled() == before


@pytest.mark.standin
@pytest.mark.parametrize(
    ("setting", "call", "start", "text"),
    [
        ({"STANDIN_DEVICES": "0"}, "kernel(a, 0)", "DeviceError", "sees no GPU"),
        ({"STANDIN_DEVICES": "0"}, "kernel(a, 0, device='auto')", "ran on cpu", "[7, 0, 0, 0]"),
        ({"STANDIN_DEVICES": "2"}, "kernel(a, 0, device='cuda:1')", "ran on cuda:1", "[7, 0, 0, 0]"),
        ({"STANDIN_ARCH": "75"}, "kernel(a, 0, device='auto')", "ran on cuda:0", "[7, 0, 0, 0]"),
        ({"STANDIN_ARCH": "120"}, "kernel(a, 0)", "ran on cuda:0", "[7, 0, 0, 0]"),
        ({"STANDIN_ARCH": "121", "STANDIN_DRIVER_VERSION": "12080"}, "kernel(a, 0)", "DeviceError", "too old"),
        ({"STANDIN_DRIVER_VERSION": "12020"}, "kernel(a, 0)", "DeviceError", "for CUDA 12.2"),
        ({"STANDIN_MEMORY": "16"}, "kernel(a, 0)", "DeviceError", "no room for an array of 32 bytes"),
        ({"STANDIN_MAX_THREADS": "64"}, "kernel[1, 128](a, 0)", "ArgumentError", "only 64 threads"),
    ],
)
def test_other_machines(setting, call, start, text):
    (line,) = attempts(f"attempt(lambda: {call})", **setting)
    assert line.startswith(start) and text in line


@pytest.mark.standin
def test_a_kernel_that_cannot_be_stopped_is_explained():
    timeout, after = attempts(r"""
forever = wf.compile("\\! kernel forever\n\\! param A i64[4]\nBEGIN A @ 1 + A ! BARRIER 0 UNTIL")
attempt(lambda: forever(a, timeout=0.05))
attempt(lambda: kernel(a, 0))
""")
    assert timeout.startswith("KernelFault") and "error[timeout]" in timeout
    assert after.startswith("DeviceError") and "still running" in after


def test_a_fault_is_not_blamed_on_one_that_only_the_cpu_minds(cuda):
    source = FILL.replace("7 TID-X AT +", "1 AT / DROP 7 AT 1099511627776 +")
    (fault,) = attempts(f"attempt(lambda: wf.compile({source!r})(a, 0))")
    assert fault.startswith("KernelFault None") and "error[out-of-bounds]" in fault and "divides by zero" in fault


def address_on_gpu(array):
    out = np.zeros(1, np.uint64)
    args = [array, out, np.array(array.nbytes - 1)]
    ptx_files.launch(ADDRESS_OF, "address_of", args, (1, 1, 1), (1, 1, 1), cuda_device.open_device(0), None)
    return int(out[0])


@pytest.mark.parametrize(("start", "size"), [(0, 1), (1, 1), (3, 2), (8, 8), (15, 18)])
def test_a_copy_is_aligned_as_its_original_and_covers_whole_words(cuda, start, size):
    whole = np.arange(64, dtype=np.uint8)
    part = whole[start : start + size]
    assert address_on_gpu(part) % 16 == part.ctypes.data % 16
    assert whole.tolist() == list(range(64))


def test_an_empty_array_needs_no_memory(cuda):
    assert address_on_gpu(np.zeros((3, 0))) == 0


@pytest.mark.standin
def test_a_repeated_launch_creates_nothing():
    kernel, data = wf.compile(FILL), np.zeros(4, np.int64)
    kernel(data, 0, device="cuda")
    settled()
    data[0] = 5
    with standin.driver_calls() as calls:
        kernel(data, 1, device="cuda")
    assert not calls.keys() & {"cuMemAlloc", "cuMemFree", "cuEventCreate", "cuEventDestroy"}
    assert (calls["cuLaunchKernelEx"], data.tolist()) == (1, [5, 7, 0, 0])


@pytest.mark.standin
def test_idle_memory_is_bounded(monkeypatch):
    gpu = cuda_device.open_device(0)
    monkeypatch.setattr(gpu.resources, "idle_blocks", memory.IdleBlocks(memory.most_idle_bytes(16 * 4096)))
    before = standin.live_resources()
    for sizes in (range(1, 100), range(500, 5000, 500)):
        for size in sizes:
            address_on_gpu(np.zeros(size, np.uint8))
        after = standin.live_resources()
        assert after["allocations"] - before["allocations"] <= 64 and after["bytes"] - before["bytes"] <= 4096


@pytest.mark.standin
def test_idle_memory_gives_way_to_a_large_array():
    code = f"kernel(a, 0); attempt(lambda: wf.compile({FILL.replace('[4]', '[128]')!r})(np.zeros(128, np.int64), 0))"
    assert attempts(code, STANDIN_MEMORY="1024") == ["ran on cuda:0 [7, 0, 0, 0]"]


@pytest.mark.standin
def test_dropped_kernels_are_unloaded_in_batches_and_never_behind_a_busy_stream(monkeypatch):
    data, before = wf.to_device(np.zeros(4, np.int64), "cuda"), settled()["modules"]
    monkeypatch.setattr(releases, "_SECONDS_TO_WAIT_FOR_IDLE", 0.01)
    with new_stream() as other, standin.held(other), standin.activity() as counts:
        on_gpu("cuMemsetD8Async", data._view.address, 0, 1, other)
        for _ in range(70):
            wf.compile(FILL)(data, 0)
            gc.collect()
    assert (counts["synchronisations"], standin.live_resources()["modules"]) == (0, before + 70)
    monkeypatch.setattr(releases, "_SECONDS_TO_WAIT_FOR_IDLE", 30)
    wf.compile(FILL)(data, 0)
    assert standin.live_resources()["modules"] == before + 1

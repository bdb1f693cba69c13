"""Faults, forks and settings. Each lasts as long as its process, so each scenario gets its own."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    NON_BLOCKING,
    DriverError,
    call,
    cu,
    in_child,
    launch,
    load,
    on_device,
    ptx_kernel,
    run,
    start,
    status,
)

pytestmark = pytest.mark.standin

LOW = "setp.lt.u32 %p0, %r0, 32;"
FEW = "setp.lt.u32 %p0, %r0, 4;"
TILE = ".shared .align 16 .b8 s[32];"
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1},"

# The body of a kernel that is given 8 bytes, the error, and a part of the explanation.
FAULTS = [
    ("st.global.u32 [%rd0+8], 1;", "ILLEGAL_ADDRESS", "write of 4 bytes at .global"),
    ("ld.u8 %r1, [%rd0+-1];", "ILLEGAL_ADDRESS", "read of 1 bytes at generic"),
    ("mov.u64 %rd1, 0; ld.global.u32 %r1, [%rd1];", "ILLEGAL_ADDRESS", "address 0x0 in k, line 8"),
    (".shared .u8 s[63]; st.shared.u8 [%r0], 1; mov.u32 %r1, s;", "ILLEGAL_ADDRESS", "thread (63,0,0)"),
    (".local .u32 a; st.local.u32 [a+4], 1;", "ILLEGAL_ADDRESS", ".local"),
    (".shared .u32 s; cvta.shared.u64 %rd1, s; st.shared.u32 [%rd1], 1;", "ILLEGAL_ADDRESS", ".shared"),
    ("ld.global.u32 %r1, [%rd0+2];", "MISALIGNED_ADDRESS", "misaligned read"),
    ("ld.global.v2.u16 {%h0, %h1}, [%rd0+2];", "MISALIGNED_ADDRESS", "misaligned read"),
    ("ld.global.nc.u32 %r1, [%rd0]; st.global.u8 [%rd0+3], 1;", "LAUNCH_FAILED", "that ld.global.nc has read"),
    ("red.global.add.u32 [%rd0+4], 1; ld.global.nc.u64 %rd1, [%rd0];", "LAUNCH_FAILED", "the launch has written"),
    ('.pragma "used_bytes_mask 0xf0f"; ld.global.v2.u64 {%rd1, %rd2}, [%rd0];', "ILLEGAL_ADDRESS", "read of 1 bytes"),
    ('.pragma "used_bytes_mask 0xf"; ld.global.u64 %rd1, [%rd0+4];', "MISALIGNED_ADDRESS", "misaligned read"),
    ("trap;", "LAUNCH_FAILED", "trap"),
    (f"{LOW} @%p0 ret; bar.sync 0;", "LAUNCH_FAILED", "aligned barrier"),
    (f"{LOW} @%p0 bar.sync 0; @!%p0 bar.sync 0;", "LAUNCH_FAILED", "aligned barrier"),
    (f"{LOW} @%p0 barrier.sync 0; @!%p0 barrier.sync 1;", "LAUNCH_FAILED", "deadlock"),
    ("bar.warp.sync 1;", "LAUNCH_FAILED", "its own mask"),
    ("shfl.sync.idx.b32 %r1, %r0, 0, 31, 0xFFFF;", "LAUNCH_FAILED", "shfl.sync by a lane missing from its own mask"),
    (f"{FEW} @%p0 bar.warp.sync -1; bar.sync 0;", "LAUNCH_FAILED", "live lanes 0xfffffff0 that never arrive"),
    (f"{FEW} @%p0 vote.sync.any.pred %p1, %p0, -1; @!%p0 bar.warp.sync -1;", "LAUNCH_FAILED", "deadlock"),
    (f"{FEW} @%p0 bar.warp.sync 31; @!%p0 bar.warp.sync -1;", "LAUNCH_FAILED", "deadlock"),
    (f"{TILE} {FEW} @%p0 ret; {LDMATRIX} [s];", "LAUNCH_FAILED", "ldmatrix without all 32 lanes"),
    (f"{TILE} {FEW} @%p0 {LDMATRIX} [s]; @!%p0 {LDMATRIX} [s];", "LAUNCH_FAILED", "deadlock: ldmatrix"),
    (f"{TILE} {LDMATRIX} [s+8];", "MISALIGNED_ADDRESS", "misaligned read of 16 bytes"),
    (f"{TILE} ld.shared.v2.u64 {{%rd1, %rd2}}, [s+8];", "MISALIGNED_ADDRESS", "misaligned read of 16 bytes"),
    (f"{TILE} cp.async.ca.shared.global [s], [%rd0+4], 8, 4;", "MISALIGNED_ADDRESS", "misaligned read"),
    (f"{TILE} cp.async.ca.shared.global [s+4], [%rd0], 8;", "MISALIGNED_ADDRESS", "misaligned write"),
    (f"{TILE} cp.async.cg.shared.global [s], [%rd0], 16, 9;", "ILLEGAL_ADDRESS", "read of 9 bytes"),
    (f"{TILE} cp.async.ca.shared.global [s], [%rd0], 4, %r0;", "LAUNCH_FAILED", "source size"),
    ("red.global.add.u32 [%rd0+2], 1;", "MISALIGNED_ADDRESS", "misaligned write"),
    (".local .u32 a; cvta.local.u64 %rd1, a; red.add.u32 [%rd1], 1;", "INVALID_ADDRESS_SPACE", ".local memory"),
]


def provoke(body: str):
    start()
    function = call(cu.cuModuleGetFunction, load(ptx_kernel(body)), b"k")
    pointer = int(call(cu.cuMemAlloc, 8))
    launch(function, pointer, block=(64,))
    first = status(cu.cuCtxSynchronize)
    later = [status(cu.cuCtxSynchronize), status(cu.cuMemAlloc, 8), status(cu.cuMemFree, pointer)]
    call(cu.cuDevicePrimaryCtxRelease, 0)
    print(first, *later, status(cu.cuDevicePrimaryCtxRetain, 0))


def provoke_all():
    for body, _, _ in FAULTS:
        in_child(provoke, body)  # a fork before cuInit is sound, and far cheaper than a new Python
        print("---")


def test_faults_come_late_and_stay(isolated):
    reports = isolated(provoke_all, VERBOSE=1).split("---\n")[:-1]
    for (body, error, explanation), report in zip(FAULTS, reports, strict=True):
        assert explanation in report, body
        assert report.splitlines()[-1].split() == [error] * 5, body


def live_and_fork():
    print(status(cu.cuDeviceGetCount))
    start()
    in_child(lambda: print(status(cu.cuInit, 0), status(cu.cuMemAlloc, 8)))
    print(status(cu.cuMemAlloc, 8))
    call(cu.cuDevicePrimaryCtxRelease, 0)
    print(status(cu.cuMemAlloc, 8), standin.live_resources()["allocations"])


def test_nothing_works_before_init_after_a_fork_or_after_the_last_release(isolated):
    assert isolated(live_and_fork).splitlines() == [
        "NOT_INITIALIZED",
        "NOT_INITIALIZED NOT_INITIALIZED",
        "SUCCESS",
        "CONTEXT_IS_DESTROYED 0",
    ]


def initialise():
    print(status(cu.cuInit, 0))


def test_no_devices(isolated):
    assert isolated(initialise, DEVICES=0) == "NO_DEVICE\n"


def test_a_mistyped_setting_stops_the_process(isolated):
    with pytest.raises(AssertionError, match="bad value for STANDIN_ARCH: 'sm_80'"):
        isolated(initialise, ARCH="sm_80")


def check_small_old_machine():
    start()
    minor = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    print(call(cu.cuDriverGetVersion), call(cu.cuDeviceGetAttribute, minor, 0), call(cu.cuDeviceTotalMem, 0))
    with on_device(np.zeros(600, np.uint8)):
        print(status(cu.cuMemAlloc, 401))
    for version, target, threads in [("8.2", 86, 256), ("8.3", 86, 1), ("8.2", 89, 1), ("8.2", 86, 257)]:
        try:
            run(ptx_kernel("", version=version, target=f"sm_{target}"), np.zeros(1), block=(threads,))
            print("SUCCESS")
        except DriverError as error:
            print(str(error).partition(":")[0])


def test_settings_describe_another_machine(isolated):
    output = isolated(check_small_old_machine, ARCH=86, DRIVER_VERSION=12020, MEMORY=1000, MAX_THREADS=256)
    assert output.splitlines() == [
        "12020 6 1000",
        "OUT_OF_MEMORY",
        "SUCCESS",
        "UNSUPPORTED_PTX_VERSION",
        "INVALID_PTX",
        "LAUNCH_OUT_OF_RESOURCES",
    ]


def describe_architecture():
    start()
    attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    function = call(cu.cuModuleGetFunction, load(ptx_kernel("", target="sm_80")), b"k")
    print(max(kib for kib in range(256) if status(cu.cuFuncSetAttribute, function, attribute, 1024 * kib) == "SUCCESS"))
    print(status(cu.cuModuleLoadData, ptx_kernel("", version="8.0", target="sm_90a").encode() + b"\0"))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("arch", "kib"), [(80, 163), (89, 99), (90, 227), (120, 99)])
def test_each_architecture_has_its_shared_memory_and_only_one_has_sm_90a(isolated, arch, kib):
    assert isolated(describe_architecture, ARCH=arch).split() == [str(kib), "SUCCESS" if arch == 90 else "INVALID_PTX"]


def use_pooled_memory(mistake: str, copying: bool):
    start()
    function = call(cu.cuModuleGetFunction, load(ptx_kernel("st.global.u8 [%rd0], 1;")), b"k")
    owner, user = (call(cu.cuStreamCreate, NON_BLOCKING) for _ in range(2))
    with standin.held(owner if mistake == "early" else user):
        pointer = int(call(cu.cuMemAllocAsync, 1, owner))
        if mistake != "early":
            call(cu.cuStreamSynchronize, owner)
        if copying:
            call(cu.cuMemsetD8Async, pointer, 1, 1, user)
        else:
            launch(function, pointer, stream=user)
        if mistake == "late":
            call(cu.cuMemFreeAsync, pointer, owner)
        elif mistake == "freed at once":
            call(cu.cuMemFree, pointer)
    print(status(cu.cuCtxSynchronize))


def misuse_pooled_memory():
    for mistake in ("none", "early", "late", "freed at once"):
        for copying in (False, True):
            in_child(use_pooled_memory, mistake, copying)


def test_pooled_memory_exists_only_in_its_streams_order(isolated):
    assert isolated(misuse_pooled_memory).split() == ["SUCCESS"] * 2 + ["ILLEGAL_ADDRESS"] * 6


def look_for_pools():
    start()
    supported = call(cu.cuDeviceGetAttribute, cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0)
    print(supported, status(cu.cuMemAllocAsync, 8, 0), status(cu.cuDeviceGetDefaultMemPool, 0))


def test_a_device_without_pools(isolated):
    assert isolated(look_for_pools, POOLS=0) == "0 NOT_SUPPORTED NOT_SUPPORTED\n"


def mix_devices():
    start(0)
    ptx = ptx_kernel("st.global.u8 [%rd0], 1;")
    foreign, pointer = call(cu.cuModuleGetFunction, load(ptx), b"k"), int(call(cu.cuMemAlloc, 1))
    start(1)
    with pytest.raises(DriverError, match="INVALID_HANDLE"):
        launch(foreign, pointer)
    launch(call(cu.cuModuleGetFunction, load(ptx), b"k"), pointer)
    print(call(cu.cuDeviceGetCount), status(cu.cuCtxSynchronize))


def test_devices_share_neither_functions_nor_memory(isolated):
    assert isolated(mix_devices, DEVICES=2) == "2 ILLEGAL_ADDRESS\n"


def store_from_another_context(case: str):
    start(0)
    first, pooled = call(cu.cuCtxGetCurrent), "pool" in case
    pointer = int(call(cu.cuMemAllocAsync, 1, 0) if pooled else call(cu.cuMemAlloc, 1))
    call(cu.cuCtxSynchronize)
    start(1) if "second" in case else call(cu.cuCtxCreate, None, 0, 0)
    if "peer" in case:
        call(cu.cuCtxEnablePeerAccess, first, 0)
    if "granted" in case:
        grant = cu.CUmemAccessDesc()
        grant.location.type, grant.location.id = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, 1
        grant.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        call(cu.cuMemPoolSetAccess, call(cu.cuDeviceGetMemPool, 0), [grant], 1)
    asked = status(cu.cuPointerGetAttribute, cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pointer)
    launch(call(cu.cuModuleGetFunction, load(ptx_kernel("st.global.u8 [%rd0], 1;")), b"k"), pointer)
    print(asked, status(cu.cuCtxSynchronize))


REACHED = {
    "created": False,
    "created pool": True,
    "second peer": True,
    "second peer pool": False,
    "second granted pool": True,
}


def store_from_other_contexts():
    for case in REACHED:
        in_child(store_from_another_context, case)


def test_what_another_context_can_reach(isolated):
    expected = ["SUCCESS SUCCESS" if reached else "INVALID_VALUE ILLEGAL_ADDRESS" for reached in REACHED.values()]
    assert isolated(store_from_other_contexts, DEVICES=2).splitlines() == expected


def reset():
    start()
    context, event, module = call(cu.cuCtxGetCurrent), call(cu.cuEventCreate, 0), load(ptx_kernel(""))
    first_id, plain, pooled = call(cu.cuCtxGetId, context), call(cu.cuMemAlloc, 1), call(cu.cuMemAllocAsync, 1, 0)
    call(cu.cuDevicePrimaryCtxReset, 0)
    print(status(cu.cuCtxGetId, context), status(cu.cuMemAlloc, 1))
    print(int(call(cu.cuDevicePrimaryCtxRetain, 0)) == int(context), call(cu.cuCtxGetId, context) == first_id)
    print(status(cu.cuEventQuery, event), status(cu.cuModuleUnload, module))
    print(status(cu.cuMemFree, plain), status(cu.cuMemFree, pooled))


def test_a_reset_keeps_only_the_handle_and_the_pools_memory(isolated):
    assert isolated(reset).splitlines() == [
        "CONTEXT_IS_DESTROYED CONTEXT_IS_DESTROYED",
        "True False",
        "INVALID_HANDLE INVALID_HANDLE",
        "INVALID_VALUE SUCCESS",
    ]


def test_the_command_prints_the_folder_of_the_library():
    root = Path(__file__).parents[2]
    folder = subprocess.check_output([sys.executable, "-m", "tests.standin"], cwd=root, text=True).strip()
    assert Path(folder).parent == root / "build" / "standin"
    assert Path(folder, "libcuda.so.1").is_file()

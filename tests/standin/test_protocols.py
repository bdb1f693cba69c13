"""Each missing wait or fence is caught, and each wait that nothing can end gives an error.

Faults last as long as their process, so each kernel runs in a fork of one other process.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from tests import standin
from tests.standin.harness import (
    DriverError,
    call,
    compile_cuda,
    cu,
    encode_tensor_map,
    fetch,
    in_child,
    launch,
    load,
    pinned_words,
    ptx_kernel,
    start,
    status,
)

pytestmark = pytest.mark.standin

PIPELINE = (Path(__file__).parent / "pipeline.cu").read_text()
MISTAKES = {
    "none": "right",
    "no_wait_for_full": "asynchronous write .* still reads it",
    "no_wait_for_empty": "more arrivals than the phase expects",
    "no_release": "deadlock: .* lacks 4 of 4 arrivals",
    "early_release": "asynchronous write .* while a wgmma or a bulk copy still reads it",
    "wrong_parity": "deadlock: .* lacks 4 of 4 arrivals",
    "wrong_byte_count": "deadlock: .* lacks 0 of 1 arrivals and 16 bytes",
    "no_wgmma_fence": "no wgmma.fence",
    "early_read": "wrong",
    "no_proxy_fence": "no fence.proxy.async",
    "fence_by_one_thread": "no fence.proxy.async",
    "no_barrier_before_store": "write of shared byte .* still reads it",
    "no_wait_for_store": "write of shared byte .* still reads it",
    "no_last_wait_for_store": "exits before it has waited for the reads of the bulk copy",
    "no_first_cluster_barrier": "mbarrier that is not initialised",
    "no_last_cluster_barrier": "block . of the cluster after its exit",
    "too_many_registers": "deadlock: .*setmaxnreg.inc for registers that no warp gives back",
}


def upload(array: np.ndarray) -> int:
    pointer = int(call(cu.cuMemAlloc, array.nbytes))
    call(cu.cuMemcpyHtoD, pointer, array.ctypes.data, array.nbytes)
    return pointer


def run_pipeline(ptx, mistake, a, b):
    start()
    c = np.zeros((len(a), len(b)), np.float32)
    out = upload(c)
    maps = [encode_tensor_map(upload(a), a, (128, 32), 2), encode_tensor_map(upload(b), b, (16, 32), 2)]
    arguments = *maps, encode_tensor_map(out, c, (64, 16)), np.int32(7), np.int32(mistake)
    launch(call(cu.cuModuleGetFunction, load(ptx), b"k"), *arguments, grid=(4,), block=(384,))
    if status(cu.cuCtxSynchronize) == "SUCCESS":
        product = fetch(out, c.size, c.dtype).reshape(c.shape)
        print("right" if np.array_equal(product, np.float32(a) @ np.float32(b).T) else "wrong")


def run_pipelines(ptx):
    standin.install()
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, 200)).astype(np.float16) for rows in (500, 32))
    for mistake in range(len(MISTAKES)):
        in_child(run_pipeline, ptx, mistake, a, b)
        print("---")


def test_a_pipeline_is_right_until_a_step_is_broken(isolated):
    assert re.findall(r"\w+", re.search(r"enum Mistake {(.*?)}", PIPELINE, re.S)[1]) == list(MISTAKES)
    reports = isolated(run_pipelines, compile_cuda(PIPELINE, arch="90a"), VERBOSE=1).split("---")[:-1]
    for (mistake, expected), report in zip(MISTAKES.items(), reports, strict=True):
        assert re.search(expected, report), f"{mistake}: {report}"


SETUP = """.shared .align 1024 .b8 s[1024]; .shared .b64 b; .reg .b32 %a<4>; .reg .b32 %d<4>; mov.u64 %rd1, 0;
    setp.eq.u32 %p0, %r0, 0; setp.lt.u32 %p1, %r0, 32; @%p0 mbarrier.init.b64 [b], 1; bar.sync 0;"""
FENCE, COMMIT, WAIT = (
    f"wgmma.{step};" for step in ("fence.sync.aligned", "commit_group.sync.aligned", "wait_group.sync.aligned 0")
)
WGMMA = "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%d0, %d1, %d2, %d3}, {%a0, %a1, %a2, %a3}, %rd1, 1, 1, 1;"
ISSUE = f"{FENCE} {WGMMA} {COMMIT}"
COPY = "@%p0 cp.async.cg.shared.global [s], [%rd0], 16;"
LOAD = "@%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s], [%rd0], 16, [b];"
BOX = "@%p0 cp.async.bulk.tensor.1d.global.shared::cta.bulk_group"
POLL = "again: mbarrier.try_wait.parity.b64 %p2, [b], 0; @%p2 ret;"
SPIN = "spin: ld.volatile.global.u8 %r1, [%rd0]; setp.ne.u32 %p2, %r1, 0; @%p2 bra spin;"
GIVE_UP = "@%p2 bra again; trap;"
TIMED = f"mov.u64 %rd2, %globaltimer; {POLL} mov.u64 %rd3, %globaltimer; sub.u64 %rd3, %rd3, %rd2;"

# The body of a kernel of 128 threads that is given a tensor map of 64 bytes, and a part of the explanation.
BODIES = [
    (f"{ISSUE} {WAIT} {ISSUE} {WGMMA} {COMMIT} {WAIT}", "SUCCESS"),
    (f"{ISSUE} add.u32 %a2, %a2, 1; {WAIT}", "written before its wait"),
    (f"{ISSUE} mov.u32 %d1, 0; {WAIT}", "written before its wait"),
    (f"{FENCE} add.u32 %a2, %a2, 1; {WGMMA}", "no wgmma.fence"),
    (f"{ISSUE} {WAIT} {WGMMA}", "no wgmma.fence"),
    (f"{ISSUE} @%p0 st.shared.u32 [s+64], 1; {WAIT}", "still reads it"),
    (f"{FENCE} {WGMMA} {WAIT}", "exits before it has waited for the wgmma"),
    (f"@%p1 ret; {ISSUE} {WAIT}", "another warp of the warpgroup never issues"),
    (f"selp.u64 %rd1, 0, 8, %p1; {ISSUE}", "different descriptors"),
    (f"mov.u64 %rd1, 64; {ISSUE}", "ILLEGAL_ADDRESS"),
    (f"{COPY} cp.async.wait_all; fence.proxy.async; bar.sync 0; {ISSUE} {WAIT}", "SUCCESS"),
    (f"{COPY} cp.async.wait_all; bar.sync 0; fence.proxy.async; {ISSUE} {WAIT}", "SUCCESS"),
    (f"{COPY} fence.proxy.async; cp.async.wait_all; bar.sync 0; {ISSUE}", "no fence.proxy.async"),
    (f"{COPY} cp.async.wait_all; fence.proxy.async.global; bar.sync 0; {ISSUE}", "no fence.proxy.async"),
    (f"{ISSUE} @!%p1 {WAIT} @!%p1 st.volatile.global.u8 [%rd0], 0; {SPIN} {WAIT}", "SUCCESS"),
    (LOAD, "exits before it has waited for the bulk copy"),
    (f"{LOAD} bar.sync 0; {ISSUE}", "asynchronous read of shared byte 0 while a bulk copy still writes it"),
    (f"{LOAD} {LOAD}", "still writes it"),
    (f"{BOX} [%rd0, {{-16}}], [s];", "negative coordinate"),
    (f"{BOX} [%rd0, {{8}}], [s];", "does not start on 16 bytes"),
    (f"{BOX} [%rd0, {{0}}], [s+64];", "MISALIGNED_ADDRESS"),
    (f"{BOX} [s, {{0}}], [s];", "tensor map in .shared memory"),
    (f"{BOX.replace('1d', '2d')} [%rd0, {{0, 0}}], [s];", "rank is not its tensor map's"),
    ("mbarrier.arrive.b64 _, [s];", "not initialised"),
    ("mbarrier.try_wait.parity.b64 %p2, [b], 2;", "neither 0 nor 1"),
    ("bar.sync 1, 160;", "deadlock: a wait at a barrier with a count"),
    ("bar.arrive 1, 128; bar.sync 1, 128;", "second arrival of a warp"),
    ("@%p1 bar.sync 1, 64; @!%p1 bar.sync 1, 128;", "different counts"),
    ("barrier.cluster.wait;", "no arrival before it"),
    ("setmaxnreg.dec.sync.aligned.u32 40; setmaxnreg.inc.sync.aligned.u32 64;", "SUCCESS"),
    ("setmaxnreg.dec.sync.aligned.u32 72;", "setmaxnreg.dec from 64 to 72"),
    ("setmaxnreg.inc.sync.aligned.u32 56;", "setmaxnreg.inc from 64 to 56"),
    ("@%p1 setmaxnreg.dec.sync.aligned.u32 40;", "only a part of the warpgroup"),
    (f"{POLL} bra again;", "deadlock: a wait for the mbarrier at shared byte 1024"),
    (f"{POLL} nanosleep.u32 100; bar.warp.sync -1; bra again;", "deadlock"),
    (f"{TIMED} setp.lt.u64 %p2, %rd3, 60000000000; {GIVE_UP}", "trap"),
    (f"mov.u32 %r1, 0; {POLL} add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 1000000; {GIVE_UP}", "trap"),
]


def run_body(body):
    start()
    ptx = ptx_kernel(SETUP + body, version="8.6", target="sm_90a", directives=".maxnreg 64")
    tensor = np.zeros(64, np.uint8)
    encoded = encode_tensor_map(upload(tensor), tensor, (16,))
    launch(call(cu.cuModuleGetFunction, load(ptx), b"k"), upload(encoded), block=(128,))
    print(status(cu.cuCtxSynchronize))


def run_bodies():
    standin.install()
    for body, _ in BODIES:
        in_child(run_body, body)
        print("---")


def test_each_broken_rule_is_named(isolated):
    reports = isolated(run_bodies, VERBOSE=1).split("---")[:-1]
    for (body, expected), report in zip(BODIES, reports, strict=True):
        assert expected in report, f"{body}: {report}"


def record_and_trap():
    start()
    function = call(cu.cuModuleGetFunction, load(ptx_kernel("st.global.u32 [%rd0], 42; membar.sys; trap;")), b"k")
    with pytest.raises(DriverError, match="LAUNCH_FAILED"), pinned_words(1) as words:
        launch(function, int(call(cu.cuMemHostGetDevicePointer, words.ctypes.data, 0)))
        print(status(cu.cuCtxSynchronize), words[0])


def test_mapped_host_memory_outlasts_a_trap(isolated):
    assert isolated(record_and_trap) == "LAUNCH_FAILED 42\n"

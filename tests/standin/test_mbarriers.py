"""mbarriers, barriers with counts, and the other ways in which warps take roles."""

import numpy as np
import pytest

from tests.standin.harness import DriverError, call, compile_cuda, cu, load, loaded, ptx_kernel, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

ARRIVE = "mbarrier.arrive.b64 %rd1, [b];"


@pytest.mark.parametrize(
    ("steps", "parity"),
    [
        ("", 0),
        (ARRIVE, 0),
        (ARRIVE * 2, 1),
        (ARRIVE * 4, 0),
        ("mbarrier.arrive.b64 _, [b], 2;", 1),
        (f"mbarrier.arrive.noComplete.b64 %rd1, [b], 1; {ARRIVE}", 1),
        (f"mbarrier.arrive_drop.b64 _, [b]; {ARRIVE * 2}", 0),
        (f"mbarrier.arrive.expect_tx.b64 _, [b], 48; {ARRIVE} mbarrier.complete_tx.b64 [b], 32;", 0),
        (f"mbarrier.arrive.expect_tx.b64 _, [b], 48; {ARRIVE} mbarrier.complete_tx.b64 [b], 48;", 1),
        (f"mbarrier.complete_tx.b64 [b], 16; {ARRIVE * 2} mbarrier.expect_tx.b64 [b], 16;", 1),
        (f"{ARRIVE} mbarrier.inval.b64 [b]; mbarrier.init.b64 [b], 2; {ARRIVE}", 0),
    ],
)
def test_a_phase_needs_all_its_arrivals_and_bytes(steps, parity):
    body = f""".shared .b64 b; mbarrier.init.b64 [b], 2; {steps}
        mbarrier.test_wait.parity.b64 %p0, [b], 0; @%p0 st.global.u8 [%rd0], 1;
        mbarrier.try_wait.parity.b64 %p0, [b], 1; @%p0 st.global.u8 [%rd0+1], 1;"""
    complete = np.zeros(2, np.uint8)
    run(ptx_kernel(body, version="8.0"), complete)
    assert complete.tolist() == [parity, 1 - parity]


@pytest.mark.parametrize("signal", ["cp.async.mbarrier.arrive.noinc.b64 [%0];", "cp.async.mbarrier.arrive.b64 [%0]; #"])
@pytest.mark.parametrize("waits", [True, False])
def test_a_ring_of_cp_async_on_sm_80(signal, waits):
    """One warp copies rows through two stages, and the other adds them up."""
    arrive = "mbarrier.arrive.b64 _, [%0];"
    source = f"""__device__ void wait(long* barrier, int parity) {{
        asm volatile("{{ .reg .pred p; again: mbarrier.test_wait.parity.b64 p, [%0], %1;"
                     "@!p nanosleep.u32 20; @!p bra again; }}" :: "l"(barrier), "r"(parity) : "memory");
    }}
    extern "C" __global__ void k(int* total, int (*rows)[32]) {{
        __shared__ long barriers[4];
        __shared__ int stages[2][32];
        long *full = barriers, *empty = barriers + 2;
        int lane = threadIdx.x % 32;
        if (threadIdx.x < 4) asm volatile("mbarrier.init.b64 [%0], 32;" :: "l"(barriers + lane) : "memory");
        __syncthreads();
        for (int i = 0; i < {7 if waits else 2}; i++) {{
            if (threadIdx.x < 32) {{
                wait(empty + i % 2, i / 2 % 2 ^ 1);
                int to = __cvta_generic_to_shared(&stages[i % 2][lane]);
                asm volatile("cp.async.ca.shared.global [%1], [%2], 4; {signal.replace("#", arrive)}"
                             :: "l"(full + i % 2), "r"(to), "l"(&rows[i][lane]) : "memory");
            }} else {{
                if ({int(waits)}) wait(full + i % 2, i / 2 % 2);
                total[lane] += stages[i % 2][31 - lane];
                if ({int(waits)}) asm volatile("{arrive}" :: "l"(empty + i % 2) : "memory");
            }}
        }}
    }}"""
    rows, total = np.arange(7 * 32, dtype=np.int32).reshape(7, 32), np.zeros(32, np.int32)
    run(compile_cuda(source, arch="80"), total, rows, block=(64,))
    garbage = np.full((2, 32), 0x7F7F7F7F, np.int32)
    np.testing.assert_array_equal(total[::-1], (rows if waits else garbage).sum(0, np.int32))


def test_warps_take_turns_at_barriers_with_counts():
    source = """extern "C" __global__ void k(int* log) {
        int warp = threadIdx.x / 32;
        if (warp == 3) return;
        for (int round = 0; round < 3; round++) {
            if (round || warp) asm volatile("bar.sync %0, 64;" :: "r"(1 + warp) : "memory");
            if (threadIdx.x % 32 == 7) log[++log[0]] = warp;
            if (round < 2 || warp < 2) asm volatile("bar.arrive %0, 64;" :: "r"(1 + (warp + 1) % 3) : "memory");
        }
    }"""
    log = np.zeros(10, np.int32)
    run(compile_cuda(source), log, block=(128,))
    assert log.tolist() == [9, *[0, 1, 2] * 3]


def test_elect_chooses_one_lane_of_the_mask():
    body = """setp.lt.u32 %p0, %r0, 4; @%p0 ret;
        elect.sync %r1|%p1, 0xFFFFFFF0; selp.u32 %r2, 1, 0, %p1;
        mad.wide.u32 %rd0, %r0, 8, %rd0; st.global.v2.u32 [%rd0], {%r1, %r2};"""
    out = np.zeros((32, 2), np.uint32)
    run(ptx_kernel(body, version="8.0"), out, block=(32,))
    (leader,) = np.flatnonzero(out[:, 1])
    assert (out[4:, 0] == leader).all()


@pytest.mark.parametrize(
    ("directives", "registers"),
    [(".maxntid 384 .minnctapersm 1", 168), (".reqntid 160 .minnctapersm 2", 168), (".maxnreg 128", 128)],
)
def test_the_count_that_setmaxnreg_starts_from(directives, registers):
    """The counts are those that `ptxas -v` reports."""
    body = "setmaxnreg.dec.sync.aligned.u32 40;"
    with loaded(ptx_kernel(body, version="8.0", target="sm_90a", directives=directives)) as function:
        assert call(cu.cuFuncGetAttribute, cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS, function) == registers
    with pytest.raises(DriverError, match="ptxas ignores it"):
        load(ptx_kernel(body, version="8.0", target="sm_90a", directives=".maxntid 384"))


@pytest.mark.parametrize("clock", ["%globaltimer", "%clock64"])
def test_a_thread_can_wait_for_a_second_of_simulated_time(clock):
    body = f"""mov.u64 %rd1, {clock};
        again: mov.u64 %rd2, {clock}; sub.u64 %rd2, %rd2, %rd1; setp.lt.u64 %p0, %rd2, 1000000000; @%p0 bra again;
        st.global.u64 [%rd0], %rd2;"""
    elapsed = np.zeros(1, np.uint64)
    run(ptx_kernel(body), elapsed)
    assert 1e9 <= elapsed[0] < 1.001e9

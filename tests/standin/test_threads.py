"""Threads meet at barriers, and nowhere else."""

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, ptx_kernel, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def exchange(barrier: str, partner: str, threads: int, first: str = "") -> list[int]:
    """Each thread publishes its index, and reads its partner's after the barrier."""
    source = f"""extern "C" __global__ void k(int* out) {{
        __shared__ volatile int tile[64];
        int i = threadIdx.x;
        {first};
        tile[i] = i;
        {barrier};
        out[i] = tile[{partner}];
    }}"""
    out = np.full(threads, -1, np.int32)
    run(compile_cuda(source), out, block=(threads,))
    return out.tolist()


@pytest.mark.parametrize("barrier", ["__syncthreads()", "__syncwarp()", "__syncwarp(3u << (i & 30))"])
def test_a_barrier_orders_neighbours(barrier):
    assert exchange(barrier, "i ^ 1", 40) == [i ^ 1 for i in range(40)]


@pytest.mark.parametrize("partner", ["max(i - 1, 0)", "min(i + 1, 31)"])
def test_a_warp_is_not_in_lockstep(partner):
    assert max(exchange("", partner, 32)) > 31


def test_spinning_threads_do_not_starve_the_others():
    source = """extern "C" __global__ void k(int* out) {
        if (threadIdx.x < 32) __syncwarp(), out[0] = 1;
        else while (!*(volatile int*)out) {}
    }"""
    out = np.zeros(1, np.int32)
    run(compile_cuda(source), out, block=(34,))
    assert out[0] == 1


def test_an_unaligned_barrier_leaves_out_exited_threads():
    out = exchange("__barrier_sync(0)", "39 - i", 64, first="if (i >= 40) return")
    assert out == [*range(39, -1, -1), *[-1] * 24]


def test_an_unaligned_barrier_may_be_reached_at_different_instructions():
    barrier = 'if (i % 2) asm volatile("barrier.sync 0; // odd"); else asm volatile("barrier.sync 0;")'
    assert exchange(barrier, "63 - i", 64) == list(range(63, -1, -1))


def test_shared_memory_starts_as_garbage_in_every_block():
    body = """.shared .u32 word;
        mov.u32 %r1, %ctaid.x;
        mad.wide.u32 %rd0, %r1, 4, %rd0;
        ld.shared.u32 %r2, [word];
        st.global.u32 [%rd0], %r2;
        st.shared.u32 [word], 0;"""
    out = np.zeros(3, np.uint32)
    run(ptx_kernel(body), out, grid=(3,))
    assert out.all()

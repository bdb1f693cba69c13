// C = A B^T in f16, for a cluster of two blocks that each make 128 rows of 32 columns and share B.
// The third warpgroup fetches through a ring of two stages. `mistake` breaks one step of the protocol.
enum Mistake {
    none, no_wait_for_full, no_wait_for_empty, no_release, early_release, wrong_parity, wrong_byte_count,
    no_wgmma_fence, early_read, no_proxy_fence, fence_by_one_thread, no_barrier_before_store, no_wait_for_store,
    no_last_wait_for_store, no_first_cluster_barrier, no_last_cluster_barrier, too_many_registers,
};

struct alignas(64) Map { char bytes[128]; };

constexpr int STAGES = 2, A_BYTES = 128 * 64, B_BYTES = 32 * 64, STAGE_BYTES = A_BYTES + B_BYTES, OUT_BYTES = 64 * 64;

#define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")
#define SUMS(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define WITH_SUMS(text, ...) asm volatile(text : SUMS(0), SUMS(4), SUMS(8), SUMS(12) : __VA_ARGS__ : "memory")

__device__ void wait(unsigned barrier, int parity) {
    PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }",
        "r"(barrier), "r"(parity));
}

__device__ void cluster_barrier() { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"); }

// Rows of 64 bytes, under the 64-byte swizzle.
__device__ long descriptor(unsigned address) { return (address & 0x3FFFF) >> 4 | 512L >> 4 << 32 | 2UL << 62; }

extern "C" __global__ __launch_bounds__(384, 1) __cluster_dims__(2, 1, 1)
void k(const __grid_constant__ Map a, const __grid_constant__ Map b, const __grid_constant__ Map c, int steps,
       Mistake mistake) {
    __shared__ __align__(1024) char memory[STAGES * STAGE_BYTES + 2 * OUT_BYTES + 16 * STAGES];
    unsigned stages = __cvta_generic_to_shared(memory), staging = stages + STAGES * STAGE_BYTES;
    unsigned full = staging + 2 * OUT_BYTES, empty = full + 8 * STAGES;
    int group = threadIdx.x / 128, thread = threadIdx.x % 128, rank = blockIdx.x % 2;

    if (threadIdx.x < STAGES)
        PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 4; fence.mbarrier_init.release.cluster;",
            "r"(full + 8 * thread), "r"(empty + 8 * thread));
    if (mistake == no_first_cluster_barrier) __syncthreads();
    else cluster_barrier();

    if (group == 2) {
        PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        for (int step = 0; step < steps && thread == 0; step++) {
            unsigned stage = step % STAGES, to = stages + stage * STAGE_BYTES, barrier = full + 8 * stage;
            if (mistake != no_wait_for_empty) wait(empty + 8 * stage, step / STAGES % 2 ^ (mistake != wrong_parity));
            PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;",
                "r"(barrier), "r"(STAGE_BYTES + 16 * (mistake == wrong_byte_count)));
            PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%0], [%1, {%2, %3}], [%4];",
                "r"(to), "l"(&a), "r"(32 * step), "r"(128 * blockIdx.x), "r"(barrier));
            PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                " [%0], [%1, {%2, %3}], [%4], 3;",
                "r"(to + A_BYTES + rank * B_BYTES / 2), "l"(&b), "r"(32 * step), "r"(16 * rank), "r"(barrier));
        }
        __syncwarp();
    } else {
        if (mistake == too_many_registers) PTX("setmaxnreg.inc.sync.aligned.u32 240;");
        else PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        auto release = [&](int step) {
            if (thread < 2 && step >= 0 && mistake != no_release)
                PTX("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1;"
                    "mbarrier.arrive.shared::cluster.b64 _, [at]; }", "r"(empty + 8 * (step % STAGES)), "r"(thread));
        };

        float d[16] = {};
        for (int step = 0; step < steps; step++) {
            unsigned from = stages + step % STAGES * STAGE_BYTES;
            if (mistake != no_wait_for_full || step < steps - 1) wait(full + 8 * (step % STAGES), step / STAGES % 2);
            if (mistake != no_wgmma_fence) WITH_SUMS("wgmma.fence.sync.aligned;");
            for (int byte = 0; byte < 64; byte += 32)
                WITH_SUMS("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9,"
                          " %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;",
                          "l"(descriptor(from + group * A_BYTES / 2 + byte)), "l"(descriptor(from + A_BYTES + byte)));
            PTX("wgmma.commit_group.sync.aligned;");
            if (mistake == early_release) release(step - 1);
            WITH_SUMS("wgmma.wait_group.sync.aligned 1;");
            if (mistake != early_release) release(step - 1);
        }
        if (mistake != early_read) WITH_SUMS("wgmma.wait_group.sync.aligned 0;");

        // The sums leave 16 columns at a time, through one buffer for each warpgroup.
        unsigned out = staging + group * OUT_BYTES, row = thread / 32 * 16 + thread % 32 / 4;
        for (int half = 0; half < 2; half++) {
            if (thread == 0 && mistake != no_wait_for_store) PTX("cp.async.bulk.wait_group.read 0;");
            PTX("bar.sync %0, 128;", "r"(1 + group));
            for (int i = 0; i < 8; i++)
                PTX("st.shared.f32 [%0], %1;",
                    "r"(out + (row + i / 2 % 2 * 8) * 64 + i / 4 * 32 + thread % 4 * 8 + i % 2 * 4),
                    "f"(d[8 * half + i]));
            if (mistake != no_proxy_fence && (mistake != fence_by_one_thread || thread == 0)) PTX("fence.proxy.async;");
            if (mistake != no_barrier_before_store) PTX("bar.sync %0, 128;", "r"(1 + group));
            if (thread == 0)
                PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                    "cp.async.bulk.commit_group;",
                    "l"(&c), "r"(16 * half), "r"(128 * blockIdx.x + 64 * group), "r"(out));
        }
        if (mistake != no_last_wait_for_store) PTX("cp.async.bulk.wait_group.read 0;");
        WITH_SUMS("wgmma.wait_group.sync.aligned 0;");
        release(steps - 1);
    }
    if (mistake != no_last_cluster_barrier) cluster_barrier();
}

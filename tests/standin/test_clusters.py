"""Clusters: their registers, their shared memory and their launches."""

import numpy as np
import pytest

from tests.standin.harness import DriverError, call, compile_cuda, cu, launch_config, loaded, ptx_kernel, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def test_the_special_registers():
    source = """extern "C" __global__ void k(unsigned (*out)[4][10]) {
        dim3 id = __clusterIdx(), count = __clusterGridDimInClusters();
        dim3 own = __clusterRelativeBlockIdx(), side = __clusterDim();
        unsigned values[] = {id.x, id.y, count.x, count.y, own.x, own.y, side.y,
                             __clusterRelativeBlockRank(), __clusterSizeInBlocks(), __clusterDimIsSpecified()};
        for (int i = 0; i < 10; i++) out[blockIdx.y][blockIdx.x][i] = values[i];
    }"""
    out = np.zeros((9, 4, 10), np.uint32)
    run(compile_cuda(source), out, grid=(4, 9), cluster=(2, 3))
    for y, x in np.ndindex(9, 4):
        assert out[y, x].tolist() == [x // 2, y // 3, 2, 3, x % 2, y % 3, 3, y % 3 * 2 + x % 2, 6, 1]


def test_blocks_reach_each_others_shared_memory():
    source = """extern "C" __global__ __cluster_dims__(3, 1, 1) void k(int (*out)[3]) {
        __shared__ int own, total;
        auto sync = [] { __cluster_barrier_arrive(), __cluster_barrier_wait(); };
        own = blockIdx.x, total = 0;
        sync();
        int* next = (int*)__cluster_map_shared_rank(&own, (blockIdx.x + 1) % 3);
        out[blockIdx.x][0] = *next;
        out[blockIdx.x][1] = __cluster_query_shared_rank(next);
        atomicAdd((int*)__cluster_map_shared_rank(&total, 0), own);
        sync();
        out[blockIdx.x][2] = total;
    }"""
    out = np.zeros((6, 3), np.int32)
    run(compile_cuda(source), out, grid=(6,))
    assert out.T.tolist() == [[1, 2, 0, 4, 5, 3], [1, 2, 0, 1, 2, 0], [3, 0, 0, 12, 0, 0]]


@pytest.mark.parametrize(
    ("directives", "grid", "wrong", "right"),
    [
        ("", 6, (4,), (3,)),
        ("", 16, (16,), (8,)),
        (".reqnctapercluster 2", 4, (4,), None),
        (".explicitcluster", 2, None, (1,)),
        (".maxclusterrank 2", 4, (4,), (2,)),
    ],
)
def test_a_launch_needs_a_cluster_that_fits(directives, grid, wrong, right):
    ptx, count = ptx_kernel("red.global.add.u32 [%rd0], 1;", directives=directives), np.zeros(1, np.uint32)
    with pytest.raises(DriverError, match="INVALID_CLUSTER_SIZE"):
        run(ptx, count, grid=(grid,), cluster=wrong)
    run(ptx, count, grid=(grid,), cluster=right)
    assert count[0] == grid


@pytest.mark.parametrize(("threads", "kib", "clusters"), [(128, 200, 2), (128, 100, 4), (512, 0, 8)])
def test_how_many_clusters_are_resident_on_four_multiprocessors(threads, kib, clusters):
    with loaded(ptx_kernel(""), shared=1024 * kib) as function:
        config = launch_config((2,), (threads,), 1024 * kib, cluster=(2,))
        assert call(cu.cuOccupancyMaxActiveClusters, function, config) == clusters

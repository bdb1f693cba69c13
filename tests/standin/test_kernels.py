"""Whole kernels in CUDA C, compiled by NVRTC and compared with NumPy."""

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

MATMUL = """
extern "C" __global__ void k(double* c, const double* __restrict__ a, const double* __restrict__ b, int n) {
    __shared__ double left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    double sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}
"""


@pytest.mark.parametrize("options", [(), ("-lineinfo",), ("-G",)], ids=["plain", "lineinfo", "debug"])
def test_tiled_matmul(options):
    a, b = np.random.default_rng(0).integers(-99, 99, (2, 40, 40)).astype(np.float64)
    c = np.zeros_like(a)
    run(compile_cuda(MATMUL, *options), c, a, b, np.int32(40), grid=(3, 3), block=(16, 16))
    np.testing.assert_array_equal(c, a @ b)


def test_softmax_in_dynamic_shared_memory():
    source = """
    extern __shared__ float partial[];
    template <class Combine> __device__ float reduce(float value, Combine combine) {
        partial[threadIdx.x] = value;
        for (int step = blockDim.x / 2; step; step /= 2) {
            __syncthreads();
            float* own = partial + threadIdx.x;
            if (threadIdx.x < step) *own = combine(*own, own[step]);
        }
        __syncthreads();
        value = partial[0];
        __syncthreads();
        return value;
    }
    extern "C" __global__ void k(float* rows) {
        float& x = rows[blockIdx.x * blockDim.x + threadIdx.x];
        float e = expf(x - reduce(x, [](float a, float b) { return fmaxf(a, b); }));
        x = e / reduce(e, [](float a, float b) { return a + b; });
    }"""
    rows = np.random.default_rng(1).normal(0, 3, (5, 128)).astype(np.float32)
    powers = np.exp(rows.astype(np.float64))
    run(compile_cuda(source), rows, grid=(5,), block=(128,), shared=512)
    np.testing.assert_allclose(rows, powers / powers.sum(axis=1, keepdims=True), rtol=3e-6)


def test_every_thread_knows_its_place():
    source = """
    extern "C" __global__ void k(int (*out)[3][2][5][4][3][7]) {
        unsigned lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        int* own = out[blockIdx.z][blockIdx.y][blockIdx.x][threadIdx.z][threadIdx.y][threadIdx.x];
        own[0] += gridDim.x, own[1] += gridDim.y, own[2] += gridDim.z;
        own[3] += blockDim.x, own[4] += blockDim.y, own[5] += blockDim.z, own[6] += lane;
    }"""
    out = np.zeros((24, 60, 7), np.int32)
    run(compile_cuda(source), out, grid=(2, 3, 4), block=(3, 4, 5))
    assert out.tolist() == [[[2, 3, 4, 3, 4, 5, i % 32] for i in range(60)]] * 24


def test_local_arrays_and_calls():
    source = """
    __device__ __noinline__ int order(int* pair) {
        int a = pair[0], b = pair[1];
        pair[0] = min(a, b), pair[1] = max(a, b);
        return a > b;
    }
    extern "C" __global__ void k(int (*rows)[9], int* swaps) {
        int row[9];
        for (int i = 0; i < 9; i++) row[i] = rows[threadIdx.x][i];
        for (int end = 8; end; end--)
            for (int i = 0; i < end; i++) swaps[threadIdx.x] += order(row + i);
        for (int i = 0; i < 9; i++) rows[threadIdx.x][i] = row[i];
    }"""
    given = np.random.default_rng(2).integers(-50, 50, (40, 9), np.int32)
    rows, swaps = given.copy(), np.zeros(40, np.int32)
    run(compile_cuda(source), rows, swaps, block=(40,))
    np.testing.assert_array_equal(rows, np.sort(given))
    np.testing.assert_array_equal(swaps, np.triu(given[:, :, None] > given[:, None, :]).sum(axis=(1, 2)))


def test_module_variables_vectors_and_small_parameters():
    source = """
    __constant__ float scales[3] = {0.5f, -2, 3};
    __device__ short offsets[2] = {-7, 300};
    extern "C" __global__ void k(signed char x, float4* v, short y, double z) {
        float4 a = v[threadIdx.x];
        v[threadIdx.x] = {a.w * scales[threadIdx.x % 3], a.z + offsets[threadIdx.x % 2], a.y + x, a.x * y};
        v[6].x = z;
    }"""
    v = np.arange(28, dtype=np.float32).reshape(7, 4)
    expected = v.copy()
    expected[:6] = v[:6, ::-1] * [[s, 1, 1, -300] for s in (0.5, -2, 3) * 2]
    expected[:6] += [[0, offset, -5, 0] for offset in (-7, 300) * 3]
    expected[6, 0] = 0.25
    run(compile_cuda(source), np.int8(-5), v, np.int16(-300), np.float64(0.25), block=(6,))
    np.testing.assert_array_equal(v, expected)


def test_divergent_loops():
    source = """
    extern "C" __global__ void k(int* steps) {
        for (unsigned long long n = threadIdx.x + 1; n != 1; steps[threadIdx.x]++)
            n = n % 2 ? 3 * n + 1 : n / 2;
    }"""

    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    steps = np.zeros(100, np.int32)
    run(compile_cuda(source), steps, block=(100,))
    assert steps.tolist() == [collatz(n) for n in range(1, 101)]

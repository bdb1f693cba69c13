extern "C" __global__ void __launch_bounds__(256) warp_sum(const float *__restrict__ x, float *sums, int rows, int n) {
    int row = blockIdx.x * 8 + threadIdx.y;
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += 32) sum += x[row * n + i];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x == 0) sums[row] = sum;
}

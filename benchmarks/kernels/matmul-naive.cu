extern "C" __global__ void __launch_bounds__(256)
matmul_naive(const double *__restrict__ a, const double *__restrict__ b, double *c, int n) {
    int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    if (row < n && column < n) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += a[row * n + i] * b[i * n + column];
        c[row * n + column] = sum;
    }
}

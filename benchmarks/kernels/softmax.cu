constexpr int THREADS = 256;

extern "C" __global__ void __launch_bounds__(THREADS) softmax(const float *__restrict__ x, float *y, int rows, int n) {
    __shared__ float tops[THREADS], sums[THREADS];
    int t = threadIdx.x, start = blockIdx.x * n;

    float top = -__int_as_float(0x7f800000);
    for (int i = t; i < n; i += THREADS) top = fmaxf(top, x[start + i]);
    tops[t] = top;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) tops[t] = fmaxf(tops[t], tops[t + half]);
        __syncthreads();
    }
    top = tops[0];

    float sum = 0;
    for (int i = t; i < n; i += THREADS) sum += y[start + i] = expf(x[start + i] - top);
    sums[t] = sum;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) sums[t] += sums[t + half];
        __syncthreads();
    }

    float scale = 1 / sums[0];
    for (int i = t; i < n; i += THREADS) y[start + i] *= scale;
}

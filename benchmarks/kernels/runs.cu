// T and RUN are defined before this text.
extern "C" __global__ void __launch_bounds__(256) runs(const T *__restrict__ x, T *y, int n) {
    x = (const T *)__builtin_assume_aligned(x, 16);
    y = (T *)__builtin_assume_aligned(y, 16);
    int run = blockIdx.x * 256 + threadIdx.x;
    if (run >= n) return;
    T sums[RUN];
    for (int i = 0; i < RUN; i++) sums[i] = x[run * RUN + i] * 2 + y[run * RUN + i];
    for (int i = 0; i < RUN; i++) y[run * RUN + i] = sums[i];
}

extern "C" __global__ void __launch_bounds__(256) saxpy(float a, const float *__restrict__ x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

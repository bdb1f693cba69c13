extern "C" __global__ void __launch_bounds__(256)
stencil(const float *__restrict__ x, float *y, int rows, int columns) {
    int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
    if (row > 0 && row < rows - 1 && column > 0 && column < columns - 1) {
        int i = row * columns + column;
        y[i] = (x[i] + x[i - columns] + x[i + columns] + x[i - 1] + x[i + 1]) * 0.2f;
    }
}

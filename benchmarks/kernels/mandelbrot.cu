extern "C" __global__ void __launch_bounds__(256) mandelbrot(int *steps, int n, float spacing, int limit) {
    int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    if (row < n && column < n) {
        float cx = column * spacing - 2.0f, cy = row * spacing - 1.5f, x = 0, y = 0;
        int i = 0;
        for (; i < limit; i++) {
            if (x * x + y * y > 4.0f) break;
            float next_x = x * x - y * y + cx;
            y = 2.0f * x * y + cy;
            x = next_x;
        }
        steps[row * n + column] = i;
    }
}

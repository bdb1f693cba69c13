#define THREADS 256

kernel void softmax(global const float *x, global float *y, int rows, int n) {
    local float tops[THREADS], sums[THREADS];
    int t = get_local_id(0), start = get_group_id(0) * n;

    float top = -INFINITY;
    for (int i = t; i < n; i += THREADS) top = fmax(top, x[start + i]);
    tops[t] = top;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = THREADS / 2; step > 0; step /= 2) {
        if (t < step) tops[t] = fmax(tops[t], tops[t + step]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    top = tops[0];

    float sum = 0;
    for (int i = t; i < n; i += THREADS) sum += y[start + i] = exp(x[start + i] - top);
    sums[t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = THREADS / 2; step > 0; step /= 2) {
        if (t < step) sums[t] += sums[t + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    float scale = 1 / sums[0];
    for (int i = t; i < n; i += THREADS) y[start + i] *= scale;
}

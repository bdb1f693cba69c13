kernel void matmul_naive(global const double *a, global const double *b, global double *c, int n) {
    int row = get_global_id(1), column = get_global_id(0);
    if (row < n && column < n) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += a[row * n + i] * b[i * n + column];
        c[row * n + column] = sum;
    }
}

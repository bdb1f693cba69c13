kernel void matmul_tiled(global const double *a, global const double *b, global double *c, int n) {
    local double a_tile[16][16], b_tile[16][16];
    int y = get_local_id(1), x = get_local_id(0), row = get_global_id(1), column = get_global_id(0);
    double sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < 16; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

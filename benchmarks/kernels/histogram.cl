kernel void histogram(global const uchar *bytes, global int *bins, int n) {
    local int counts[256];
    int t = get_local_id(0), stride = get_global_size(0);
    counts[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += stride) atomic_inc(&counts[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[t], counts[t]);
}

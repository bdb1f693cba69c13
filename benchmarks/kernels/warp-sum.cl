// OpenCL has no warps, so here are both usual ways to do without. The faster one counts.

float share(global const float *row, int n) {
    float sum = 0;
    for (int i = get_local_id(0); i < n; i += 32) sum += row[i];
    return sum;
}

kernel void local_tree(global const float *x, global float *sums, int rows, int n) {
    local float parts[8][32];
    int lane = get_local_id(0), warp = get_local_id(1), row = get_group_id(0) * 8 + warp;
    parts[warp][lane] = share(x + row * n, n);
    for (int distance = 16; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < distance) parts[warp][lane] += parts[warp][lane + distance];
    }
    if (lane == 0) sums[row] = parts[warp][0];
}

#ifdef cl_khr_subgroups
// PoCL's sub-groups are the rows of a work-group.
kernel void sub_groups(global const float *x, global float *sums, int rows, int n) {
    int row = get_group_id(0) * 8 + get_local_id(1);
    float sum = sub_group_reduce_add(share(x + row * n, n));
    if (get_local_id(0) == 0) sums[row] = sum;
}
#endif

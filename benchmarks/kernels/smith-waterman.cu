extern "C" __global__ void __launch_bounds__(128)
smith_waterman(const unsigned char *__restrict__ queries, const unsigned char *__restrict__ references, int *scores,
               int pairs, int n) {
    const int match = 2, mismatch = -1, gap = 1;
    int pair = blockIdx.x * 4 + threadIdx.y, lane = threadIdx.x;
    int letter = queries[pair * 32 + lane], score = 0, diagonal = 0, best = 0;
    for (int i = 0; i < n + 31; i++) {
        int above = __shfl_up_sync(~0u, score, 1), column = i - lane;
        if (lane == 0) above = 0;
        if ((unsigned)column < (unsigned)n) {
            int aligned = diagonal + (references[pair * n + column] == letter ? match : mismatch);
            score = max(max(aligned, max(above, score) - gap), 0);
            best = max(best, score);
        }
        diagonal = above;
    }
    for (int distance = 16; distance > 0; distance /= 2) best = max(best, __shfl_down_sync(~0u, best, distance));
    if (lane == 0) scores[pair] = best;
}

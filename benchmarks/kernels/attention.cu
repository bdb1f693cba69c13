extern "C" __global__ void attention(const double *__restrict__ queries, const double *__restrict__ keys,
                                     const double *__restrict__ values, double *out, int positions, int features) {
    __shared__ double weights[512], common;
    int query = blockIdx.x, key = threadIdx.x;

    double score = 0;
    for (int i = 0; i < features; i++) score += queries[query * features + i] * keys[key * features + i];
    score /= sqrt((double)features);
    if (key > query) score = -1e30;
    weights[key] = score;
    __syncthreads();

    if (key == 0) {
        double top = -1e30;
        for (int i = 0; i < positions; i++) top = fmax(top, weights[i]);
        common = top;
    }
    __syncthreads();
    double weight = exp(score - common);
    weights[key] = weight;
    __syncthreads();

    if (key == 0) {
        double total = 0;
        for (int i = 0; i < positions; i++) total += weights[i];
        common = total;
    }
    __syncthreads();
    weights[key] = weight / common;
    __syncthreads();

    for (int feature = threadIdx.x; feature < features; feature += blockDim.x) {
        double sum = 0;
        for (int i = 0; i < positions; i++) sum += weights[i] * values[i * features + feature];
        out[query * features + feature] = sum;
    }
}

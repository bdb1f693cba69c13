__device__ unsigned rotr(unsigned x, int n) { return x >> n | x << (32 - n); }

extern "C" __global__ void __launch_bounds__(128)
sha256(const unsigned *__restrict__ messages, const unsigned *__restrict__ round_constants, unsigned *digests,
       int count, int blocks) {
    int message = blockIdx.x * 128 + threadIdx.x;
    if (message >= count) return;
    unsigned state[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};
    for (int block = 0; block < blocks; block++) {
        const unsigned *words = messages + (message * blocks + block) * 16;
        unsigned w[16];
#pragma unroll
        for (int i = 0; i < 16; i++) w[i] = __byte_perm(words[i], 0, 0x0123);
        unsigned a = state[0], b = state[1], c = state[2], d = state[3];
        unsigned e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
        for (int t = 0; t < 64; t++) {
            if (t >= 16) {
                unsigned x = w[(t - 15) & 15], y = w[(t - 2) & 15];
                w[t & 15] += (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10) + w[(t - 7) & 15] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3);
            }
            unsigned t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (e & f ^ ~e & g) + round_constants[t] + w[t & 15];
            unsigned t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + (a & b ^ a & c ^ b & c);
            h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d;
        state[4] += e, state[5] += f, state[6] += g, state[7] += h;
    }
#pragma unroll
    for (int i = 0; i < 8; i++) digests[message * 8 + i] = state[i];
}

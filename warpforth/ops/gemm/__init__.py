"""Matrix-matrix products, and the convolution that is computed as one."""

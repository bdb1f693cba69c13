"""Matrix-vector products, which are bound by reading the matrix."""

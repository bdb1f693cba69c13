"""Each op as a problem of any shape, with PyTorch's way to solve it."""

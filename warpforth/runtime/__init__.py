"""Runs kernels: binds arguments, picks a device, and launches on the CPU or through the CUDA driver."""

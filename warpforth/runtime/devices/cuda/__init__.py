"""NVIDIA's GPUs, through the CUDA driver. `driver` finds it, and `device` implements the interface over it."""

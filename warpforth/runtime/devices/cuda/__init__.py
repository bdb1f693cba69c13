"""Runs PTX through the CUDA driver. Only `driver` calls `cuda.bindings`, and it checks every return code."""

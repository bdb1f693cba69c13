"""Compiles kernels on demand, checks each call, and launches it on a device. docs/architecture.md follows a launch."""

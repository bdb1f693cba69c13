"""The GPU back end: a kernel's graph to PTX, and from there to SASS through NVIDIA's tools."""

"""The Fourier transform, whose peer is MKL on the CPU and cuFFT on a GPU."""

from collections.abc import Iterator

import torch

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops

# Powers of two, smooth lengths, and primes: one that is a radix, and two that need Bluestein's algorithm.
_LENGTHS = (2, 8, 16, 64, 1024, 65_536, 2**21, 3, 5, 12, 100, 1000, 44_100, 10**6, 127, 131, 10_007)
_LONGEST_IN_ONE_PASS = 1024


def cases(bench: Bench) -> Iterator[Case]:
    for length in _LENGTHS if bench.scale > 1 else (16, 1024, 5, 1000, 131):
        yield _case(bench, length, torch.complex64)
    for dtype in (torch.float32, torch.complex128):
        yield _case(bench, 1000, dtype)


def _case(bench: Bench, length: int, dtype: torch.dtype) -> Case:
    signals = torch.randn(max(2**20 * bench.scale // length, 1), length, dtype=dtype, device=bench.device)
    name = f"fft {length:,}, {name_of(dtype)}"
    is_memory_bound = length <= _LONGEST_IN_ONE_PASS and length.bit_count() == 1
    case = bench.case(name, ops.fft, torch.fft.fft, signals, is_memory_bound=is_memory_bound)
    return case._replace(least_share=0.7 if bench.device == "cuda" else 0.4)

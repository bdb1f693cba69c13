"""Everything but the kernel that decides what code the CPU back end makes."""

import functools
from typing import NamedTuple

import llvmlite.binding as binding

from warpforth.limits import Dim3


class Processor(NamedTuple):
    name: str
    features: str  # as LLVM spells them: "+avx2,-avx512f"
    triple: str = binding.get_process_triple()

    def has(self, *features: str) -> bool:
        """Any of them."""
        return not {f"+{each}" for each in features}.isdisjoint(self.features.split(","))


@functools.cache
def host() -> Processor:
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the name then implies them
        features = ""
    return Processor(binding.get_host_cpu_name(), features)


class Options(NamedTuple):
    block: Dim3
    fma: bool
    bounds_check: bool
    processor: Processor
    sanitize: bool = False

"""The processor that code is generated for."""

import functools
from typing import NamedTuple

import llvmlite.binding as binding


class Processor(NamedTuple):
    name: str
    features: str  # as LLVM spells them: "+avx2,-avx512f"
    triple: str = binding.get_process_triple()

    def has(self, *features: str) -> bool:
        """Whether it has any of these features."""
        return not {f"+{each}" for each in features}.isdisjoint(self.features.split(","))

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def has_fma(self) -> bool:
        """Whether one instruction multiplies and adds with a single rounding."""
        return self.is_arm or self.has("fma", "fma4", "avx512f")


@functools.cache
def host() -> Processor:
    """The processor that this process runs on."""
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the name then implies them
        features = ""
    return Processor(binding.get_host_cpu_name(), features)

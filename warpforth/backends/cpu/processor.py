"""The processor that code is generated for."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding as binding

from warpforth.errors import ArgumentError

VARIABLE = "WARPFORTH_SIMD"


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


AVX2 = Processor("x86-64-v3", "+sse2,+sse4.2,+avx,+avx2,+fma,+f16c")


@functools.cache
def host() -> Processor:
    """The processor that this process generates code for: its own, unless `WARPFORTH_SIMD` holds it to AVX2."""
    setting = os.environ.get(VARIABLE, "").strip().lower()
    if setting in ("", "native"):
        return native()
    if setting != "avx2":
        raise ArgumentError(f"{VARIABLE} is native or avx2, not {setting!r}")
    if not native().has("avx2"):
        raise ArgumentError(f"{VARIABLE} is avx2, which this processor does not have")
    return AVX2


def native() -> Processor:
    """The processor that this process runs on."""
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the name then implies them
        features = ""
    return Processor(binding.get_host_cpu_name(), features)

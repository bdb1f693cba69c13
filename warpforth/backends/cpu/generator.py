"""The CPU back end as the runtime sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from warpforth.backends.cpu.code import CpuCode
from warpforth.backends.cpu.options import Options
from warpforth.backends.cpu.processor import Processor
from warpforth.limits import Dim3
from warpforth.target import Target

if TYPE_CHECKING:
    from warpforth.ir.nodes import Function


class CpuGenerator(NamedTuple):
    """Compiles kernels for one processor and one shape of block."""

    target: Target
    block: Dim3
    fma: bool
    bounds_check: bool
    sanitize: bool  # which checks bounds too
    processor: Processor
    is_seeded: bool = False
    is_traced: bool = False

    def generate(self, function: Function, file: str) -> CpuCode:
        # A process that finds all of its kernels in the cache never pays for importing the emitter.
        from warpforth.backends.cpu.compiler import compile_kernel

        options = Options(
            file=file,
            block=self.block,
            processor=self.processor,
            fma=self.fma,
            bounds_check=self.bounds_check or self.sanitize,
            sanitize=self.sanitize,
            is_seeded=self.is_seeded,
            is_traced=self.is_traced,
        )
        return compile_kernel(function, options)

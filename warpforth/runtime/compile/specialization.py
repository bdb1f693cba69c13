"""A kernel's machine code, made when it is first wanted, for each architecture and block shape."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

from warpforth.backends.llvm import shared_memory
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.generator import PtxGenerator
from warpforth.backends.nvptx.names import entry_name
from warpforth.frontend.program.analysis import Analysis
from warpforth.garbage_collection import paused_collector
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, Assumptions, indexing_params
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.types import Scalar
from warpforth.limits import Dim3
from warpforth.lowering import for_target, lower, too_large
from warpforth.runtime import locks
from warpforth.runtime.compile import versions
from warpforth.runtime.stats import Stats
from warpforth.target import LARGEST_LAUNCH, Feature, Target

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

_Code = TypeVar("_Code")


class Variants:
    def __init__(self, analysis: Analysis, stats: Stats, *, fma: bool) -> None:
        start = time.perf_counter()
        self.analysis = analysis
        with paused_collector():
            self.function = lower(analysis)
        self.entry_name = entry_name(self.function.name)
        self.shared = shared_memory.lay_out(self.function.shared)
        stats._add_compilation(time.perf_counter() - start)
        self._stats = stats
        self.fma = fma
        self._made: dict[Hashable, Any] = {}
        self._lock = locks.new_lock()

    @functools.cached_property
    def indexing_params(self) -> frozenset[Scalar]:
        return indexing_params(self.function.body)

    def ptx(self, arch: str, assumptions: Assumptions = NO_ASSUMPTIONS) -> str:
        def make() -> str:
            generator, source = PtxGenerator(architectures.target(arch), assumptions, self.fma), self.analysis.source
            return generator.generate(for_target(self.function, generator.target, source), source.name).text

        if not isinstance(arch, str) or (arch, assumptions) not in self._made:
            architectures.parse(arch)
        return self._cached((arch, assumptions), make, len)

    def llvm(self, arch: str) -> str:
        def make() -> str:
            generator, source = PtxGenerator(architectures.target(arch), NO_ASSUMPTIONS, self.fma), self.analysis.source
            return generator.llvm(for_target(self.function, generator.target, source), source.name)

        versions.require_llvm()
        architectures.parse(arch)
        return self._compile(make)

    def cpu(self, block: Dim3, *, bounds_check: bool, sanitize: bool = False) -> Program:
        def make() -> Program:
            from warpforth.backends.cpu.compiler import compile_kernel
            from warpforth.backends.cpu.options import Options, host

            options = Options(block, self.fma, bounds_check, host(), sanitize)
            target = Target("cpu", LARGEST_LAUNCH, frozenset({Feature.TILES}), 1)
            return compile_kernel(for_target(self.function, target, self.analysis.source), options, self._through_cache)

        return self._cached((block, bounds_check, sanitize), make, lambda program: program.code_size)

    def _through_cache(self, recipe: str, compile: Callable[[], bytes]) -> bytes:
        from warpforth.runtime.compile import cache

        return cache.through(recipe, compile, self._stats._add_cache_hit)

    def _cached(self, key: Hashable, make: Callable[[], _Code], size: Callable[[_Code], int]) -> _Code:
        code: _Code | None = self._made.get(key)
        if code is None:
            versions.require_llvm()
            with self._lock:
                if (code := self._made.get(key)) is None:
                    start = time.perf_counter()
                    made = self._made[key] = self._compile(make)
                    self._stats._add_compilation(time.perf_counter() - start, size(made))
                    return made
        self._stats._add_cache_hit()
        return code

    @on_compiler_thread
    def _compile(self, make: Callable[[], _Code]) -> _Code:
        try:
            return make()
        except TooLargeError as error:
            raise too_large(error, self.analysis.source) from None

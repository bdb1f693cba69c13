"""One kernel with each `const`, `type` and `hook` settled: its interface, and its code for each device.

The checker, the lowering and the emitters are imported only when the compile cache misses.
"""

from __future__ import annotations

import copy
import functools
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from warpforth import forks
from warpforth.backends.generator import Code, Generator
from warpforth.diagnostics.source import Source
from warpforth.garbage_collection import paused_collector, return_freed_memory
from warpforth.runtime import cache, versions
from warpforth.runtime.compile.sources import EarlierChecks, KernelSource
from warpforth.runtime.devices.base import Device, Executable
from warpforth.runtime.interface import KernelInterface, VariantFacts
from warpforth.runtime.stats import Stats
from warpforth.target import Target

if TYPE_CHECKING:
    from warpforth.frontend.program.analysis import Analysis
    from warpforth.ir.nodes import Function
    from warpforth.lowering.probes import ProbeMap

_Code = TypeVar("_Code", bound=Code)
_Result = TypeVar("_Result")

# In seconds. Such a one leaves megabytes free in LLVM's heap, and is not slowed by a walk over that.
_LONG_COMPILATION = 0.2
# The specialization whose code was generated last, and those that it was derived from.
_latest: tuple[weakref.ref[Specialization], ...] = ()


class Specialization:
    """One kernel of a source, with its defines settled. It keeps its interface and its loaded code.

    Making one raises `CompileError` if the kernel has errors. A caller passes whatever it has already: the source's
    `key`, an `analysis` that has no errors, and the `earlier` checks of the file.

    The analysis and the graph take far more memory than the code. Once they have given code, they are dropped when
    another kernel is compiled, and made again if they are needed.
    """

    def __init__(
        self,
        source: KernelSource,
        *,
        stats: Stats | None = None,
        key: str | None = None,
        analysis: Analysis | None = None,
        earlier: EarlierChecks | None = None,
    ) -> None:
        start = time.perf_counter()
        self.source = source
        self.stats = stats or Stats()
        self.key = key or source.key()
        self._analysis = analysis
        self._earlier = earlier
        self._lineage: tuple[weakref.ref[Specialization], ...] = (weakref.ref(self),)
        self._code: dict[object, Any] = {}
        self._executables: dict[object, Executable] = {}
        self._unit_strides: tuple[str, ...] = ()
        self._for_any_strides: Specialization | None = None  # from which one with unit strides was made
        self._by_unit_strides: dict[tuple[str, ...], Specialization] = {}
        self._lock = forks.new_lock()
        # The entry leaves out the file's text, which every kernel in the file would otherwise store again.
        blank = Source("", source.main.name)
        kept = cache.through(f"the interface of {self.key}", lambda: _pointing_into(blank, self._read_interface()))
        self.interface = _pointing_into(source.main, kept)
        self.stats._add_compilation(time.perf_counter() - start)

    def with_defines(self, more: Mapping[str, str]) -> Specialization:
        """The same kernel with more defines. Its compilations count in this one's `stats`."""
        made = Specialization(self.source.with_defines(more), stats=self.stats, earlier=self._earlier)
        made._lineage += self._lineage
        return made

    def with_unit_strides(self, names: tuple[str, ...]) -> Specialization:
        """The same kernel and interface, with code that takes the last stride of these strided arrays to be 1."""
        if not names:
            return self
        if (known := self._by_unit_strides.get(names)) is None:
            made = copy.copy(self)
            made.key, made._unit_strides = cache.key_of(self.key, "with unit strides", names), names
            made._code, made._executables, made._by_unit_strides = {}, {}, {}
            made._for_any_strides = self
            made._lineage = (weakref.ref(made), *self._lineage)
            vars(made).pop("function", None)
            known = self._by_unit_strides.setdefault(names, made)
        return known

    @property
    def analysis(self) -> Analysis:
        """The checked kernel. After a hit in the cache, or after it was dropped, the first use checks it again."""
        if (analysis := self._analysis) is None:
            from warpforth.runtime.compile.interfaces import require_kernel

            require_kernel(analysis := self.source.analyse(self._earlier))
            self._analysis = analysis
        return analysis

    @functools.cached_property
    def function(self) -> Function:
        """The typed graph, which is the same for every target."""
        from warpforth.lowering import lower

        with paused_collector():
            return lower(self.analysis, self._unit_strides)

    @functools.cached_property
    def variant_facts(self) -> VariantFacts:
        """Found apart from the interface, since only a launch on a GPU needs them."""
        if self._for_any_strides:
            return self._for_any_strides.variant_facts
        return cache.through(f"the facts for variants of {self.key}", self._read_variant_facts)

    def _read_variant_facts(self) -> VariantFacts:
        from warpforth.runtime.compile import interfaces

        return interfaces.variant_facts_of(self.function)

    def _read_interface(self) -> KernelInterface:
        from warpforth.runtime.compile import interfaces

        return interfaces.interface_of(self.analysis, self.function)

    def executable(self, device: Device, generator: Generator[Any]) -> Executable:
        """The generator's code, loaded on a device."""
        code = self.code(generator)
        if (executable := self._executables.get((device, generator))) is None:
            executable = self._executables.setdefault((device, generator), device.load(code, self.source.main))
        return executable

    def code(self, generator: Generator[_Code]) -> _Code:
        with self._lock:
            if generator in self._code:
                self.stats._add_cache_hit()
            else:
                start = time.perf_counter()
                self._code[generator] = self._fetch_or_generate(generator)
                self.stats._add_compilation(time.perf_counter() - start, self._code[generator].size)
            code: _Code = self._code[generator]
            return code

    def _fetch_or_generate(self, generator: Generator[_Code]) -> _Code:
        key = cache.key_of(self.key, generator)
        code: _Code | None = cache.fetch(key)
        if code is not None and code.is_current():
            self.stats._add_cache_hit()
            return code
        self._become_latest()
        start = time.perf_counter()
        cache.store(key, code := self.compile(generator.target, generator.generate))
        if time.perf_counter() - start > _LONG_COMPILATION:
            return_freed_memory()
        return code

    def _become_latest(self) -> None:
        """Drops what compiling the previous kernel left, apart from what this one shares with it."""
        global _latest
        previous, _latest = _latest, self._lineage
        for each in filter(None, (ref() for ref in previous if ref not in self._lineage)):
            each._analysis = None
            vars(each).pop("function", None)
            if each._earlier and each._earlier is not self._earlier:
                each._earlier.forget()

    def traced_code(self, generator: Generator[_Code]) -> tuple[_Code, ProbeMap]:
        """The code of the kernel with a probe before each word, and what the probes record."""
        key = cache.key_of(self.key, "with probes", generator)
        found: tuple[_Code, ProbeMap] | None = cache.fetch(key)
        if found is None or not found[0].is_current():
            from warpforth.lowering import lower_with_probes

            with paused_collector():
                function, probes = lower_with_probes(self.analysis, self._unit_strides)
            cache.store(key, found := (self.compile(generator.target, generator.generate, function), probes))
        return found

    def compile(
        self, target: Target, back_end: Callable[[Function, str], _Result], function: Function | None = None
    ) -> _Result:
        """Lowers the graph, or else `function`, for a target, and gives it to a back end with the source's name."""
        from warpforth import lowering
        from warpforth.ir.analysis.cost import TooLargeError
        from warpforth.ir.inline_ptx import RefusedPtxError

        versions.require_llvm()
        function, main = function or self.function, self.source.main
        try:
            return back_end(lowering.for_target(function, target, main), main.name)
        except TooLargeError as error:
            raise lowering.too_large(error, main) from None
        except RefusedPtxError as error:
            raise lowering.refused(error, main) from None


def _pointing_into(main: Source, interface: KernelInterface) -> KernelInterface:
    """The interface with `main` as the source of each diagnostic in the file of that name."""
    moved = (replace(each, source=main) if each.file == main.name else each for each in interface.diagnostics)
    return interface._replace(diagnostics=tuple(moved))

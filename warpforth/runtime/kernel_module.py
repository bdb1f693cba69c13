"""The kernels of one file as the entries of one GPU module, for a host of the user's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.generator import PtxGenerator, PtxModule
from warpforth.diagnostics.diagnostic import merged
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.printer import format_function
from warpforth.runtime import cache
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.launch.assertions import check_assertions
from warpforth.text import quoted

if TYPE_CHECKING:
    from warpforth.backends.nvptx.emitter import Emitted


class KernelModule:
    """Some checked kernels of a file, compiled together. Making one raises `CompileError` if any has errors."""

    def __init__(self, analyses: Sequence[Analysis], *, fma: bool = True) -> None:
        self._kernels = loading.from_analyses(analyses)
        self._fma = fma
        self.diagnostics = merged(each.interface.diagnostics for each in self._kernels)
        self.shared_bytes = max(each.interface.shared_bytes for each in self._kernels)  # the most that an entry needs

    def ptx(self, arch: str) -> str:
        """Code that is right for any launch of each entry."""
        for kernel in self._kernels:
            with naming_kernel(kernel.source.kernel, among=len(self._kernels)):
                check_assertions(kernel.interface, {})
        generator = self._generator(arch)
        if len(self._kernels) == 1:  # whose launches share this entry in the cache
            return self._kernels[0].code(generator).text
        key = cache.key_of("the module of", [each.key for each in self._kernels], generator)
        module: PtxModule | None = cache.fetch(key)
        if module is None or not module.is_current():
            cache.store(key, module := generator.link(self._entries(generator)))
        return module.text

    def llvm(self, arch: str) -> str:
        """The optimised LLVM IR from which the PTX is made."""
        generator = self._generator(arch)
        return generator.link_llvm(self._entries(generator))

    def ir(self) -> str:
        """Each kernel's typed graph."""
        return "\n".join(format_function(each.function) for each in self._kernels)

    def _generator(self, arch: str) -> PtxGenerator:
        target = architectures.target(arch)
        return PtxGenerator(target, self._kernels[0].interface.usual_assumptions, self._fma)

    def _entries(self, generator: PtxGenerator) -> list["Emitted"]:
        def emit(kernel: Specialization) -> "Emitted":
            with naming_kernel(kernel.source.kernel, among=len(self._kernels)):
                own = generator._replace(assumptions=kernel.interface.usual_assumptions)
                return kernel.compile(own.target, own.emit)

        return loading.for_each(self._kernels, emit)


@contextmanager
def naming_kernel(name: str, *, among: int) -> Iterator[None]:
    """Adds to an error that has no place which of several kernels it is about."""
    try:
        yield
    except ArgumentError as error:
        if among == 1:
            raise
        raise ArgumentError(f"in {quoted(name)}: {error}") from None

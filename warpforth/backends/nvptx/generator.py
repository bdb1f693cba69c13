"""The PTX back end as the runtime sees it. Importing this module loads neither LLVM nor the emitter."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warpforth.backends.llvm import shared_memory
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.backends.nvptx.hidden_params import HiddenParams
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, Assumptions
from warpforth.ir.nodes import Function
from warpforth.ptx_names import entry_name
from warpforth.target import Target

if TYPE_CHECKING:
    from warpforth.backends.nvptx.emitter import Emitted


class FileVersion(NamedTuple):
    """Tells one version of a file from another without reading it."""

    path: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: str) -> "FileVersion":
        status = Path(path).stat()
        return cls(path, status.st_size, status.st_mtime_ns)


class PtxModule(NamedTuple):
    """The PTX of one or more kernels."""

    text: str
    libdevice: FileVersion | None  # None if nothing is linked from it

    def is_current(self) -> bool:
        """Whether the libdevice that would be linked now is the one that was. Environments may share a cache."""
        if self.libdevice is None:
            return True
        from warpforth.backends.nvptx import toolkit

        path = toolkit.find("libdevice")
        return path is not None and path.exists() and self.libdevice == FileVersion.of(str(path))


class PtxCode(NamedTuple):
    """A kernel's PTX, with what a launch must know of it."""

    module: PtxModule
    entry_name: str
    dynamic_shared_bytes: int  # that each launch must ask for
    prints: bool
    hidden: HiddenParams | None = None  # if it has roles or an `ASSERT"`

    @property
    def text(self) -> str:
        return self.module.text

    @property
    def size(self) -> int:
        return len(self.text)

    def is_current(self) -> bool:
        return self.module.is_current()


class PtxGenerator(NamedTuple):
    """Compiles kernels for one GPU architecture, and for the launches that meet `assumptions`."""

    target: Target
    assumptions: Assumptions = NO_ASSUMPTIONS
    fma: bool = True  # whether a multiplication and an addition may fuse

    def generate(self, function: Function, file: str) -> PtxCode:
        """Compiles one graph, as `emit` takes it, to a module of its own."""
        return on_compiler_thread(self._generate)(function, file)  # so that both steps share one thread

    def _generate(self, function: Function, file: str) -> PtxCode:
        emitted = self.emit(function, file)
        return PtxCode(
            module=self.link([emitted]),
            entry_name=entry_name(function.name),
            dynamic_shared_bytes=shared_memory.of_kernel(emitted.function).dynamic_size,
            prints=function.prints,
            hidden=emitted.hidden,
        )

    def llvm(self, function: Function, file: str) -> str:
        """The optimised LLVM IR from which `generate` would make its PTX."""
        return self.link_llvm([self.emit(function, file)])

    def emit(self, function: Function, file: str) -> "Emitted":
        """Emits a graph that is lowered for `target`. Raises `TooLargeError` or `ArgumentError` if it is too large."""
        from warpforth.backends.nvptx import compiler

        return compiler.emit(function, file, self.target, self.assumptions, fma=self.fma)

    def link(self, entries: Sequence["Emitted"]) -> PtxModule:
        """Compiles kernels, whose entries' names must differ, to one module."""
        from warpforth.backends.nvptx import compiler

        text, libdevice = compiler.to_ptx(entries, self.target, self.assumptions)
        return PtxModule(text, FileVersion.of(str(libdevice)) if libdevice else None)

    def link_llvm(self, entries: Sequence["Emitted"]) -> str:
        """The optimised LLVM IR from which `link` would make its PTX."""
        from warpforth.backends.nvptx import compiler

        return compiler.to_llvm(entries, self.target)

"""A compiled kernel, as its caller sees it."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.names import entry_name
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.checker import analyse
from warpforth.frontend.lexer import Chunk, Span
from warpforth.frontend.problems import Problem
from warpforth.ir.printer import format_function
from warpforth.ir.types import Array
from warpforth.lowering import lower
from warpforth.runtime.geometry import Extents, resolve
from warpforth.runtime.names import ParamNames
from warpforth.runtime.records import LaunchResult, Param, Stats
from warpforth.runtime.variants import Variants

_OPTIONS = ("grid", "block", "device", "stream", "bounds_check", "timeout")


class Kernel:
    """Made by `warpforth.compile` or `warpforth.load`. Machine code is generated when it is first needed."""

    def __init__(self, analysis: Analysis, *, fma: bool = True) -> None:
        _require_kernel(analysis)
        start = time.perf_counter()
        function = lower(analysis)
        self.header = header = analysis.header
        self.diagnostics = analysis.diagnostics
        self.name = entry_name(header.name)
        self.params = tuple(
            Param(
                param.name,
                param.dtype.name,
                (param.length,) if isinstance(param, Array) else None,
                param in function.written,
                header.declarations[param.name.casefold()].documentation,
            )
            for param in function.params
        )
        self.stats = Stats(compile_seconds=time.perf_counter() - start)
        self._names = ParamNames(self.name, function.params)
        self._variants = Variants(function, analysis.source, self.stats, fma=fma)
        self.shared_bytes = self._variants.shared.size
        self.dynamic_shared_bytes = self._variants.shared.dynamic_size

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[str, str, bool]]:
        """A kernel travels to another process as its source."""
        return _from_source, (self._variants.source.text, self._variants.source.name, self._variants.fma)

    def __repr__(self) -> str:
        params = (f"{p.name}: {p.dtype}{list(p.shape) if p.shape else ''}" for p in self.params)
        return f"<Kernel {self.name}({', '.join(params)})>"

    def ptx(self, arch: str | None = None) -> str:
        """Never touches the driver, so the default is `sm_80` whatever GPU is present."""
        return self._variants.ptx(architectures.DEFAULT if arch is None else arch)

    def llvm(self, arch: str | None = None) -> str:
        """The optimised LLVM IR from which the PTX is made."""
        return self._variants.llvm(architectures.DEFAULT if arch is None else arch)

    def ir(self) -> str:
        """The typed graph that both back ends start from."""
        return format_function(self._variants.function)

    def __call__(self, /, *args: object, **named: Any) -> LaunchResult:
        """Takes params by position or name, and any option of `launch` that no param's name hides."""
        return self._call({}, *args, **named)

    def __getitem__(self, shape: tuple[Extents | None, Extents | None]) -> Callable[..., LaunchResult]:
        """`kernel[grid, block](...)`."""
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise ArgumentError("write `kernel[grid, block]`, where each is a number or up to three")
        return functools.partial(self._call, {"grid": shape[0], "block": shape[1]})

    def _call(self, shape: dict[str, Any], /, *args: object, **named: Any) -> LaunchResult:
        options = {key: named.pop(key) for key in _OPTIONS if key in named and key not in self._names}
        for key in shape.keys() & options.keys():
            raise ArgumentError(f"the {key} is given twice: in the brackets, and by name")
        return self.launch(self._names.match(args, named), **shape | options)

    def launch(
        self,
        args: Mapping[str, object] | Sequence[object],
        grid: Extents | None = None,
        block: Extents | None = None,
        device: str | None = None,
        stream: object = None,
        *,
        bounds_check: bool = True,
        timeout: float | None = None,
    ) -> LaunchResult:
        """Runs the kernel. Arrays are written in place.

        `grid` and `block` default to the header's. `device` is "auto", "cpu", "cuda" or "cuda:N", and
        defaults to that of any device arrays, or WARPFORTH_DEVICE, or else "auto". `timeout` is in seconds.
        With device arrays alone and no timeout, this returns as soon as the kernel is on its stream.
        """
        from warpforth.runtime import arguments, dispatch  # these load NumPy

        bound = arguments.bind(self._variants.function, self._names.in_order(args), stream)
        grid, block = resolve(self.header.extents, bound.scalars, grid, block)
        request = dispatch.Request(bound, grid, block, bool(bounds_check), timeout)
        result = dispatch.launch(self._variants, request, device)
        self.stats.add_launch(result)
        return result


def _from_source(text: str, name: str, fma: bool) -> Kernel:
    return Kernel(analyse(text, name), fma=fma)


def _require_kernel(analysis: Analysis) -> None:
    if analysis.has_errors:
        raise CompileError(analysis.diagnostics)
    if analysis.header.kernel is None:
        message = "there is no kernel to compile: the file has no `kernel` line and no top-level code"
        problem = Problem("bad-header", Span(Chunk(), 0, 0), message, help="start it with `\\! kernel NAME`")
        raise CompileError([analysis.diagnostic(problem), *analysis.diagnostics])

"""A compiled kernel, as its caller sees it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from warpforth.backends.nvptx import architectures
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.nodes import Function
from warpforth.ir.printer import format_function
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.compile.recipe import Recipe, require_kernel
from warpforth.runtime.compile.specialization import Variants
from warpforth.runtime.launch import assertions
from warpforth.runtime.launch.geometry import Extents
from warpforth.runtime.launch.inference import Shaped
from warpforth.runtime.launch.names import ParamNames
from warpforth.runtime.results import DeviceName, LaunchResult, Param
from warpforth.runtime.stats import Stats
from warpforth.runtime.untraced import untraced

if TYPE_CHECKING:
    from warpforth.runtime.launch.launcher import Launcher

_OPTIONS = ("grid", "block", "device", "stream", "sanitize", "bounds_check", "timeout")


class Kernel:
    """Made by `warpforth.compile` or `warpforth.load`. Machine code is generated when it is first needed.

    Its attributes and its PTX are for its `defines` and the header's defaults. A launch whose arrays
    decide a `const` or a `type` otherwise compiles the source again, and keeps the result.
    """

    def __init__(self, analysis: Analysis, *, fma: bool = True) -> None:
        require_kernel(analysis)
        self._header = header = analysis.header
        self.diagnostics = analysis.diagnostics
        self.stats = Stats()
        self._variants = Variants(analysis, self.stats, fma=fma)
        self.name = self._variants.entry_name
        self.params = tuple(map(self._describe, header.params))
        self.shared_bytes = self._variants.shared.size
        self.dynamic_shared_bytes = self._variants.shared.dynamic_size
        self._names = ParamNames(self.name, header.params, header.overridable)
        self._options = {key for key in _OPTIONS if key not in self._names}
        self._recipe = Recipe.of(analysis)

    def _describe(self, param: Scalar | Array) -> Param:
        shape = None
        if isinstance(param, Array):
            shape = tuple(each.name if isinstance(each, Scalar) else each for each in param.shape)
        documentation = self._header.declarations[param.name.casefold()].documentation
        return Param(param.name, param.dtype.name, shape, param in self._variants.function.written, documentation)

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[Recipe, bool]]:
        """A kernel travels to another process as its source, with that of the files that it includes."""
        return _from_recipe, (self._recipe, self._variants.fma)

    def __repr__(self) -> str:
        params = (f"{p.name}: {p.spelt_type if isinstance(p, Array) else p.dtype}" for p in self._header.params)
        return f"<Kernel {self.name}({', '.join(params)})>"

    def ptx(self, arch: str | None = None, args: Mapping[str, object] | Sequence[object] | None = None) -> str:
        """Code that is right for any launch or, given `args`, the faster variant that launching with them would run.

        It never touches the driver, so whatever GPU is present the default is `sm_80`, or `sm_90` for a kernel
        that needs more shared memory.
        """
        arch = architectures.default_for(self.shared_bytes) if arch is None else arch
        if args is not None:
            return self._launcher.ptx(self._names.by_name(args), arch)
        assertions.check([each for each in self._header.assertions if not each.scalars], {})
        return self._variants.ptx(arch)

    def llvm(self, arch: str | None = None) -> str:
        """The optimised LLVM IR from which the PTX is made."""
        return self._variants.llvm(architectures.default_for(self.shared_bytes) if arch is None else arch)

    def ir(self) -> str:
        """The typed graph that both back ends start from."""
        return format_function(self._variants.function)

    def __call__(self, /, *args: object, **named: Any) -> LaunchResult:
        """Takes params by position or name, and any option of `launch` that no param's name hides."""
        return self._call({}, args, named)

    def __getitem__(self, shape: tuple[Extents | None, Extents | None]) -> Callable[..., LaunchResult]:
        """`kernel[grid, block](...)`."""
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise ArgumentError("write `kernel[grid, block]`, where each is a number or up to three")
        return lambda *args, **named: self._call({"grid": shape[0], "block": shape[1]}, args, named)

    @untraced
    def _call(self, options: dict[str, Any], args: Sequence[object], named: dict[str, Any]) -> LaunchResult:
        for key in self._options.intersection(named):
            if key in options:
                raise ArgumentError(f"the {key} is given twice: in the brackets, and by name")
            options[key] = named.pop(key)
        return self._launcher.launch(self._names.match(args, named), **options)

    @untraced
    def launch(
        self,
        args: Mapping[str, object] | Sequence[object],
        grid: Extents | None = None,
        block: Extents | None = None,
        device: DeviceName = None,
        stream: object = None,
        *,
        sanitize: bool = False,
        bounds_check: bool = True,
        timeout: float | None = None,
    ) -> LaunchResult:
        """Runs the kernel. Arrays are written in place.

        `grid` and `block` default to the header's. `device` is "auto", "cpu", "cuda" or "cuda:N", and
        defaults to that of any device arrays, or WARPFORTH_DEVICE, or else "auto". `timeout` is in seconds.
        With device arrays alone and no timeout, this returns as soon as the kernel is on its stream.
        With `sanitize` it runs on the CPU, and the result has `findings`, faults among them, and `counts`.
        """
        return self._launcher.launch(
            self._names.by_name(args), grid, block, device, stream, sanitize, bounds_check, timeout
        )

    def _variant_for(self, arrays: Mapping[str, Shaped]) -> Function:
        """The typed graph that a launch would run, given arrays of these types and shapes, by their params' names.

        Its `params`, `written` and `alignments` follow each `const` and `type` that the arrays decide.
        """
        return self._launcher.variant_for(arrays).function

    @functools.cached_property
    def _launcher(self) -> "Launcher":
        from warpforth.runtime.launch.launcher import Launcher  # which loads NumPy

        return Launcher(self._recipe, self._variants, self.stats)


def _from_recipe(recipe: Recipe, fma: bool) -> Kernel:
    return Kernel(recipe.analyse({}), fma=fma)

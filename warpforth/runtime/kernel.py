"""A compiled kernel, as its caller sees it."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.names import entry_name
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.analysis import Analysis
from warpforth.ir.printer import format_function
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import conditions
from warpforth.runtime.geometry import Extents, resolve
from warpforth.runtime.names import ParamNames
from warpforth.runtime.recipe import Recipe, require_kernel, require_variant, unsuited
from warpforth.runtime.records import LaunchResult, Param, Stats
from warpforth.runtime.signature import Reading, Signature
from warpforth.runtime.variants import Variants

_OPTIONS = ("grid", "block", "device", "stream", "sanitize", "bounds_check", "timeout")
_MOST_SPECIALISATIONS = 256


class Kernel:
    """Made by `warpforth.compile` or `warpforth.load`. Machine code is generated when it is first needed.

    Its attributes and its PTX are for its `defines` and the header's defaults. A launch whose arrays
    decide a `const` or a `type` otherwise compiles the source again, and keeps the result.
    """

    def __init__(self, analysis: Analysis, *, fma: bool = True) -> None:
        require_kernel(analysis)
        self.header = header = analysis.header
        self.diagnostics = analysis.diagnostics
        self.name = entry_name(header.name)
        self.stats = Stats()
        self._variants = Variants(analysis, self.stats, fma=fma)
        self.params = tuple(map(self._describe, header.params))
        self.shared_bytes = self._variants.shared.size
        self.dynamic_shared_bytes = self._variants.shared.dynamic_size
        self._names = ParamNames(self.name, header.params, header.overridable)
        self._recipe = Recipe.of(analysis)
        self._signature = Signature(header, analysis.defines)
        self._specialised = functools.lru_cache(_MOST_SPECIALISATIONS)(
            functools.partial(_specialise, self._recipe, self._variants, self.stats)
        )

    def _describe(self, param: Scalar | Array) -> Param:
        shape = None
        if isinstance(param, Array):
            shape = tuple(each.name if isinstance(each, Scalar) else each for each in param.shape)
        documentation = self.header.declarations[param.name.casefold()].documentation
        return Param(param.name, param.dtype.name, shape, param in self._variants.function.written, documentation)

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[Recipe, bool]]:
        """A kernel travels to another process as its source, with that of the files that it includes."""
        return _from_recipe, (self._recipe, self._variants.fma)

    def __repr__(self) -> str:
        params = (f"{p.name}: {p.spelt_type if isinstance(p, Array) else p.dtype}" for p in self.header.params)
        return f"<Kernel {self.name}({', '.join(params)})>"

    def ptx(self, arch: str | None = None) -> str:
        """Never touches the driver, so the default is `sm_80` whatever GPU is present."""
        conditions.check([each for each in self.header.assertions if not each.scalars], {})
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
        from warpforth.runtime import arguments, dispatch  # these load NumPy

        given = self._names.by_name(args)
        call = arguments.Call(self.header.params, given, stream)
        reading = self._signature.read(call.arrays, given)
        variants = self._variants_for(reading)
        bound, header = call.bind(variants.function, self._signature, reading), variants.analysis.header
        conditions.check(header.assertions, bound.scalars)
        grid, block = resolve(header.extents, bound.scalars, grid, block)
        request = dispatch.Request(bound, grid, block, bool(bounds_check), timeout, bool(sanitize))
        result = dispatch.launch(variants, request, device)
        self.stats.add_launch(result)
        return result

    def _variants_for(self, reading: Reading) -> Variants:
        if not reading.defines:
            return self._variants
        try:
            return self._specialised(tuple(reading.defines.items()))
        except CompileError as error:
            raise unsuited(reading, error) from None


def _specialise(recipe: Recipe, base: Variants, stats: Stats, defines: tuple[tuple[str, str], ...]) -> Variants:
    start = time.perf_counter()
    analysis = recipe.analyse(dict(defines))
    stats.add_compilation(time.perf_counter() - start)
    require_variant(analysis, base.analysis)
    return Variants(analysis, stats, fma=base.fma)


def _from_recipe(recipe: Recipe, fma: bool) -> Kernel:
    return Kernel(recipe.analyse({}), fma=fma)

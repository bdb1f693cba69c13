"""A compiled kernel, as its caller sees it."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.generator import PtxGenerator
from warpforth.errors import ArgumentError
from warpforth.frontend.program import includes
from warpforth.ir.types import Array, Scalar
from warpforth.limits import Dim3
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.sources import KernelSource
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.launch.assertions import check_assertions
from warpforth.runtime.launch.binding import Binder
from warpforth.runtime.launch.geometry import Extents, require_size, to_dim3
from warpforth.runtime.results import LaunchResult, Param
from warpforth.runtime.untraced import DYNAMO, untraced

if TYPE_CHECKING:
    import numpy as np

    from warpforth.frontend.program.analysis import Analysis
    from warpforth.runtime.launch.checked_call import CheckedCall
    from warpforth.runtime.launch.launcher import Launcher

_OPTIONS = ("grid", "block", "device", "stream", "sanitize", "bounds_check", "timeout", "schedule_seed")


class Kernel:
    """A kernel that can be launched, from `compile`, `load` or `load_all`. Machine code is made when first needed.

    Its attributes and its PTX are for its `defines` and the header's defaults. A launch whose arrays
    decide a `const` or a `type` otherwise compiles the source again, and keeps the result.
    """

    def __init__(self, declared: Specialization, *, fma: bool = True) -> None:
        interface = declared.interface
        self._declared = declared
        self._fma = fma
        self.name = interface.entry_name
        self.params = tuple(map(self._describe, interface.signature.params))
        self.diagnostics = list(interface.diagnostics)
        self.shared_bytes = interface.shared_bytes
        self.stats = declared.stats
        binder = Binder(interface.signature)
        self._options = {option for option in _OPTIONS if option not in binder}

    @property
    def dynamic_shared_bytes(self) -> int:
        """What a launch of `ptx()` must ask for."""
        interface = self._declared.interface
        if interface.windowed:  # its code may take what memory is spare
            return self._declared.code(self._ptx_generator(None)).dynamic_shared_bytes
        return interface.dynamic_shared_bytes

    @property
    def records(self) -> Mapping[str, "np.dtype[Any]"]:
        """NumPy's type for each `record` that the header can name, by its name in any case."""
        from warpforth.runtime.views.ndarrays import RecordTypes  # which loads NumPy

        return RecordTypes(self._declared.interface.signature.records)

    def _describe(self, param: Scalar | Array) -> Param:
        interface, shape, is_written = self._declared.interface, None, False
        if isinstance(param, Array):
            shape = tuple(each.name if isinstance(each, Scalar) else each for each in param.shape)
            shape = (f"*{shape[0]}", *shape[1:]) if param.merges_leading else shape
            is_written = interface.uses[param.name].is_written
        documentation, is_optional = interface.documentation[param.name], param.name in interface.signature.optional
        return Param(param.name, param.dtype.name, shape, is_written, documentation, is_optional)

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[KernelSource, str, bool]]:
        """A kernel travels to another process as its source, with that of the files that it includes."""
        return _from_source, (self._declared.source, str(includes.STANDARD_FOLDER), self._fma)

    def __repr__(self) -> str:
        params = self._declared.interface.signature.params
        typed = (f"{each.name}: {each.written_type if isinstance(each, Array) else each.dtype}" for each in params)
        return f"<Kernel {self.name}({', '.join(typed)})>"

    def ptx(self, arch: str | None = None, args: Mapping[str, object] | Sequence[object] | None = None) -> str:
        """Code that is right for any launch or, given `args`, the faster variant that launching with them would run.

        It never touches the driver, so whatever GPU is present the default is `sm_80`, or `sm_90` for a kernel
        that needs more shared memory. Without `args`, the arrays of block tiles are taken to have aligned rows, and
        arrays of records to start on 16 bytes.
        """
        if args is None:
            check_assertions(self._declared.interface, {})
            return self._declared.code(self._ptx_generator(arch)).text
        call = self._launcher.check(*_split(args))
        assumptions = call.assumptions({}, call.overlapping())
        return call.specialization.code(self._ptx_generator(arch)._replace(assumptions=assumptions)).text

    def llvm(self, arch: str | None = None) -> str:
        """The optimised LLVM IR from which the PTX is made."""
        generator = self._ptx_generator(arch)
        return self._declared.compile(generator.target, generator.llvm)

    def ir(self) -> str:
        """The typed graph that every back end starts from."""
        from warpforth.ir.printer import format_function

        return format_function(self._declared.function)

    def _ptx_generator(self, arch: str | None) -> PtxGenerator:
        target = architectures.target(architectures.default_for(self.shared_bytes) if arch is None else arch)
        return PtxGenerator(target, self._declared.interface.usual_assumptions, self._fma)

    def __call__(self, /, *args: object, **named: Any) -> LaunchResult:
        """Takes params by position or name, and any option of `launch` that no param's name hides."""
        options = {}
        for option in named.keys() & self._options if named else ():
            options[option] = named.pop(option)
        return (self._launch_untraced if DYNAMO in sys.modules else self._launcher.launch)(args, named, **options)

    def __getitem__(self, shape: tuple[Extents | None, Extents | None]) -> Callable[..., LaunchResult]:
        """`kernel[grid, block](...)`."""
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise ArgumentError("write `kernel[grid, block]`, where each is a number or up to three")
        return functools.partial(self._call_with_shape, *shape)

    def _call_with_shape(self, grid: object, block: object, /, *args: object, **named: Any) -> LaunchResult:
        options: dict[str, Any] = {"grid": grid, "block": block}
        for option in named.keys() & self._options if named else ():
            if option in options:
                raise ArgumentError(f"the {option} is given twice: in the brackets, and by name")
            options[option] = named.pop(option)
        return (self._launch_untraced if DYNAMO in sys.modules else self._launcher.launch)(args, named, **options)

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
        schedule_seed: int | None = None,
    ) -> LaunchResult:
        """Runs the kernel. Arrays are written in place.

        `grid` and `block` default to the header's. `device` is "auto", "cpu", "cuda" or "cuda:N", and
        defaults to that of any device arrays, or WARPFORTH_DEVICE, or else "auto". `timeout` is in seconds.
        With device arrays alone and no timeout, this returns as soon as the kernel is on its stream.
        With `sanitize` it runs on the CPU, and the result has `findings`, faults among them, and `counts`.
        With `schedule_seed` it runs on one core of the CPU, its warps and blocks in an order that the seed decides.
        """
        positional, named = ((), args) if type(args) is dict else (args, {}) if type(args) is list else _split(args)
        launch = self._launch_untraced if DYNAMO in sys.modules else self._launcher.launch
        return launch(positional, named, grid, block, device, stream, sanitize, bounds_check, timeout, schedule_seed)

    @untraced
    def _launch_untraced(self, /, *args: Any, **options: Any) -> LaunchResult:
        """The way in once `torch.compile` is loaded. Until then a launch is spared these calls."""
        return self._launcher.launch(*args, **options)

    @functools.cached_property
    def _launcher(self) -> "Launcher":
        from warpforth.runtime.launch.launcher import Launcher  # which loads NumPy

        return Launcher(self._declared, fma=self._fma)


def kernel_of(analysis: "Analysis", *, fma: bool = True) -> Kernel:
    """A kernel that the caller has checked. Raises `CompileError` if it has errors."""
    return Kernel(loading.from_analysis(analysis), fma=fma)


def launch_size(kernel: Kernel, args: Mapping[str, object]) -> tuple[Dim3, Dim3]:
    """The grid and the block of a launch with `args`. Raises `ArgumentError` if every device would refuse it."""
    call = checked_call(kernel, args)
    return call.grid, call.block


def checked_call(
    kernel: Kernel, args: Mapping[str, object], grid: Extents | None = None, block: Extents | None = None
) -> "CheckedCall":
    """All that the checks of a launch settle, without the launch. Raises as `launch_size` does."""
    dim3 = (None if each is None else to_dim3(name, each) for name, each in (("grid", grid), ("block", block)))
    call = kernel._launcher.check((), args, *dim3)
    if grid is None and block is None:
        require_size(call.specialization.interface)
    return call


def fuses(kernel: Kernel) -> bool:
    """Whether it was compiled with `fma`."""
    return kernel._fma


def _split(args: Any) -> tuple[Sequence[object], Mapping[Any, object]]:
    """The arguments by position, and those by name."""
    if isinstance(args, Mapping):
        return (), args
    if isinstance(args, (list, tuple)):
        return args, {}
    raise ArgumentError(f"the arguments are a dict by name or a list in order, not {type(args).__name__}")


def _from_source(source: KernelSource, standard_folder: str, fma: bool) -> Kernel:
    return Kernel(Specialization(source.moved_from(standard_folder)), fma=fma)

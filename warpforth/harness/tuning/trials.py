"""Runs one combination at a time on a snapshot of a call's arrays, in this process or in a worker."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from warpforth.errors import ArgumentError, CompileError, DeviceError, KernelFault, ToolError
from warpforth.harness import timing
from warpforth.harness.default_comparison import Defines, first_difference
from warpforth.harness.tuning.snapshot import DeviceCopy, Snapshot
from warpforth.ir.types import Array
from warpforth.limits import Dim3
from warpforth.runtime import devices
from warpforth.runtime.compile.sources import KernelSource
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.launch.launcher import Launcher


class Call(NamedTuple):
    """The launch that is being tuned, but for its arrays' contents."""

    source: KernelSource
    fma: bool
    device: str
    arrays: Sequence[str]  # the params' names, in order
    scalars: Mapping[str, object]  # and whatever else is given that is no array
    grid: Dim3 | None
    block: Dim3 | None


class Request(NamedTuple):
    """One combination to run. Its results are compared first, and it is timed only if they are right."""

    defines: Defines
    timeout: float
    budget: timing.Budget | None = None  # None for a single launch
    wants_results: bool = False


class Outcome(NamedTuple):
    seconds: tuple[float, ...] = ()
    results: Snapshot | None = None
    failure: str | None = None  # completes a sentence about the combination
    spoils_device: bool = False


class TrialRunner:
    """Launches combinations on copies of `initial`. Each must leave the `expected` results, if there are any."""

    def __init__(self, call: Call, initial: Snapshot, expected: Snapshot | None, outputs: Collection[str]) -> None:
        self._call = call
        self._expected = expected
        self._outputs = outputs
        self._device = devices.choose(call.device)
        self._places = initial.places
        self._arrays = DeviceCopy(initial, self._device)
        self._declared = Specialization(call.source)
        self._kernel_for = functools.lru_cache(8)(self._compile)

    def run(self, request: Request) -> Outcome:
        try:
            return self._check_and_time(request)
        except CompileError as error:
            first = next(each for each in error.diagnostics if each.severity == "error")
            return Outcome(failure=f"does not compile: {first.message} (line {first.line})")
        except (ArgumentError, ToolError) as error:
            return Outcome(failure=f"is refused: {str(error).splitlines()[0]}")
        except DeviceError as error:  # as when the driver cannot load it, or has no room for its scratch memory
            return Outcome(failure=f"fails: {str(error).splitlines()[0]}", spoils_device=not self._device.is_ready())
        except KernelFault as fault:
            failure = f"faults: {fault.message}" + (f" (line {fault.line})" if fault.line else "")
            if fault.code == "timeout":
                failure = f"had not ended after {request.timeout:.3g} s"
            elif not self._device.survives_faults:  # the message would advise restarting the process
                failure = f"faults on {self._device.label} ({fault.code})"
            return Outcome(failure=failure, spoils_device=not self._device.is_ready())

    def _compile(self, defines: tuple[tuple[str, str], ...]) -> Launcher:
        return Launcher(self._declared.with_defines(dict(defines)), fma=self._call.fma)

    def _check_and_time(self, request: Request) -> Outcome:
        call, launcher = self._call, self._kernel_for(tuple(request.defines.items()))
        layouts = {name: self._places[name].view for name in call.arrays}
        values = launcher.binder.bind((), {**call.scalars, **layouts})
        plan = launcher.plan(values, list(layouts.values()), self._device, call.grid, call.block)
        interface = plan.call.specialization.interface  # with the types that the arrays decide
        written = {name for name, use in interface.uses.items() if use.is_written}
        args = {**call.scalars, **self._arrays.views(written)}

        def launch() -> float:
            self._arrays.restore(written)
            return launcher.launch((), args, call.grid, call.block, call.device, timeout=request.timeout).seconds

        seconds = [launch()]
        results = self._arrays.read(written)
        for param in interface.signature.params if self._expected else ():
            if isinstance(param, Array) and param.name in results.places and param.name in (*written, *self._outputs):
                assert self._expected
                pair = results.as_declared(param), self._expected.as_declared(param)
                if difference := first_difference(interface.signature, param, *pair):
                    return Outcome(failure=f"gives different results: {difference}")
        if request.budget:
            seconds = timing.time_launches(launch, request.budget)
        return Outcome(tuple(seconds), results if request.wants_results else None)

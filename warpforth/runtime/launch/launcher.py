"""A kernel's launches: bind, key, look up, launch."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from warpforth.dtypes import BYTES
from warpforth.errors import ArgumentError, CompileError
from warpforth.ir.types import Array, Scalar
from warpforth.limits import Dim3
from warpforth.runtime import devices, recording
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.compile.kernel_warnings import warn_of_new
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.describing import NotAnArrayError, describe_all
from warpforth.runtime.devices.base import Device
from warpforth.runtime.interface import defines_without
from warpforth.runtime.launch import compound_elements, geometry, inference, scalars, schedule_seeds
from warpforth.runtime.launch.binding import LEFT_OUT, Binder
from warpforth.runtime.launch.checked_call import CheckedCall, check_call
from warpforth.runtime.launch.geometry import Extents
from warpforth.runtime.launch.inference import InferredArguments
from warpforth.runtime.launch.plan import Plan
from warpforth.runtime.launch.refusals import refusal
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.timeouts import check_timeout
from warpforth.runtime.views import streams, unwritten
from warpforth.runtime.views.view import HOST, ArrayView, UnusableArrayError
from warpforth.target import LARGEST_LAUNCH, LaunchLimits
from warpforth.text import quoted

_MOST_SPECIALIZATIONS = 256
_MOST_PLANS = 256
_key_of = operator.attrgetter("key")


class NewCall(NamedTuple):
    """A bound call for which there is no plan yet."""

    values: Sequence[Any]
    views: Sequence[ArrayView]
    device: Device
    grid: Extents | None
    block: Extents | None
    stream: int | None
    timeout: float | None
    bounds_check: bool
    schedule_seed: int | None = None


class Launchable(Protocol):
    """A `Plan`, or what stands for one."""

    def launch(
        self, values: Sequence[Any], views: Sequence[ArrayView], stream: int | None, timeout: float | None, _: bool, /
    ) -> LaunchResult | None: ...


class Launcher:
    """Launches one kernel. It keeps a plan for each kind of call, so that only the first of a kind is checked."""

    def __init__(self, declared: Specialization, *, fma: bool, also_keyed: Sequence[str] = ()) -> None:
        self.interface = interface = declared.interface
        params = list(enumerate(interface.signature.params))
        self.binder = Binder(interface.signature)
        self._declared = declared
        self._fma = fma
        self._array_names = list(interface.signature.patterns)
        self._array_positions = [position for position, param in params if isinstance(param, Array)]
        self._scalar_positions = {param.name: position for position, param in params if isinstance(param, Scalar)}
        # The scalars that a check reads are part of the key, and the rest are free to differ in each launch.
        expressions = filter(None, (interface.grid, interface.block, *interface.assertions))
        keyed = {name for expression in expressions for name in expression.scalars}
        keyed |= {param.name for _, param in params if isinstance(param, Scalar) and param.is_dimension}
        keyed.update(also_keyed)
        self._keyed_positions = [position for name, position in self._scalar_positions.items() if name in keyed]
        self.free_scalars = frozenset(self._scalar_positions) - keyed
        self._plans: BoundedTable[Launchable] = BoundedTable(_MOST_PLANS)
        self._specialized = functools.lru_cache(_MOST_SPECIALIZATIONS)(functools.partial(_specialize, declared))
        self._has_optional = bool(interface.signature.optional)
        self._cases: BoundedTable[Launcher] = BoundedTable(_MOST_SPECIALIZATIONS)  # by the params that are absent

    def launch(
        self,
        positional: Sequence[object],
        named: Mapping[Any, object],
        grid: Any = None,
        block: Any = None,
        device: Any = None,
        stream: Any = None,
        sanitize: bool = False,
        bounds_check: bool = True,
        timeout: float | None = None,
        schedule_seed: Any = None,
    ) -> LaunchResult:
        # Bind.
        values = self.binder.bind(positional, named)
        if self._has_optional and (case := self.case_for(values)) is not self:
            return case.launch(values, {}, grid, block, device, stream, sanitize, bounds_check, timeout, schedule_seed)
        arrays = list(map(values.__getitem__, self._array_positions))
        try:
            views, handle = describe_all(arrays, None if stream is None else streams.handle_of(stream))
        except UnusableArrayError as error:
            raise self._array_error(error, arrays) from error.__cause__
        if recording.may_be_recording() and recording.is_recording():
            self._require_replayable(values, grid, block)
            recording.hold(stream)  # some libraries destroy a stream with its object
        if schedule_seed is not None:
            schedule_seed = schedule_seeds.checked(schedule_seed)
            device = device if sanitize else schedule_seeds.device_name(device, views, self._array_names)
        if sanitize:
            device, handle = sanitizer_for(device, views, self._array_names), None
            views = list(map(unwritten.unannounced, views))
        else:
            device = devices.choose(device, views, self._array_names)
        if handle and not device.has_streams:
            raise ArgumentError(f"a stream was given, but the kernel is to run on {device.name_in_a_sentence}")
        if timeout is not None:
            check_timeout(timeout)
        grid = grid if grid is None or type(grid) is int else geometry.to_dim3("grid", grid)
        block = block if block is None or type(block) is int else geometry.to_dim3("block", block)
        # Key.
        facts = [device, grid, block, not bounds_check, schedule_seed, *map(_key_of, views)]
        for position in self._keyed_positions:
            value = values[position]
            facts.append(value if type(value) is int or value is LEFT_OUT else scalars.key_of(value))
        # Look up.
        if (plan := self._plans.get(key := tuple(facts))) is None:
            new = NewCall(values, views, device, grid, block, handle, timeout, bool(bounds_check), schedule_seed)
            plan = self._plan_new(key, new)
        # Launch.
        result = plan.launch(values, views, handle, timeout, True)
        assert result
        return result

    def _plan_new(self, key: object, new: NewCall) -> Launchable:
        """Makes the plan for a key, and keeps it. A tuned kernel chooses its combination here."""
        self._plans.add(key, plan := self.plan_for(new))
        return plan

    def plan_for(self, new: NewCall) -> Plan:
        return self.plan(
            new.values,
            new.views,
            new.device,
            new.grid,
            new.block,
            bounds_check=new.bounds_check,
            schedule_seed=new.schedule_seed,
        )

    def plan(
        self,
        values: Sequence[Any],
        views: Sequence[ArrayView],
        device: Device,
        grid: Extents | None = None,
        block: Extents | None = None,
        *,
        bounds_check: bool = True,
        schedule_seed: int | None = None,
    ) -> Plan:
        """Checks a call. The plan serves every call whose views have these keys, and differs only in `free_scalars`."""
        grid = None if grid is None else geometry.to_dim3("grid", grid)
        block = None if block is None else geometry.to_dim3("block", block)
        call = self._check(values, views, grid, block, device.target.limits)
        if grid is None and block is None:
            geometry.require_size(call.specialization.interface)
        return Plan(
            call, device, self.free_scalars, fma=self._fma, bounds_check=bounds_check, schedule_seed=schedule_seed
        )

    def check(
        self,
        positional: Sequence[object],
        named: Mapping[Any, object],
        grid: Dim3 | None = None,
        block: Dim3 | None = None,
    ) -> CheckedCall:
        """Checks a call for no device in particular. The grid and the block default to the header's."""
        values = self.binder.bind(positional, named)
        if (case := self.case_for(values)) is not self:
            return case.check(values, {}, grid, block)
        arrays = [values[position] for position in self._array_positions]
        try:
            views, _ = describe_all(arrays)
        except UnusableArrayError as error:
            raise self._array_error(error, arrays) from error.__cause__
        return self._check(values, views, grid, block, LARGEST_LAUNCH)

    def case_for(self, values: list[Any]) -> "Launcher":
        """The kernel that is compiled without the optional params that a bound call lacks. They leave `values`."""
        if not (absent := self.binder.absent_among(values)):
            return self
        if (case := self._cases.get(absent)) is None:
            params = self._declared.interface.signature.params
            defines = defines_without(params[position].name for position in absent)
            self._cases.add(absent, case := self._new_case(_specialize(self._declared, (*defines.items(),))))
        for position in reversed(absent):
            del values[position]
        return case

    def _new_case(self, specialization: Specialization) -> "Launcher":
        return Launcher(specialization, fma=self._fma)

    def specialization_for(self, inferred: InferredArguments) -> Specialization:
        """The kernel with each `const` and `type` that some arrays have decided."""
        if not inferred.defines:
            return self._declared
        try:
            return self._specialized(tuple(inferred.defines.items()))
        except CompileError as error:
            raise inference.unsuited_error(inferred, error) from None

    def _check(
        self,
        values: Sequence[Any],
        views: Sequence[ArrayView],
        grid: Dim3 | None,
        block: Dim3 | None,
        limits: LaunchLimits,
    ) -> CheckedCall:
        given = {name: values[n] for name, n in self._scalar_positions.items() if values[n] is not LEFT_OUT}
        arrays = dict(zip(self._array_names, views, strict=True))
        signature = self._declared.interface.signature
        seen = compound_elements.as_declared(signature, arrays, given)
        inferred = inference.infer(signature, seen, given)
        specialization = self.specialization_for(inferred)
        try:
            return check_call(specialization, inferred, given, list(seen.values()), grid, block, limits)
        except ArgumentError as error:
            raise compound_elements.explained(error, specialization.interface.signature, arrays) from error.__cause__

    def _array_error(self, error: UnusableArrayError, arrays: Sequence[object]) -> ArgumentError:
        param = self._declared.interface.signature.patterns[self._array_names[error.position]].array
        if not isinstance(error, NotAnArrayError):
            return refusal(param, str(error))
        advice = f"pass an array of {param.dtype.numpy_name}, such as NumPy's, PyTorch's or CuPy's"
        if param.dtype.is_record:
            advice = f"pass a structured array of `kernel.records[{param.dtype.name!r}]`, such as NumPy's"
        if arrays[error.position] is None and not param.is_optional:
            advice += ", or declare it `optional`"
        elif isinstance(arrays[error.position], str) and param.dtype in BYTES:
            advice = "pass its bytes, from `encode()`"
        return refusal(param, f"was given {scalars.described(arrays[error.position])}: {advice}")

    def _require_replayable(self, values: Sequence[object], grid: object, block: object) -> None:
        numbers = {quoted(name): values[position] for name, position in self._scalar_positions.items()}
        for what, value in (numbers | {"the grid": grid, "the block": block}).items():
            # NumPy's scalars, which cannot change, have no DLPack.
            if any(hasattr(each, "__dlpack__") for each in (value if isinstance(value, (list, tuple)) else [value])):
                raise ArgumentError(
                    f"{what} is given as an array inside `record`, and a replay would not read it again: "
                    "pass a number if it stays the same, and keep what varies in an array param"
                )


def sanitizer_for(device: object, views: Sequence[ArrayView], array_names: Sequence[str]) -> Device:
    """The sanitizer's device, whichever one the caller has named, if it can take these arrays."""
    if recording.is_recording():
        raise ArgumentError("a sanitized launch cannot be recorded, since a replay has no findings to return")
    devices.check_name(device)
    for name, view in zip(array_names, views, strict=True):
        if view.device != HOST:
            raise ArgumentError(
                f"the sanitizer runs on the CPU, but {quoted(name)} is on a GPU: pass a copy on the host"
            )
    return devices.sanitizer()


def _specialize(declared: Specialization, defines: tuple[tuple[str, str], ...]) -> Specialization:
    specialized = declared.with_defines(dict(defines))
    inference.require_no_new_rounding(specialized.interface.signature, declared.interface.signature)
    warn_of_new(specialized.interface.diagnostics, declared.interface.diagnostics)
    return specialized

"""An op's plan on one device, with its kernels loaded, and the work that each call of it still needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpforth.ops import allocation, call_checks, kernels
from warpforth.ops.plan import ERRORS, OUT, ArrayRef, BadArgumentError, KernelLaunch, OpPlan, ScalarRef
from warpforth.runtime.devices.base import Device, PreparedLaunch, RecordedLaunch
from warpforth.runtime.launch.plan import Plan
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views import ndarrays
from warpforth.runtime.views.view import HOST, ArrayView


class _LoadedLaunch(NamedTuple):
    plan: Plan
    values: list[Any]  # for each param, of which the runtime reads only the numbers
    arrays: list[int]  # for each array param, its place among the call's views
    offsets: list[tuple[int, int]]  # the position in `arrays` of each that starts inside its array, and how far
    scalars: list[tuple[int, str]]  # the position of each param that takes a run-time scalar, and the scalar's name


class PreparedCall(NamedTuple):
    """All that it takes to repeat a call, with the same options, on arrays that differ only in where they are.

    The arrays' places are those of the inputs, any `out`, the new results, any scratch as one, and any `ERRORS`.
    """

    device: Device
    new_results: list[ArrayRef]
    out_position: int | None  # among the results
    overlaps: list[call_checks.Overlap]
    scratch_size: int | None
    kernel_checks: int  # how many elements `ERRORS` has
    launches: list[PreparedLaunch]
    are_values_right: Callable[[Sequence[int]], bool] | None  # takes the addresses, if the host checks any array


class LoadedPlan:
    """Runs a plan, for any call whose arrays have the keys of `views`. It holds none of the arrays.

    A call's views are those of the inputs, any `out`, the new results, the scratch arrays and `ERRORS`, in that order.
    """

    def __init__(self, plan: OpPlan, device: Device, names: Sequence[str], views: Sequence[ArrayView]) -> None:
        self._plan, self._device, self._names = plan, device, names
        self._has_out = OUT in names
        inputs = [name for name in names if name != OUT]
        self._new_results = [each for each in plan.outputs if each.name != OUT or not self._has_out]
        self._out_position = [each.name for each in plan.outputs].index(OUT) if self._has_out else None
        all_names = [*names, *(each.name for each in (*self._new_results, *plan.scratch)), ERRORS]
        assert len(set(all_names)) == len(all_names), "a result has the name of an input"
        self._places = {name: place for place, name in enumerate(all_names)}
        on_host = [name for name, view in zip(names, views, strict=True) if view.device == HOST]
        # The input whose library and device a new array takes.
        self._model = next((place for place, name in enumerate(inputs) if name not in on_host), 0)
        self._first_host_array = on_host[0] if on_host and device.has_streams else None
        # A prepared call copies nothing to or from the host.
        self._can_be_prepared = not (self._first_host_array or (plan.kernel_checks and device.has_streams))
        checked = {*(each.name for each in plan.bounds), *(name for each in plan.host_checks for name in each.names)}
        self._checks_on_host = not checked.isdisjoint(on_host)
        self._overlaps = call_checks.possible_overlaps(plan, names, views) if self._has_out else []
        self._scratch = allocation.lay_out(plan.scratch)
        self._launches: list[_LoadedLaunch] | None = None  # loading needs the views of the arrays that a call makes

    def run(
        self,
        arrays: list[Any],
        views: list[ArrayView],
        stream: int | None,
        scalars: Mapping[str, Any],
        results: list[LaunchResult] | None,
        keep: Callable[[PreparedCall], None] | None,
    ) -> Any:
        """Checks, allocates and launches, and returns the result, or a tuple of several.

        `results`, if given, gains each launch's. `keep`, if given, is called if the call can be prepared.
        """
        plan, device = self._plan, self._device
        if self._first_host_array and device.is_capturing(stream):
            advice = "which a captured graph would not read or write again: move it to the GPU"
            raise BadArgumentError(self._first_host_array, f"is in the host's memory, {advice}")
        if plan.bounds or plan.host_checks:
            call_checks.check_values(plan, dict(zip(self._names, views, strict=True)), scalars)

        model, model_view = arrays[self._model], views[self._model]
        if self._has_out:
            call_checks.check_out(views, self._overlaps)
        outputs = []
        for output in self._new_results:
            array, view = allocation.empty(model, model_view, output.shape, output.dtype, device, views)
            outputs.append(array)
            views.append(view)
        if self._out_position is not None:
            outputs.insert(self._out_position, arrays[-1])
        if plan.scratch:
            views += allocation.scratch(model, model_view, self._scratch, device, views)
        if plan.kernel_checks:
            errors = np.array([call_checks.NO_ERROR] * len(plan.kernel_checks), np.int32)
            views.append(ndarrays.view_of(errors))

        if self._launches is None:
            self._launches = [self._load(launch, views, scalars) for launch in plan.launches]
        kept: list[RecordedLaunch] | None = [] if keep and self._can_be_prepared else None
        for launch, values, places, offsets, scalar_params in self._launches:
            if scalar_params:
                values = values.copy()
                for position, name in scalar_params:
                    values[position] = scalars[name]
            launched = list(map(views.__getitem__, places))
            for position, offset in offsets:
                launched[position] = launched[position].replace(address=launched[position].address + offset)
            outcome = launch.launch(values, launched, stream, None, results is not None, kept)
            if outcome and results is not None:
                results.append(outcome)
        if plan.kernel_checks:
            call_checks.raise_reported(plan.kernel_checks, errors.tolist())
        if keep and kept is not None:
            keep(self._prepared(self._launches, kept, views, scalars))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _prepared(
        self,
        loaded: Sequence[_LoadedLaunch],
        launched: Sequence[RecordedLaunch],
        views: Sequence[ArrayView],
        scalars: Mapping[str, Any],
    ) -> PreparedCall:
        # For each view, the first view of its allocation, and that allocation's place in a prepared call.
        own = len(self._names) + len(self._new_results)
        firsts = [*range(own), *[own] * len(self._plan.scratch), len(views) - 1]
        places = [*firsts[:-1], own + bool(self._plan.scratch)]
        launches = []
        for launch, (launcher, arguments, parts, _) in zip(loaded, launched, strict=True):
            arrays = zip(launcher.layout.arrays, launch.arrays, parts, strict=True)
            addresses = [(slot.offset, places[n], part.address - views[firsts[n]].address) for slot, n, part in arrays]
            launches.append(PreparedLaunch(launcher, arguments, addresses))
        scratch_size = self._scratch.size if self._plan.scratch else None
        check = call_checks.repeated_check(self._plan, self._names, views, scalars) if self._checks_on_host else None
        return PreparedCall(
            device=self._device,
            new_results=self._new_results,
            out_position=self._out_position,
            overlaps=self._overlaps,
            scratch_size=scratch_size,
            kernel_checks=len(self._plan.kernel_checks),
            launches=launches,
            are_values_right=check,
        )

    def _load(self, launch: KernelLaunch, views: Sequence[ArrayView], scalars: Mapping[str, Any]) -> _LoadedLaunch:
        """Has the runtime check one launch. Only this check needs the arrays in the shapes that the kernel sees."""
        launcher = kernels.for_launch(launch)._launcher
        bound = launcher.binder.bind((), launch.arguments)
        launcher = launcher.case_for(bound)
        refs = [each for each in bound if isinstance(each, ArrayRef)]
        places = [self._places[ref.stand_in or ref.name] for ref in refs]
        shaped = [
            view.replace(address=view.address + ref.offset, shape=ref.shape, strides=ref.strides, dtype=ref.dtype)
            for ref, view in zip(refs, map(views.__getitem__, places), strict=True)
        ]
        offsets = [(position, ref.offset) for position, ref in enumerate(refs) if ref.offset]
        scalar_params = [(position, each.name) for position, each in enumerate(bound) if isinstance(each, ScalarRef)]
        varying = {param for param, each in launch.arguments.items() if isinstance(each, ScalarRef)}
        assert varying <= launcher.free_scalars, "a dimension, or a param that the header reads, cannot vary in a plan"
        values = [scalars[each.name] if isinstance(each, ScalarRef) else each for each in bound]
        plan = launcher.plan(values, shaped, self._device, launch.grid, launch.block)
        return _LoadedLaunch(plan, values, places, offsets, scalar_params)

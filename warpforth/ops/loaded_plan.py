"""An op's plan on one device, with its kernels loaded, and the work that each call of it still needs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpforth.ops import allocation, call_checks, gradients, kernels
from warpforth.ops.plan import ERRORS, OUT, ArrayRef, BadArgumentError, KernelLaunch, OpPlan, ScalarRef
from warpforth.runtime.describing import describe
from warpforth.runtime.devices.base import Device
from warpforth.runtime.launch.plan import Plan
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views import ndarrays
from warpforth.runtime.views.view import HOST, ArrayView


class _LoadedLaunch(NamedTuple):
    plan: Plan
    values: list[Any]  # for each param, of which the runtime reads only the numbers
    arrays: list[int]  # for each array param, its place among the call's views
    scalars: list[tuple[int, str]]  # the position of each param that takes a run-time scalar, and the scalar's name


class LoadedPlan:
    """Runs a plan, for any call whose arrays have the keys of `views`. It holds none of the arrays.

    A call's views are those of the inputs, the output, the scratch arrays and `ERRORS`, in that order.
    """

    def __init__(
        self, op_name: str, plan: OpPlan, device: Device, names: Sequence[str], views: Sequence[ArrayView]
    ) -> None:
        self._op_name, self._plan, self._device, self._names = op_name, plan, device, names
        self._has_out = OUT in names
        inputs = [name for name in names if name != OUT]
        all_names = [*inputs, OUT, *(each.name for each in plan.scratch), ERRORS]
        self._places = {name: place for place, name in enumerate(all_names)}
        on_host = [name for name, view in zip(names, views, strict=True) if view.device == HOST]
        # The input whose library and device a new array takes.
        self._model = next((place for place, name in enumerate(inputs) if name not in on_host), 0)
        self._first_host_array = on_host[0] if on_host and device.has_streams else None
        # A tensor that autograd may follow is described as unwritable.
        self._may_need_gradient = any(view.why_unwritable for view in views)
        self._overlaps = call_checks.possible_overlaps(plan, names, views) if self._has_out else []
        self._scratch = allocation.lay_out(plan.scratch)
        self._launches: list[_LoadedLaunch] | None = None  # loading needs the views of the arrays that a call makes

    def run(
        self,
        arrays: list[Any],
        views: list[ArrayView],
        stream: int | None,
        scalars: Mapping[str, Any],
        differentiated: dict[str, Any],
        results: list[LaunchResult] | None,
    ) -> Any:
        """Checks, allocates and launches, and returns the result. `results`, if given, gains each launch's."""
        plan, device = self._plan, self._device
        if self._first_host_array and device.is_capturing(stream):
            advice = "which a captured graph would not read or write again: move it to the GPU"
            raise BadArgumentError(self._first_host_array, f"is in the host's memory, {advice}")
        if self._may_need_gradient:
            differentiated = gradients.needing_gradient(self._names, arrays) | differentiated
        for name, alignment in plan.copies.items():
            place = self._places[name]
            copy = allocation.contiguous_copy(name, arrays[place], views[place], alignment, device, stream)
            views[place] = describe(copy)
        if plan.bounds:
            call_checks.check_bounds(plan.bounds, dict(zip(self._names, views, strict=True)), scalars)

        model, model_view = arrays[self._model], views[self._model]
        if self._has_out:
            result = arrays[-1]
            if views[-1].why_unwritable and gradients.is_intermediate(result):
                views[-1] = describe(result.detach())
            call_checks.check_out(views, self._overlaps)
        else:
            result, view = allocation.empty(model, model_view, plan.output.shape, plan.output.dtype, device, views)
            views.append(view)
        if differentiated:
            gradients.forbid_backward(self._op_name, result, plan.output.dtype, differentiated)
        if plan.scratch:
            views += allocation.scratch(model, model_view, self._scratch, device, views)
        if plan.kernel_checks:
            errors = np.array([call_checks.NO_ERROR] * len(plan.kernel_checks), np.int32)
            views.append(ndarrays.view_of(errors))

        if self._launches is None:
            self._launches = [self._load(launch, views, scalars) for launch in plan.launches]
        for launch, values, places, scalar_params in self._launches:
            if scalar_params:
                values = values.copy()
                for position, name in scalar_params:
                    values[position] = scalars[name]
            outcome = launch.launch(values, list(map(views.__getitem__, places)), stream, None, results is not None)
            if outcome and results is not None:
                results.append(outcome)
        if plan.kernel_checks:
            call_checks.raise_reported(plan.kernel_checks, errors.tolist())
        return result

    def _load(self, launch: KernelLaunch, views: Sequence[ArrayView], scalars: Mapping[str, Any]) -> _LoadedLaunch:
        """Has the runtime check one launch. Only this check needs the arrays in the shapes that the kernel sees."""
        launcher = kernels.for_launch(launch)._launcher
        bound = launcher.binder.bind((), launch.arguments)
        refs = [each for each in bound if isinstance(each, ArrayRef)]
        places = [self._places[ref.name] for ref in refs]
        shaped = [views[self._places[ref.name]].replace(shape=ref.shape, dtype=ref.dtype) for ref in refs]
        scalar_params = [(position, each.name) for position, each in enumerate(bound) if isinstance(each, ScalarRef)]
        varying = {param for param, each in launch.arguments.items() if isinstance(each, ScalarRef)}
        assert varying <= launcher.free_scalars, "a dimension, or a param that the header reads, cannot vary in a plan"
        values = [scalars[each.name] if isinstance(each, ScalarRef) else each for each in bound]
        plan = launcher.plan(values, shaped, self._device, launch.grid, launch.block)
        return _LoadedLaunch(plan, values, places, scalar_params)

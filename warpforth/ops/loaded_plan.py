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
    offsets: list[tuple[int, int]]  # the position in `arrays` of each that starts inside its array, and how far
    scalars: list[tuple[int, str]]  # the position of each param that takes a run-time scalar, and the scalar's name


class LoadedPlan:
    """Runs a plan, for any call whose arrays have the keys of `views`. It holds none of the arrays.

    A call's views are those of the inputs, any `out`, the new results, the scratch arrays and `ERRORS`, in that order.
    """

    def __init__(
        self, op_name: str, plan: OpPlan, device: Device, names: Sequence[str], views: Sequence[ArrayView]
    ) -> None:
        self._op_name, self._plan, self._device, self._names = op_name, plan, device, names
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
        """Checks, allocates and launches, and returns the result, or a tuple of several.

        `results`, if given, gains each launch's.
        """
        plan, device = self._plan, self._device
        if self._first_host_array and device.is_capturing(stream):
            advice = "which a captured graph would not read or write again: move it to the GPU"
            raise BadArgumentError(self._first_host_array, f"is in the host's memory, {advice}")
        if self._may_need_gradient:
            differentiated = gradients.needing_gradient(self._names, arrays) | differentiated
        if plan.bounds or plan.host_checks:
            call_checks.check_values(plan, dict(zip(self._names, views, strict=True)), scalars)

        model, model_view = arrays[self._model], views[self._model]
        if self._has_out:
            if views[-1].why_unwritable and gradients.is_intermediate(arrays[-1]):
                views[-1] = describe(arrays[-1].detach())
            call_checks.check_out(views, self._overlaps)
        outputs = []
        for output in self._new_results:
            array, view = allocation.empty(model, model_view, output.shape, output.dtype, device, views)
            outputs.append(array)
            views.append(view)
        if self._out_position is not None:
            outputs.insert(self._out_position, arrays[-1])
        if differentiated:
            for array, output in zip(outputs, plan.outputs, strict=True):
                gradients.forbid_backward(self._op_name, array, output.dtype, differentiated)
        if plan.scratch:
            views += allocation.scratch(model, model_view, self._scratch, device, views)
        if plan.kernel_checks:
            errors = np.array([call_checks.NO_ERROR] * len(plan.kernel_checks), np.int32)
            views.append(ndarrays.view_of(errors))

        if self._launches is None:
            self._launches = [self._load(launch, views, scalars) for launch in plan.launches]
        for launch, values, places, offsets, scalar_params in self._launches:
            if scalar_params:
                values = values.copy()
                for position, name in scalar_params:
                    values[position] = scalars[name]
            launched = list(map(views.__getitem__, places))
            for position, offset in offsets:
                launched[position] = launched[position].replace(address=launched[position].address + offset)
            outcome = launch.launch(values, launched, stream, None, results is not None)
            if outcome and results is not None:
                results.append(outcome)
        if plan.kernel_checks:
            call_checks.raise_reported(plan.kernel_checks, errors.tolist())
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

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

"""A checked call with its code loaded and its arguments laid out, which later calls with the same key reuse."""

from collections.abc import Collection, Sequence
from typing import Any

from warpforth import dtypes
from warpforth.errors import KernelFault
from warpforth.ir import float_mode
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, SMALL
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import devices, recording
from warpforth.runtime.devices.base import CodeOptions, Device, KernelLauncher, RecordedLaunch
from warpforth.runtime.launch import fault_search, scalars
from warpforth.runtime.launch.checked_call import CheckedCall
from warpforth.runtime.launch.packing import packing_of
from warpforth.runtime.replay import Step
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.text import quoted

_NONE: frozenset[str] = frozenset()


class Plan:
    """Launches a checked call on one device, and any later call that has the same key.

    `free_scalars` names the scalars that are no part of the key, and so may differ in each launch.
    """

    def __init__(
        self,
        call: CheckedCall,
        device: Device,
        free_scalars: Collection[str],
        *,
        fma: bool,
        bounds_check: bool,
        schedule_seed: int | None = None,
    ) -> None:
        self.call = call
        self.device = device
        self._fma = fma
        self._bounds_check = bounds_check
        interface = call.specialization.interface
        self._stats = call.specialization.stats
        layout, format, self._numbers = packing_of(call, device.target)
        self._layout = layout._replace(schedule_seed=schedule_seed)
        self._pack = format.pack
        params = list(enumerate(interface.signature.params))
        self._arrays = [(n, interface.uses[param.name].is_written) for n, param in params if isinstance(param, Array)]
        free = [(n, param) for n, param in params if isinstance(param, Scalar) and param.name in free_scalars]
        self._free_scalars = [(n, param, scalars.PlainRange.of(param)) for n, param in free]
        # The free scalars that decide the variant, each with bounds that a variant may assume and a bit for their kind.
        bounds = []
        if device.has_variants:
            facts = call.specialization.variant_facts
            bounds += [(param, 1, SMALL, 1) for param in facts.indexing_params]
            bounds += [(param, integers[0], integers[-1], 2) for param, integers in facts.score_bounds]
        self._deciding = [(n, *bound) for n, param in free for bound in bounds if bound[0] == param]
        self._has_f32 = any(isinstance(param, Scalar) and param.dtype == dtypes.F32 for _, param in params)
        self._possible_overlaps = call.possible_overlaps() if device.has_variants else ()
        # By the kinds of bounds that the free scalars exceed, with the arrays that overlap if there are any.
        self._launchers: dict[int | tuple[int, frozenset[str]], KernelLauncher] = {}

    def launch(
        self,
        values: Sequence[Any],
        views: Sequence[ArrayView],
        stream: int | None,
        timeout: float | None = None,
        is_timed: bool = False,
        kept: list[RecordedLaunch] | None = None,
    ) -> LaunchResult | None:
        """Packs the arguments and runs the kernel. Only a launch that `is_timed` has a result, and counts in `stats`.

        `views` are the arrays, in order. `values` has a place for each param, and only the free scalars' are read.
        `kept`, if given, gains the launch as the device saw it.
        """
        numbers, exceeded = self._numbers.copy(), 0
        for position, param, (plain_type, least, most) in self._free_scalars:
            value = values[position]
            is_plain = type(value) is plain_type and least <= value <= most
            numbers[position] = value if is_plain else scalars.checked(param, value)
        for position, _, least, most, kind in self._deciding:
            if not least <= numbers[position] <= most:
                exceeded |= kind
        overlapping = _NONE
        for first, second, distances, affected in self._possible_overlaps:
            if views[second].address - views[first].address in distances:
                overlapping |= affected
        variant = (exceeded, overlapping) if overlapping else exceeded
        is_warm = (launcher := self._launchers.get(variant)) is not None
        if launcher is None:
            launcher = self._launchers[variant] = self._load(numbers, views, overlapping)
        for (position, is_written), view in zip(self._arrays, views, strict=True):
            numbers[position] = view.address
            if is_written and view.announce_write:
                view.announce_write()
        if self._has_f32 and not float_mode.is_default():
            with float_mode.default_float_mode():
                arguments = self._pack(*numbers)
        else:
            arguments = self._pack(*numbers)
        try:
            result = launcher.launch(arguments, views, stream, timeout, is_timed)
        except KernelFault as fault:
            raise self._with_place(fault, values, views) from None
        if result:
            self._stats._add_launch(result, reused_code=is_warm)
        if kept is not None:
            kept.append(RecordedLaunch(launcher, arguments, views, stream))
        if recording.may_be_recording():
            recording.keep(self._step(RecordedLaunch(launcher, arguments, views, stream), numbers))
        return result

    def _load(
        self, numbers: Sequence[float], views: Sequence[ArrayView], overlapping: frozenset[str]
    ) -> KernelLauncher:
        if 0 in self.call.grid and not self.device.runs_empty_grids:
            return _EmptyLauncher(self.device, self._layout)
        changed = {param.name: numbers[position] for position, param, *_ in self._deciding}
        assumptions = self.call.assumptions(changed, overlapping) if self.device.has_variants else NO_ASSUMPTIONS
        is_seeded = self._layout.schedule_seed is not None
        options = CodeOptions(self.call.block, assumptions, self._fma, self._bounds_check, is_seeded)
        generator = self.device.generator(options)
        return self.call.specialization.executable(self.device, generator).launcher(self._layout, views)

    def _with_place(self, fault: KernelFault, values: Sequence[Any], views: Sequence[ArrayView]) -> KernelFault:
        """Finds the place of a fault that has none, if the arrays are on the host, where they are still untouched."""
        if fault.diagnostic or fault.code == "timeout" or any(view.device != HOST for view in views):
            return fault
        free = [param.name for _, param, _ in self._free_scalars]
        checking = Plan(self.call, devices.choose(HOST), free, fma=self._fma, bounds_check=True)
        return fault_search.repeat_on_copies(
            fault, self._layout.arrays, views, lambda copies, timeout: checking.launch(values, copies, None, timeout)
        )

    def _step(self, launch: RecordedLaunch, numbers: Sequence[int | float]) -> Step:
        def run_alone(timeout: float | None) -> None:
            try:
                launch.launcher.launch(launch.arguments, launch.views, launch.stream, timeout, False)
            except KernelFault as fault:
                raise self._with_place(fault, numbers, launch.views) from None

        interface = self.call.specialization.interface
        names = (f"the array for {quoted(name)} of {quoted(interface.entry_name)}" for name in interface.uses)
        return Step(
            device=self.device,
            command=launch,
            run_alone=None if 0 in self.call.grid else run_alone,
            arrays=dict(zip(names, launch.views, strict=True)),
            written=[view for (_, is_written), view in zip(self._arrays, launch.views, strict=True) if is_written],
        )


class _EmptyLauncher(KernelLauncher):
    """For a grid with no blocks, which needs no code."""

    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult | None:
        return self._result(0.0) if is_timed else None

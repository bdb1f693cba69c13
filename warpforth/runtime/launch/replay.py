"""Runs checked launches and copies again, in the longest stretches that a device can take at once."""

import dataclasses
import functools
import itertools
import sys
import time
from collections.abc import Callable, Hashable, Sequence

from warpforth.errors import ArgumentError, KernelFault
from warpforth.runtime.arrays.copying import Copy
from warpforth.runtime.devices.cpu import launcher as cpu_launcher
from warpforth.runtime.devices.cuda import launcher as cuda_launcher
from warpforth.runtime.launch import dispatch
from warpforth.runtime.launch.arguments import check_timeout
from warpforth.runtime.launch.dispatch import Request
from warpforth.runtime.launch.recording import Step
from warpforth.runtime.views import placements, tensors

_Stretch = Callable[[float | None], object]  # takes the timeout
_SHORTEST_TIMEOUT = 1e-3


class Replay:
    def __init__(self, steps: Sequence[Step]) -> None:
        named = ((name, each) for step in steps for name, array in step.arrays.items() for each in array.placements)
        self._placements = list({(id(each.holder), each.first_reading): (name, each) for name, each in named}.values())
        works = [step.work for step in steps if isinstance(step.work, Copy) or 0 not in step.work.plan.grid]
        self._announcements: list[Callable[[], None]] = []
        self._stretches: list[_Stretch] = []
        for kind, grouped in itertools.groupby(works, _kind):
            group = list(grouped)
            requests = [work for work in group if isinstance(work, Request)]
            self._announcements += (each for request in requests for each in request.arguments.announcements)
            if kind is None:
                self._stretches += (functools.partial(_alone, work) for work in group)
            elif kind == "cpu":
                self._stretches.append(cpu_launcher.Batch([dispatch.for_cpu(request) for request in requests]).run)
            else:
                self._stretches.append(cuda_launcher.Series([dispatch.for_gpu(request) for request in requests]).run)

    def run(self, timeout: float | None) -> None:
        check_timeout(timeout)
        if (torch := sys.modules.get("torch")) and tensors.is_traced(torch):
            raise ArgumentError(tensors.TRACING)
        for name, placement in self._placements:
            if placement.has_moved():
                raise ArgumentError(
                    f"{name} has moved since it was recorded, {placements.CAUSES}: record the step again"
                )
        for announce in self._announcements:
            announce()
        start, left = time.perf_counter(), timeout
        for index, stretch in enumerate(self._stretches):
            if index and timeout is not None:
                # Each of many short stretches would beat even the shortest timeout.
                if (spent := time.perf_counter() - start) >= timeout:
                    raise KernelFault("timeout", f"the replay still had launches to run after {timeout:g} s")
                left = max(round(timeout - spent, 3), _SHORTEST_TIMEOUT)
            try:
                stretch(left)
            except KernelFault as fault:
                if fault.code != "timeout" or left == timeout:
                    raise
                raise _reworded(fault, f"after {left:g} s", f"after {timeout:g} s") from None


def _reworded(fault: KernelFault, old: str, new: str) -> KernelFault:
    """A stretch knows only the time that was left for it."""
    message = fault.message.replace(old, new)
    diagnostic = fault.diagnostic and dataclasses.replace(fault.diagnostic, message=message)
    return dataclasses.replace(fault, message=message, diagnostic=diagnostic)


def _kind(work: Request | Copy) -> Hashable:
    """Equal for launches that can go together, and None for work that needs Python around it."""
    if isinstance(work, Copy):
        return None
    if work.plan.gpu is None:
        return "cpu" if dispatch.for_cpu(work)[0].can_be_batched else None
    launch = dispatch.for_gpu(work)
    if not dispatch.can_return_at_once(work, launch):
        return None
    return launch.device, launch.stream, frozenset(launch.other_streams)


def _alone(work: Request | Copy, timeout: float | None) -> None:
    if isinstance(work, Copy):
        work.run()
    else:
        dispatch.launch(work._replace(timeout=timeout))

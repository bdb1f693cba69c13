"""Runs checked launches again, in the longest stretches that a device can take at once."""

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Callable, Hashable, Sequence

from warpforth.errors import KernelFault
from warpforth.runtime import dispatch
from warpforth.runtime.arguments import check_timeout
from warpforth.runtime.cpu import launcher as cpu_launcher
from warpforth.runtime.cuda import launcher as cuda_launcher
from warpforth.runtime.dispatch import Request

_Stretch = Callable[[float | None], object]  # takes the timeout
_SHORTEST_TIMEOUT = 1e-3


class Replay:
    def __init__(self, requests: Sequence[Request]) -> None:
        requests = [request for request in requests if math.prod(request.plan.grid)]
        self._announcements = [each for request in requests for each in request.arguments.announcements]
        self._stretches: list[_Stretch] = []
        for kind, group in itertools.groupby(requests, _kind):
            if kind is None:
                self._stretches += (functools.partial(_alone, request) for request in group)
            elif kind == "cpu":
                self._stretches.append(cpu_launcher.Series([dispatch.for_cpu(request) for request in group]).run)
            else:
                self._stretches.append(cuda_launcher.Series([dispatch.for_gpu(request) for request in group]).run)

    def run(self, timeout: float | None) -> None:
        check_timeout(timeout)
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


def _kind(request: Request) -> Hashable:
    """Equal for launches that can go together, and None for one that needs Python around it."""
    if request.plan.gpu is None:
        return None if dispatch.for_cpu(request)[0].prints else "cpu"
    launch = dispatch.for_gpu(request)
    return (launch.device, launch.stream, frozenset(launch.other_streams)) if launch.is_resident else None


def _alone(request: Request, timeout: float | None) -> None:
    dispatch.launch(request._replace(timeout=timeout))

"""Runs a recording's steps again, in the longest batches that their devices can take."""

import dataclasses
import itertools
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from warpforth.errors import ArgumentError, KernelFault
from warpforth.runtime.devices.base import Batch, Command, Device
from warpforth.runtime.timeouts import check_timeout
from warpforth.runtime.views import tensors
from warpforth.runtime.views.view import CAUSES_OF_A_MOVE, ArrayView

_SHORTEST_TIMEOUT = 1e-3
_MOST_QUEUED_REPEATS = 64  # within a timeout: a full queue would block past it


class Step(NamedTuple):
    """One recorded launch or copy."""

    device: Device
    command: Command | None  # None for a long replay that is kept whole
    run_alone: Callable[[float | None], object] | None  # takes the timeout; None if the step does nothing
    arrays: Mapping[str, ArrayView]  # by what a message calls each
    written: Sequence[ArrayView]
    may_be_batched: bool = True  # if its device agrees


class Replay:
    def __init__(self, steps: Sequence[Step]) -> None:
        named = ((name, each) for step in steps for name, view in step.arrays.items() for each in view.placements)
        self._placements = list({(id(each.holder), each.first_reading): (name, each) for name, each in named}.values())
        steps = [step for step in steps if step.run_alone]
        self._announcements = [view.announce_write for step in steps for view in step.written if view.announce_write]
        self._batches: list[Batch] = []
        self._devices = {step.device for step in steps if step.device.has_streams}
        self._can_be_captured = True
        self._is_one_batch = False
        for (device, key), group in itertools.groupby(steps, _batch_key):
            self._can_be_captured &= device.has_streams and key is not None
            if key is not None:
                self._batches.append(device.batch([step.command for step in group if step.command]))
                self._is_one_batch = len(self._batches) == 1
            else:
                self._batches += (_once(step.run_alone) for step in group if step.run_alone)
                self._is_one_batch = False

    def run(self, timeout: float | None, times: int) -> None:
        check_timeout(timeout)
        if (torch := sys.modules.get("torch")) and tensors.is_tracing(torch):
            raise ArgumentError(tensors.TRACING)
        if not self._can_be_captured and any(device.is_capturing(None) for device in self._devices):
            raise ArgumentError(
                "a replay cannot be captured in a CUDA graph if it has a step on the CPU, or one that must be waited "
                "for, such as a launch or a copy with a host array: record those steps apart"
            )
        for name, placement in self._placements:
            if placement.has_moved():
                raise ArgumentError(
                    f"{name} has moved since it was recorded, {CAUSES_OF_A_MOVE}: record the step again"
                )
        if not (times and self._batches):
            return
        for announce_write in self._announcements:
            announce_write()
        if self._is_one_batch and (timeout is None or not self._devices):
            self._batches[0](timeout, times)
            return
        start, left = time.perf_counter(), timeout
        for index, (batch, repeats) in enumerate(self._calls(times)):
            if index and timeout is not None:
                # Each of many short batches would beat even the shortest timeout.
                if (spent := time.perf_counter() - start) >= timeout:
                    raise KernelFault("timeout", f"the replay still had launches to run after {timeout:g} s")
                left = max(round(timeout - spent, 3), _SHORTEST_TIMEOUT)
            try:
                batch(left, repeats)
            except KernelFault as fault:
                if fault.code != "timeout" or left == timeout:
                    raise
                raise _reworded(fault, f"after {left:g} s", f"after {timeout:g} s") from None

    def _calls(self, times: int) -> Iterator[tuple[Batch, int]]:
        """Each batch in turn, with how many times it is to run."""
        most = _MOST_QUEUED_REPEATS if self._is_one_batch else 1
        for done in range(0, times, most):
            for batch in self._batches:
                yield batch, min(most, times - done)


def _once(run_alone: Callable[[float | None], object]) -> Batch:
    return lambda timeout, _: run_alone(timeout)


def _batch_key(step: Step) -> tuple[Device, Hashable]:
    return step.device, step.device.batch_key(step.command) if step.command and step.may_be_batched else None


def _reworded(fault: KernelFault, old: str, new: str) -> KernelFault:
    """Puts the whole replay's timeout in a fault's message. A batch knows only the time that was left for it."""
    message = fault.message.replace(old, new)
    diagnostic = fault.diagnostic and dataclasses.replace(fault.diagnostic, message=message)
    return dataclasses.replace(fault, message=message, diagnostic=diagnostic)

"""Sends a checked launch to its device."""

import ctypes
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth.errors import KernelFault
from warpforth.limits import Dim3
from warpforth.runtime.compile.specialization import Variants
from warpforth.runtime.devices.cpu import launcher as cpu_launcher
from warpforth.runtime.devices.cpu import workers
from warpforth.runtime.devices.cuda import launcher as cuda_launcher
from warpforth.runtime.devices.cuda import resident
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.devices.cuda.transfers import ALIGNMENT, Segment, segments_of
from warpforth.runtime.launch.arguments import Argument, Arguments, Binding, HostArray
from warpforth.runtime.launch.promising import Promiser
from warpforth.runtime.results import LaunchResult, Running

if TYPE_CHECKING:
    from warpforth.runtime.devices.cpu.program import Program

_SECONDS_TO_LOCATE_A_FAULT = 5.0


class Plan(NamedTuple):
    """What the checks of a call have settled."""

    variants: Variants
    binding: Binding
    grid: Dim3
    block: Dim3
    gpu: Device | None
    promiser: Promiser


class Request(NamedTuple):
    plan: Plan
    arguments: Arguments
    bounds_check: bool
    timeout: float | None
    given_stream: object  # a recording must hold it, since some libraries destroy a stream with its object


def launch(request: Request) -> LaunchResult:
    _, _, grid, block, gpu, _ = request.plan
    timing: float | Running = 0.0
    if 0 not in grid:
        timing = _on_gpu(request) if gpu else _on_cpu(request, request.timeout)
    label, name = (gpu.label, gpu.name) if gpu else ("cpu", workers.processor_name())
    return LaunchResult(label, name, grid, block, timing)


def sanitize(request: Request) -> LaunchResult:
    from warpforth.runtime.devices.cpu.sanitizer import session

    plan = request.plan
    seconds, findings, counts = session.run(
        _program(request, sanitize=True), plan.grid, plan.block, _packed(request), request.timeout
    )
    return LaunchResult("cpu", workers.processor_name(), plan.grid, plan.block, seconds, findings, counts)


def _program(request: Request, *, sanitize: bool = False) -> "Program":
    return request.plan.variants.cpu(
        request.plan.block, bounds_check=request.bounds_check or sanitize, sanitize=sanitize
    )


def _packed(request: Request) -> bytes:
    pairs = list(zip(request.plan.variants.function.params, request.arguments.values, strict=True))
    words = [each.address.to_bytes(8, "little") if isinstance(each, HostArray) else each for _, each in pairs]
    words += [
        (each.size // param.dtype.size).to_bytes(8, "little") for param, each in pairs if isinstance(each, HostArray)
    ]
    return b"".join(word.ljust(8, b"\0") for word in words)


def for_cpu(request: Request) -> tuple[cpu_launcher.Launcher, bytes]:
    return cpu_launcher.Launcher(_program(request), request.plan.grid, request.plan.block), _packed(request)


def _on_cpu(request: Request, timeout: float | None) -> float:
    launcher, arguments = for_cpu(request)
    return launcher.run(arguments, timeout)


def for_gpu(request: Request) -> cuda_launcher.Launch:
    (variants, _, grid, block, gpu, promiser), arguments = request.plan, request.arguments
    assert gpu
    if gpu.follows_reset:
        for array in arguments.device_arrays:
            resident.require_not_reset(array.owner, gpu)
    ptx = variants.ptx(gpu.architecture, promiser.promises(arguments.values))
    entry = gpu.load(ptx, variants.entry_name, variants.shared.dynamic_size)
    stream = arguments.stream or LEGACY_DEFAULT
    return cuda_launcher.Launch(gpu, entry, arguments.values, grid, block, stream, arguments.device_arrays)


def can_return_at_once(request: Request, launch: cuda_launcher.Launch) -> bool:
    """Only a wait makes the driver print, or orders a library that follows no stream, unless the caller names one."""
    is_ordered = not request.arguments.is_written_unordered or request.given_stream is not None
    return launch.is_resident and is_ordered and not launch.entry.prints


def _on_gpu(request: Request) -> float | Running:
    launch = for_gpu(request)
    if request.timeout is None and can_return_at_once(request, launch):
        return cuda_launcher.start(launch)
    try:
        return cuda_launcher.complete(launch, request.timeout)
    except KernelFault as fault:
        if launch.device_arrays:  # they went with the context, so the launch cannot be repeated
            raise
        raise _located(fault, request) from None


def _located(fault: KernelFault, request: Request) -> KernelFault:
    """A GPU does not say where it faulted. The host's arrays are untouched, so the CPU can find out."""
    if fault.code == "timeout":
        return fault
    advice = "To find the place, run it on the CPU"
    try:
        arguments = request.arguments._replace(values=_copies(request.arguments.values))
        _on_cpu(request._replace(arguments=arguments, bounds_check=True), _SECONDS_TO_LOCATE_A_FAULT)
    except KernelFault as found:
        if found.diagnostic and found.code == fault.code:
            note = f"the place comes from repeating the launch on the CPU; {fault.message}"
            return dataclasses.replace(found, diagnostic=dataclasses.replace(found.diagnostic, help=note))
        if found.code != "timeout":
            advice = f"On the CPU the same launch stops at line {found.line}, where {found.message}"
    except MemoryError:
        pass
    return KernelFault(fault.code, f"{fault.message}. {advice}")


def _copies(values: Sequence[Argument]) -> list[Argument]:
    """They overlap, and are aligned, as the originals are."""
    segments = segments_of([value for value in values if isinstance(value, HostArray)])
    memory = {segment: _copy_of(segment) for segment in set(segments.values())}

    def copy(array: HostArray) -> HostArray:
        segment = segments[array.address]
        return HostArray.of(memory[segment][array.address - segment.start :], array.size, is_written=True)

    return [copy(value) if isinstance(value, HostArray) else value for value in values]


def _copy_of(segment: Segment) -> NDArray[np.uint8]:
    room = np.empty(segment.size + 2 * ALIGNMENT, np.uint8)
    copy = room[(segment.start - room.ctypes.data) % ALIGNMENT :]
    ctypes.memmove(copy.ctypes.data, segment.start, segment.size)
    return copy

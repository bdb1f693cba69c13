"""Sends a launch to its device."""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import limits
from warpforth.backends.nvptx.names import entry_name
from warpforth.errors import ArgumentError, KernelFault
from warpforth.frontend.source import quoted
from warpforth.limits import Dim3
from warpforth.runtime import devices
from warpforth.runtime.arguments import Argument, Arguments, HostArray, check_timeout
from warpforth.runtime.cpu import faults, workers
from warpforth.runtime.cpu import launcher as cpu_launcher
from warpforth.runtime.cuda import launcher as cuda_launcher
from warpforth.runtime.cuda.device import Device
from warpforth.runtime.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.cuda.transfers import ALIGNMENT, Segment, segments_of
from warpforth.runtime.geometry import check_limits
from warpforth.runtime.records import LaunchResult, Running
from warpforth.runtime.variants import Variants

_SECONDS_TO_LOCATE_A_FAULT = 5.0


class Request(NamedTuple):
    arguments: Arguments
    grid: Dim3
    block: Dim3
    bounds_check: bool
    timeout: float | None
    sanitize: bool = False


def launch(variants: Variants, request: Request, device: str | None) -> LaunchResult:
    check_timeout(request.timeout)
    if request.sanitize:
        return _sanitized(variants, request, device)
    gpu = devices.choose(device, {name: array.device for name, array in request.arguments.device_arrays.items()})
    if gpu is None and request.arguments.stream is not None:
        raise ArgumentError("a stream was given, but the kernel is to run on the CPU")
    check_limits(request.grid, request.block, variants.shared.size, gpu.limits if gpu else limits.SM_90)
    timing: float | Running = 0.0
    if math.prod(request.grid):
        timing = _on_gpu(variants, request, gpu) if gpu else _on_cpu(variants, request)
    label, name = (gpu.label, gpu.name) if gpu else ("cpu", workers.processor_name())
    return LaunchResult(label, name, request.grid, request.block, timing)


def _sanitized(variants: Variants, request: Request, device: str | None) -> LaunchResult:
    """On the CPU, whichever device is named."""
    from warpforth.runtime.sanitizer import session

    devices.check_name(device)
    for name in request.arguments.device_arrays:
        raise ArgumentError(f"the sanitizer runs on the CPU, but {quoted(name)} is on a GPU: pass a copy on the host")
    check_limits(request.grid, request.block, variants.shared.size, limits.SM_90)
    program = variants.cpu(request.block, bounds_check=True, sanitize=True)
    launch = faults.Launch(variants.function, variants.analysis, request.arguments.values, request.grid, request.block)
    seconds, findings, counts = session.run(program, launch, request.timeout)
    return LaunchResult("cpu", workers.processor_name(), request.grid, request.block, seconds, findings, counts)


def _on_cpu(variants: Variants, request: Request) -> float:
    program = variants.cpu(request.block, bounds_check=request.bounds_check)
    launch = faults.Launch(variants.function, variants.analysis, request.arguments.values, request.grid, request.block)
    return cpu_launcher.run(program, launch, request.timeout)


def _on_gpu(variants: Variants, request: Request, gpu: Device) -> float | Running:
    entry = gpu.load(variants.ptx(gpu.architecture), entry_name(variants.function.name), variants.shared.dynamic_size)
    values, stream = request.arguments.values, request.arguments.stream or LEGACY_DEFAULT
    device_arrays = list(request.arguments.device_arrays.values())
    launch = cuda_launcher.Launch(gpu, entry, values, request.grid, request.block, stream, device_arrays)
    if device_arrays and request.timeout is None and not any(isinstance(value, HostArray) for value in values):
        return cuda_launcher.start(launch)
    try:
        return cuda_launcher.complete(launch, request.timeout)
    except KernelFault as fault:
        if device_arrays:  # they went with the context, so the launch cannot be repeated
            raise
        raise _located(fault, variants, request) from None


def _located(fault: KernelFault, variants: Variants, request: Request) -> KernelFault:
    """A GPU does not say where it faulted. The host's arrays are untouched, so the CPU can find out."""
    if fault.code == "timeout":
        return fault
    advice = "To find the place, run it on the CPU"
    try:
        arguments = request.arguments._replace(values=_copies(request.arguments.values))
        _on_cpu(variants, request._replace(arguments=arguments, bounds_check=True, timeout=_SECONDS_TO_LOCATE_A_FAULT))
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

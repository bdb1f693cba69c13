"""The jobs that a worker performs. Only workers load LLVM, NumPy or the CUDA driver."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import warpforth as wf
from warpforth.backends.nvptx import architectures, toolkit
from warpforth.diagnostics.diagnostic import Severity
from warpforth.frontend.program import sample_files
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checker import analyse
from warpforth.harness import resources
from warpforth.harness.sample_files import SampleFiles
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime import devices
from warpforth.runtime.devices.base import Device
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda import platform as cuda
from warpforth.runtime.kernel import kernel_of
from warpforth_lsp import output_capture, run_report
from warpforth_lsp.command_types import Machine, PtxResult, RunResult
from warpforth_lsp.job_types import DeviceJob, Job, PtxJob, Reply, RunJob
from warpforth_lsp.locator import Locator
from warpforth_lsp.paths import path_of

Progress = Callable[[str], None]

_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")


class _NoGpuError(wf.DeviceError):
    """A run asked for CUDA, and the machine has no usable driver or GPU."""


_FAILURES = {wf.CompileError: "compile-error", wf.ArgumentError: "bad-argument", wf.ToolError: "tool"}


def warm_up() -> None:
    """Runs an empty kernel, so that the first job does not pay for loading LLVM."""
    wf.compile("\\! kernel warm")(device="cpu")


def perform(job: Job[Any], progress: Progress) -> Reply[Any]:
    reply = Reply(result=job.empty_result())
    try:
        match job:
            case DeviceJob():
                _describe_machine(reply.result)
            case PtxJob():
                _compile(job, reply.result)
            case RunJob():
                _run(job, reply, progress)
    except wf.WarpForthError as error:
        reply.fail(code := _failure_code(error), str(error))
        reply.retires_worker |= code == "device"
    return reply


def _failure_code(error: wf.WarpForthError) -> str:
    if isinstance(error, wf.KernelFault):
        return error.code
    return "no-gpu" if isinstance(error, _NoGpuError) else _FAILURES.get(type(error), "device")


def _describe_machine(result: Machine) -> None:
    gpu = cuda.automatic_device()
    result["gpu"] = {"device": gpu.label, "name": gpu.name, "arch": gpu.target.architecture} if gpu else None
    result["whyNoGpu"] = None if gpu else driver.why_unavailable() or "the GPU is older than sm_75"
    result["cpu"] = devices.choose("cpu").name
    result["architectures"] = list(architectures.NAMES)


def _analyse(job: PtxJob | RunJob) -> Analysis:
    source = job.program.source
    return analyse(source.text, source.name, read=job.program.read, kernel=job.kernel)


def _sample_files(job: PtxJob | RunJob) -> SampleFiles:
    return SampleFiles(path_of(job.program.uri))


def _compile(job: PtxJob, result: PtxResult) -> None:
    result["arch"] = job.arch or cuda.default_architecture()
    analysis = _analyse(job)
    kernel = kernel_of(analysis)
    result["kernel"] = analysis.header.name
    arch = result["arch"] = job.arch or cuda.default_architecture(kernel.shared_bytes)
    files = _sample_files(job)
    variant = resources.variant_of(analysis, kernel, arch, is_general=job.general, files=files)
    ptx = result["ptx"] = variant.ptx.rstrip("\n")
    result["variant"] = "general" if variant.is_general else "launched"
    if variant.why_general:
        result["whyGeneral"] = variant.why_general
    result["lines"], result["sharedBytes"] = list(_source_lines(ptx)), kernel.shared_bytes
    if job.assemble:
        _add_resources(result, resources.resources_of(analysis, kernel, variant, files=files))


def _add_resources(result: PtxResult, found: resources.Resources) -> None:
    if assembly := found.assembly:
        result["registers"], result["localBytes"] = assembly.registers, assembly.local_bytes
        result["spillStoreBytes"], result["spillLoadBytes"] = assembly.spill_store_bytes, assembly.spill_load_bytes
        if assembly.wgmma_warnings:
            result["wgmmaWarnings"] = list(assembly.wgmma_warnings)
    else:
        result["whyNoRegisters"] = f"NVIDIA's ptxas was not found: {toolkit.how_to_get('ptxas')}"
    if found.block and (occupancy := found.occupancy):
        result["occupancy"] = {
            "block": list(found.block),
            "blocks": occupancy.blocks,
            "warps": occupancy.warps,
            "mostWarps": occupancy.most_warps,
            "limitedBy": occupancy.limited_by,
            "blocksAllowedBy": dict(occupancy.blocks_allowed_by),
        }
    if found.why_no_block:
        result["whyNoOccupancy"] = found.why_no_block


def _source_lines(ptx: str) -> Iterator[int | None]:
    """Yields the source line, from 0, of each line of PTX, or None.

    An instruction comes from the line of the `.loc` above it. LLVM writes line 0 for no line.
    """
    current = 0
    for line in ptx.split("\n"):
        if location := _LOCATION.match(line):
            current = int(location[1])
        is_instruction = line[:1].isspace() and line.strip()[:1] not in ("", ".", "/", "{", "}")
        yield current - 1 if current and (is_instruction or location) else None


def _run(job: RunJob, reply: Reply[RunResult], progress: Progress) -> None:
    progress("compiling")
    analysis, result = _analyse(job), reply.result
    locator, reply.kernel = Locator(job.program), analysis.header.name
    options = LaunchOptions(device=job.device, sanitize=job.sanitize, timeout=job.timeout)
    try:
        workload = Workload.prepare(analysis, files=_sample_files(job))
        device = _choose_device(options)
        result["kernel"], result["device"] = workload.kernel.name, device.label
        progress("checking for races" if job.sanitize else f"running on {device.name_in_a_sentence}")
        with output_capture.capture_into(result):
            run = workload.run(options)
    except wf.CompileError as error:
        libraries = (each for each in analysis.libraries if each.source.name != analysis.source.name)
        found = (*error.diagnostics, *(each for library in libraries for each in library.diagnostics))
        run_report.add_places(result, [each for each in found if each.severity is Severity.ERROR], locator)
        # The checker has published its own, and the server follows the files that are missing.
        missing = list(sample_files.missing_files([analysis], path_of(job.program.uri)))
        reply.diagnostics = [] if analysis.has_errors else [each for each in error.diagnostics if each not in missing]
        raise
    except wf.KernelFault as fault:
        reply.diagnostics = [fault.diagnostic] if fault.diagnostic else []
        reply.retires_worker = fault.code == "timeout" or not device.survives_faults
        run_report.add_places(result, reply.diagnostics, locator)
        raise
    reply.diagnostics = run.problems
    reply.retires_worker = any(each.code == "timeout" for each in run.launch.findings)
    run_report.add_run(result, run, job.limit, locator)
    run_report.add_places(result, run.problems, locator)


def _choose_device(options: LaunchOptions) -> Device:
    try:
        return options.choose_device()
    except wf.DeviceError as error:
        asked = devices.check_name(options.device or os.environ.get(devices.VARIABLE) or None)
        if asked.partition(":")[0] in cuda.NAMES and not options.sanitize and driver.why_unavailable():
            raise _NoGpuError(*error.args) from None
        raise

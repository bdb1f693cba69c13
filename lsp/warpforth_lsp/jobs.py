"""The jobs that a worker performs. Only workers load LLVM, NumPy or the CUDA driver."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator

import warpforth as wf
from warpforth.backends.nvptx import architectures, toolkit
from warpforth.diagnostics.source import Source
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.program.includes import IncludeError
from warpforth.harness.elements import Data, shortest_numbers
from warpforth.harness.workload import LaunchOptions, Outcome, Workload
from warpforth.runtime import devices
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda import platform as cuda
from warpforth.runtime.kernel import kernel_of
from warpforth_lsp import output_capture, sanitizer_report
from warpforth_lsp.worker_pool import Message

Progress = Callable[[str], None]

_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_MOST_DIFFERENCES = 10
_EXACT_IN_JAVASCRIPT = 2**53
_FAILURES = {wf.CompileError: "compile-error", wf.ArgumentError: "bad-argument", wf.ToolError: "tool"}


def warm_up() -> None:
    """Runs an empty kernel, so that the first job does not pay for loading LLVM."""
    wf.compile("\\! kernel warm")(device="cpu")


def perform(job: Message, progress: Progress) -> Message:
    """Performs a job. The reply has its `result`, and `retire` if this process is unfit for another job."""
    result: Message = {}
    try:
        _JOBS[job["command"]](job, result, progress)
    except wf.WarpForthError as error:
        code, diagnostic = _FAILURES.get(type(error), "device"), None
        if isinstance(error, wf.KernelFault):
            code, diagnostic = error.code, error.diagnostic
        elif isinstance(error, wf.DeviceError) and driver.why_unavailable():
            code = "no-gpu"
        result |= {
            "error": str(error),
            "failure": code,
            "diagnostics": [_diagnostic_json(diagnostic)] if diagnostic else [],
        }
        is_fatal = isinstance(error, wf.KernelFault) and not devices.choose(result["device"]).survives_faults
        return {"result": result, "retire": is_fatal or code in ("device", "timeout")}
    return {"result": result, "retire": any(each["code"] == "timeout" for each in result.get("findings", ()))}


def _diagnostic_json(diagnostic: wf.Diagnostic) -> Message:
    fields = {field.name: getattr(diagnostic, field.name) for field in dataclasses.fields(diagnostic)}
    return fields | {"source": None, "related": [dataclasses.asdict(each) for each in diagnostic.related]}


def _device(job: Message, result: Message, progress: Progress) -> None:
    gpu = cuda.automatic_device()
    result["gpu"] = gpu and {"device": gpu.label, "name": gpu.name, "arch": gpu.target.architecture}
    result["whyNoGpu"] = None if gpu else driver.why_unavailable() or "the GPU is older than sm_75"
    result["cpu"] = devices.choose("cpu").name
    result["architectures"] = [f"sm_{each}" for each in architectures.PTX_VERSIONS]


def _analyse(job: Message) -> Analysis:
    """Checks a job's source. Included files come with the job, since they may be unsaved buffers."""
    included = {(each["includer"], each["path"]): each for each in job["included"]}

    def read(includer: str, path: str) -> Source:
        found = included[includer, path]
        if "error" in found:
            raise IncludeError(found["error"], found["help"])
        return Source(found["text"], found["name"])

    return analyse(job["text"], job["name"], read=read)


def _ptx(job: Message, result: Message, progress: Progress) -> None:
    arch = result["arch"] = job["arch"] or cuda.default_architecture()
    kernel = kernel_of(_analyse(job))
    ptx = kernel.ptx(arch).rstrip("\n")
    result |= {"ptx": ptx, "lines": list(_source_lines(ptx)), "sharedBytes": kernel.shared_bytes}
    if job["assemble"] and toolkit.find("ptxas"):
        assembly = toolkit.assemble(ptx, arch)
        result |= {"registers": assembly.registers, "localBytes": assembly.local_bytes}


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


def _run(job: Message, result: Message, progress: Progress) -> None:
    progress("compiling")
    analysis = _analyse(job)
    kernel = kernel_of(analysis)
    devices.check_name(job["device"])
    device = devices.sanitizer() if job["sanitize"] else devices.choose(job["device"])
    result |= {"kernel": kernel.name, "device": device.label}
    workload = Workload.from_samples(analysis, kernel)
    progress("checking for races" if job["sanitize"] else f"running on {device.name_in_a_sentence}")
    with output_capture.capture_into(result):
        outcome = workload.run(LaunchOptions(device=result["device"], sanitize=job["sanitize"], timeout=job["timeout"]))
    launch, args = outcome.launch, workload.args
    arrays, limit = [param for param in kernel.params if param.shape], job["limit"]
    result |= {
        "deviceName": launch.device_name,
        "grid": launch.grid,
        "block": launch.block,
        "seconds": launch.seconds,
        "outputs": {each.name: _json_numbers(args[each.name].ravel()[:limit]) for each in arrays},
        "shapes": {each.name: args[each.name].shape for each in arrays},
        "dtypes": {each.name: each.dtype for each in arrays},
        "written": [each.name for each in arrays if each.is_written],
        "truncated": [each.name for each in arrays if args[each.name].size > limit],
    }
    if job["sanitize"]:
        result |= sanitizer_report.report(launch)
    result["ok"] = not outcome.problems
    result["diagnostics"] = list(map(_diagnostic_json, outcome.problems))
    if outcome.expect in ("passed", "failed"):
        result["expect"] = _expect_report(workload, outcome)


def _expect_report(workload: Workload, outcome: Outcome) -> Message:
    mismatches, args, expects = outcome.mismatches, workload.args, workload.analysis.header.expects
    differences = (
        {
            "name": each.name,
            "index": index,
            "expected": _json_number(expects[each.name].values[position]),
            "actual": _json_numbers(args[each.name].ravel()[index : index + 1])[0],
        }
        for each in mismatches
        for index, position in zip(each.elements, each.positions, strict=True)
    )
    return {
        "passed": not mismatches,
        "checked": workload.expected_values,
        "wrong": sum(len(each.elements) for each in mismatches),
        "wrongElements": {each.name: each.elements for each in mismatches},
        "differences": list(itertools.islice(differences, _MOST_DIFFERENCES)),
    }


def _json_numbers(values: Data) -> list[int | float | str]:
    return list(map(_json_number, shortest_numbers(values)))


def _json_number(value: int | float) -> int | float | str:
    """The number itself, or a string if a JSON reader would get the number wrong."""
    is_safe = math.isfinite(value) if isinstance(value, float) else abs(value) <= _EXACT_IN_JAVASCRIPT
    return value if is_safe else json.dumps(value)


_JOBS = {"device": _device, "ptx": _ptx, "run": _run}

"""What the tests of several folders share."""

import copy
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

from warpforth.backends.nvptx import architectures, toolkit
from warpforth.frontend.program.checker import analyse
from warpforth.runtime import devices
from warpforth.runtime.devices.cuda import device as cuda_device
from warpforth.runtime.kernel import kernel_of

ROOT = Path(__file__).parents[1]
PANEL_ELEMENTS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "u8": np.uint8,
    "tf32": np.float32,
    "f32": np.float32,
}
EXAMPLES = sorted((ROOT / "examples").glob("*.forth"))
# The manual's matrix product with block tiles.
BLOCK_TILED = (ROOT / "docs/block-tiles.md").read_text(encoding="utf-8").partition("```forth\n")[2].partition("```")[0]
MIN, MAX = -(2**63), 2**63 - 1
INTEGER_TYPES = {
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
}
FLOAT_TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
TYPES = INTEGER_TYPES | FLOAT_TYPES
_F8_TYPES = {"f8e4m3": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2}
_NAMES = {np.dtype(dtype): name for name, dtype in (TYPES | _F8_TYPES).items()}

assembled = functools.lru_cache(64)(toolkit.assemble)


def flaws(ptx, arch="sm_80"):
    """What is wrong with PTX that ptxas accepts. It raises if ptxas does not."""
    code = re.sub(r"//.*", "", ptx)
    found = set()
    if assembled(ptx, arch).local_bytes or ".local" in code:
        found.add("local memory")
    if assembled(ptx, arch).wgmma_warnings:
        found.add("serialised wgmma")
    if re.search(r"\.shared\b(?!::cta\.bulk_group)[^;\[]*\[%rd|cvta\S*\.shared", code):
        found.add("64-bit shared address")
    if re.search(r"^\s*(?:@\S+\s+)?(?:ld|st)\.(?!\S*(?:param|global|shared|local))", code, re.MULTILINE):
        found.add("generic address")
    return found


def compile_leniently(source, *, fma=True):
    """As `warpforthc` does, for programs that take values and arrays for other types."""
    return kernel_of(analyse(source).leniently(), fma=fma)


def launch_on(device, source, args, *, fma=True, warnings=(), ignored=(), excused=frozenset(), **options):
    """The kernel must draw just `warnings`, besides any with a code in `ignored`."""
    kernel = compile_leniently(source, fma=fma)
    found = [each for each in kernel.diagnostics if each.severity != "hint" and each.code not in ignored]
    assert [each.code for each in found] == list(warnings), "\n".join(map(str, found))
    if device != "cpu":
        arch = architectures.default_for(kernel.shared_bytes)
        if kernel._declared.function.roles:
            arch = devices.choose(device).target.architecture
        assert flaws(kernel.ptx(arch), arch) <= excused
    return kernel.launch(args, device=device, timeout=options.pop("timeout", 60), **options)


def run_gpu_as(architecture, monkeypatch):
    """Makes the first GPU compile for an architecture no later than its own, with no more shared memory than that."""
    monkeypatch.setitem(cuda_device._opened, 0, older := _as_older(cuda_device.open_device(0), architecture))
    monkeypatch.setitem(devices._by_label, older.label, older)


@functools.cache
def _as_older(gpu, architecture):
    """A device of its own, since plans are kept by device, in the same context."""
    older, target = copy.copy(gpu), architectures.target(architecture)
    limits = gpu.target.limits._replace(shared_bytes=min(target.limits.shared_bytes, gpu.target.limits.shared_bytes))
    older.target = target._replace(limits=limits, multiprocessors=gpu.target.multiprocessors)
    return older


def header(args, *extra):
    """The header of a kernel that takes these arguments."""
    lines = ["kernel test"]
    for name, value in args.items():
        length = f"[{value.size}]" if isinstance(value, np.ndarray) else ""
        lines.append(f"param {name} {_NAMES[np.asarray(value).dtype]}{length}")
    return directives(*lines, *extra)


def directives(*lines):
    return "".join(f"\\! {line}\n" for line in lines)


def shaped_header(args, *extra):
    """As `header`, but each array keeps its dimensions."""
    lines = ["kernel test"]
    for name, value in args.items():
        shape = str(list(value.shape)) if isinstance(value, np.ndarray) else ""
        lines.append(f"param {name} {_NAMES[np.asarray(value).dtype]}{shape}")
    return directives(*lines, *extra)


def assert_same(actual, expected, what=""):
    """Equal, with the signs of zeros, and with any NaN standing for any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.dtype.kind not in "iu":
        with np.errstate(all="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]), what)
    np.testing.assert_array_equal(actual, expected, what)


def instructions(ptx):
    """The name of each, such as `ld.global.v4.b32`."""
    return re.findall(r"^\s+(?:@\S+\s+)?([a-z][\w.:]*)[\s;]", re.sub(r"//.*", "", ptx), re.MULTILINE)


def python(code, *arguments, stdin=None, cwd=ROOT, **environment):
    """Runs code in a new process, which finds the package whether or not it is installed."""
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        input=stdin or "",
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"} | environment,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
    )


# Makes a process see no driver, even on a machine that has one.
WITHOUT_DRIVER = "from warpforth.runtime.devices.cuda import driver; driver._LIBRARY = 'libcuda.so.absent'\n"

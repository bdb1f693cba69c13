"""Finds NVIDIA's files, in its wheels or in a CUDA toolkit, and runs its tools."""

import functools
import importlib.util
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from warpforth.errors import ToolError

PACKAGES = {"libdevice": "nvidia-nvvm", "ptxas": "nvidia-cuda-nvcc", "nvdisasm": "nvidia-cuda-nvdisasm"}


class Assembly(NamedTuple):
    cubin: bytes
    registers: int
    local_bytes: int  # a thread's stack frame, which holds its spills


@functools.cache
def find(name: str) -> Path | None:
    """`name` is "libdevice", or a program's."""
    if name == "libdevice" and (installed := _in_our_wheel("nvvm/libdevice/libdevice.10.bc")):
        return installed
    try:
        from cuda import pathfinder

        found = (
            pathfinder.find_bitcode_lib("device")
            if name == "libdevice"
            else pathfinder.find_nvidia_binary_utility(name)
        )
    except Exception:  # absent, too old to know the call or the program, or nothing found: each has its own type
        found = None
    if found:
        return Path(found)
    nvcc = shutil.which("nvcc")
    roots = [*([Path(nvcc).resolve().parents[1]] if nvcc else []), Path("/usr/local/cuda")]
    relative = "nvvm/libdevice/libdevice.10.bc" if name == "libdevice" else f"bin/{name}"
    return next((root / relative for root in roots if (root / relative).is_file()), None)


def _in_our_wheel(relative: str) -> Path | None:
    """Where the pathfinder would look first. Importing that takes as long as a compilation."""
    spec = importlib.util.find_spec("nvidia")
    paths = (Path(folder, "cu13", relative) for folder in (spec and spec.submodule_search_locations) or ())
    return next((path for path in paths if path.is_file()), None)


def how_to_get(name: str) -> str:
    return f"run `pip install '{PACKAGES[name]}>=13,<14'` (Linux and Windows), or install the CUDA toolkit"


def require(name: str, purpose: str) -> Path:
    if path := find(name):
        return path
    raise ToolError(f"{purpose} needs NVIDIA's {name}, which was not found: {how_to_get(name)}")


def assemble(ptx: str, arch: str) -> Assembly:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        log = _run(require("ptxas", "a cubin"), "--verbose", f"--gpu-name={arch}", "-o", output, source).stderr
        registers = re.search(r"Used (\d+) registers", log)
        frames = map(int, re.findall(r"(\d+) bytes stack frame", log))
        return Assembly(output.read_bytes(), int(registers[1]) if registers else 0, max(frames, default=0))


def disassemble(cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        return _run(require("nvdisasm", "SASS"), "--print-code", "--print-line-info", path).stdout


def _run(tool: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run([tool, *arguments], capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise ToolError(f"cannot run {tool}: {error.strerror}") from None
    if done.returncode:
        raise ToolError(f"{tool.name} failed:\n{done.stderr.strip()}")
    return done

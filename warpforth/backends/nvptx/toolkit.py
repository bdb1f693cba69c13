"""Finds NVIDIA's files, in its wheels or in a CUDA toolkit, and runs its tools."""

import functools
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from warpforth.errors import ToolError

PACKAGES = {"libdevice": "nvidia-nvvm", "ptxas": "nvidia-cuda-nvcc", "nvdisasm": "nvidia-cuda-nvdisasm"}

# ptxas gives these as mere information, though each can cost a kernel half its speed.
_WGMMA_WARNING = re.compile(
    r"\((C75[1-9]\d)\) (?:Potential Performance Loss: )?(.*?)(?: in (?:the )?function '.*)?$", re.M
)


class Assembly(NamedTuple):
    """What ptxas makes of a kernel, and what each of its threads then needs."""

    cubin: bytes
    registers: int
    local_bytes: int  # a thread's stack frame, which holds its spills
    spill_store_bytes: int  # added up over the instructions, however often each runs
    spill_load_bytes: int
    wgmma_warnings: tuple[str, ...] = ()  # why it serialised the kernel's `wgmma`s, or added a wait or a fence


@functools.cache
def find(name: str) -> Path | None:
    """The path of "libdevice" or of a program such as "ptxas", or None if it is not installed."""
    try:
        from cuda import pathfinder
    except ImportError:  # as on macOS, for which NVIDIA publishes nothing
        return None
    try:
        found = (
            pathfinder.find_bitcode_lib("device")
            if name == "libdevice"
            else pathfinder.find_nvidia_binary_utility(name)
        )
    except pathfinder.BitcodeLibNotFoundError:
        return None
    return Path(found) if found else None


def how_to_get(name: str) -> str:
    """Advice for a message about a file that `find` has not found."""
    return f"run `pip install '{PACKAGES[name]}>=13,<14'` (Linux and Windows), or set CUDA_HOME to a CUDA toolkit"


def require(name: str, purpose: str) -> Path:
    """As `find`, but raises a `ToolError` that says what `purpose` is missing."""
    if path := find(name):
        return path
    raise ToolError(f"{purpose} needs NVIDIA's {name}, which was not found: {how_to_get(name)}")


def assemble(ptx: str, arch: str) -> Assembly:
    """The figures describe a module of one kernel, with the functions that it calls."""
    if f"\n.target {arch}a" in ptx:  # as a kernel with roles has for sm_90
        arch += "a"
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        log = _run(require("ptxas", "a cubin"), "--verbose", f"--gpu-name={arch}", "-o", output, source).stderr
        registers = re.search(r"Used (\d+) registers", log)
        frames = map(int, re.findall(r"(\d+) bytes stack frame", log))
        stores, loads = (sum(map(int, re.findall(rf"(\d+) bytes spill {kind}", log))) for kind in ("stores", "loads"))
        warnings = (f"{text} ({code})" for code, text in _WGMMA_WARNING.findall(log))
        return Assembly(
            cubin=output.read_bytes(),
            registers=int(registers[1]) if registers else 0,
            local_bytes=max(frames, default=0),
            spill_store_bytes=stores,
            spill_load_bytes=loads,
            wgmma_warnings=tuple(dict.fromkeys(warnings)),
        )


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

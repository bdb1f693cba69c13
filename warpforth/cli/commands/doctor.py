"""`warpforth doctor`: reports on the packages, devices and tools of this machine."""

import platform
from collections.abc import Iterator
from typing import NamedTuple

import click

import warpforth
from warpforth.cli import console
from warpforth.errors import ToolError, WarpForthError
from warpforth.runtime.compile import versions

_PURPOSES = {"libdevice": "maths words in PTX", "ptxas": "--emit cubin and sass", "nvdisasm": "--emit sass"}
_NOTABLE_FEATURES = ("avx512f", "avx2", "fma", "f16c", "sse4.2", "neon", "sve")


class _Line(NamedTuple):
    """One line of the report."""

    subject: str
    text: str
    is_ok: bool = True


@click.command()
def doctor() -> None:
    """Say what this machine has, and how to get what it lacks."""
    for subject, probe in (("packages", _packages), ("cpu", _cpu), ("driver", _gpus), ("tools", _tools)):
        try:
            for line in probe():
                _print(line)
        except (WarpForthError, ImportError) as error:
            _print(_Line(subject, str(error), is_ok=False))


def _print(line: _Line) -> None:
    mark = console.paint("ok     ", "good") if line.is_ok else console.paint("missing", "warning")
    click.echo(f"{mark} {line.subject:<14} {line.text}")


def _packages() -> Iterator[_Line]:
    from importlib import metadata

    yield _Line("warpforth", f"{warpforth.__version__} on Python {platform.python_version()}")
    for name in ("llvmlite", "numpy", "cuda-bindings"):
        try:
            version = metadata.version(name)
            if name == "llvmlite":
                versions.require_llvm()
            yield _Line(name, version)
        except ToolError as error:
            yield _Line(name, str(error), is_ok=False)
        except metadata.PackageNotFoundError:
            is_unpublished = name == "cuda-bindings" and platform.system() == "Darwin"
            advice = "NVIDIA has none for macOS" if is_unpublished else f"run `pip install {name}`"
            yield _Line(name, advice, is_ok=False)


def _cpu() -> Iterator[_Line]:
    from warpforth.backends.cpu import maths, options
    from warpforth.backends.llvm import toolchain
    from warpforth.runtime.devices.cpu import workers

    host = options.host()
    features = " ".join(name for name in _NOTABLE_FEATURES if f"+{name}" in host.features.split(","))
    yield _Line("cpu", f"{workers.processor_name()}, {workers.count()} threads")
    yield _Line("cpu features", f"{features} (LLVM {toolchain.VERSION} calls it {host.name})")
    if maths.vector_library(host.features):
        yield _Line("vector maths", "libmvec")
    else:
        yield _Line("vector maths", "maths words go a lane at a time; glibc on x86-64 has libmvec", is_ok=False)


def _gpus() -> Iterator[_Line]:
    from warpforth.runtime.devices.cuda import driver
    from warpforth.runtime.devices.cuda.device import open_device

    if reason := driver.why_unavailable():
        yield _Line("driver", f"{reason}. Kernels run on the CPU meanwhile", is_ok=False)
        return
    yield _Line("driver", f"CUDA {driver.version()}")
    for gpu in map(open_device, range(driver.device_count())):
        text = f"{gpu.name}, sm_{gpu.capability}, {gpu.memory_bytes / 2**30:.1f} GiB"
        yield _Line(
            gpu.label, text if gpu.is_supported else f"{text}: sm_75 is the oldest that works", gpu.is_supported
        )


def _tools() -> Iterator[_Line]:
    from warpforth.backends.nvptx import toolkit

    for name, purpose in _PURPOSES.items():
        path = toolkit.find(name)
        yield _Line(name, str(path or f"needed only for {purpose}: {toolkit.how_to_get(name)}"), path is not None)

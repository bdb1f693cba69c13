"""`warpforth doctor`: reports on the packages, devices and tools of this machine."""

import platform
from collections.abc import Iterator

import click

import warpforth
from warpforth.cli import console
from warpforth.errors import ToolError, WarpForthError
from warpforth.runtime import devices, versions
from warpforth.runtime.devices.base import StatusLine


@click.command()
def doctor() -> console.Status:
    """Say what this machine has, and how to get what it lacks. Try a matmul and an attention on each GPU."""
    probes = {"packages": _packages} | {kind: each.status for kind, each in devices.platforms().items()}
    accelerators = []
    for subject, probe in probes.items():
        try:
            for line in probe():
                _print(line)
                if line.is_accelerator:
                    accelerators.append(line.subject)
        except (WarpForthError, ImportError) as error:
            _print(StatusLine(subject, str(error), is_ok=False))
    status = console.Status.OK
    for device in accelerators:
        from warpforth.cli.self_test import try_ops

        try:
            for line in try_ops(device):
                _print(line, console.paint("failed ", "error"))
                status = status if line.is_ok else console.Status.PROGRAM_ERROR
        except ToolError as error:
            _print(StatusLine(device, f"the ops were not tried: {error}", is_ok=False))
    return status


def _print(line: StatusLine, bad_mark: str = "") -> None:
    mark = console.paint("ok     ", "good") if line.is_ok else bad_mark or console.paint("missing", "warning")
    click.echo(f"{mark} {line.subject:<14} {line.text}")


def _packages() -> Iterator[StatusLine]:
    from importlib import metadata

    yield StatusLine("warpforth", f"{warpforth.__version__} on Python {platform.python_version()}")
    for name in ("llvmlite", "numpy", "cuda-bindings"):
        try:
            version = metadata.version(name)
            if name == "llvmlite":
                versions.require_llvm()
            yield StatusLine(name, version)
        except ToolError as error:
            yield StatusLine(name, str(error), is_ok=False)
        except metadata.PackageNotFoundError:
            is_unpublished = name == "cuda-bindings" and platform.system() == "Darwin"
            advice = "NVIDIA has none for macOS" if is_unpublished else f"run `pip install {name}`"
            yield StatusLine(name, advice, is_ok=False)

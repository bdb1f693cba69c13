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
def doctor() -> None:
    """Say what this machine has, and how to get what it lacks."""
    probes = {"packages": _packages} | {kind: each.status for kind, each in devices.platforms().items()}
    for subject, probe in probes.items():
        try:
            for line in probe():
                _print(line)
        except (WarpForthError, ImportError) as error:
            _print(StatusLine(subject, str(error), is_ok=False))


def _print(line: StatusLine) -> None:
    mark = console.paint("ok     ", "good") if line.is_ok else console.paint("missing", "warning")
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

"""`warpforth compile`: writes a kernel's PTX, or another stage of its compilation."""

import sys
from collections.abc import Mapping

import click

from warpforth.backends.nvptx import architectures
from warpforth.cli import console, files, options, outputs
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.garbage_collection import paused_collector
from warpforth.runtime.kernel import Kernel, kernel_of


@click.command(cls=options.CompilerCommand)
@click.argument("file")
@options.output
@options.arch
@click.option("--emit", type=click.Choice(["ptx", "llvm", "ir", "cubin", "sass"]), default="ptx", show_default=True)
@options.defines
@options.no_fma
def compile(file: str, output: str, arch: str | None, emit: str, defines: Mapping[str, str], no_fma: bool) -> None:
    """Compile a kernel for the GPU. FILE may be `-`."""
    with paused_collector():
        compile_file(file, files.analyse_file(file, defines), output, arch, emit, fma=not no_fma)


def compile_file(file: str, analysis: Analysis, output: str, arch: str | None, emit: str, *, fma: bool) -> None:
    """Compiles the analysis of `file` as far as the stage `emit`, and writes that to `output`."""
    if arch is not None:
        architectures.parse(arch)
    if output != files.STANDARD_STREAM:
        outputs.check_writable(output, outputs.protected_sources(file, analysis))
    elif emit == "cubin" and sys.stdout.isatty():
        raise ArgumentError("a cubin is binary: name a file for it with -o")
    kernel = kernel_of(analysis, fma=fma)
    console.show_warnings(kernel.diagnostics)
    result = _emit(kernel, arch, emit)
    if output == files.STANDARD_STREAM:
        sys.stdout.buffer.write(result)
    else:
        outputs.write_file(output, lambda stream: stream.write(result))


def _emit(kernel: Kernel, arch: str | None, emit: str) -> bytes:
    if emit == "ir":
        return kernel.ir().encode()
    if arch is None:
        from warpforth.runtime.devices.cuda.platform import default_architecture

        arch = default_architecture(kernel.shared_bytes)
    if emit in ("ptx", "llvm"):
        return (kernel.ptx(arch) if emit == "ptx" else kernel.llvm(arch)).encode()
    from warpforth.backends.nvptx import toolkit

    cubin = toolkit.assemble(kernel.ptx(arch), arch).cubin
    return cubin if emit == "cubin" else toolkit.disassemble(cubin).encode()

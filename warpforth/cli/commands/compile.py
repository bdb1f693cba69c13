"""`warpforth compile`: writes the PTX of a file's kernels, or another stage of their compilation."""

import sys
from collections.abc import Mapping, Sequence

import click
from click.core import ParameterSource

from warpforth.backends.nvptx import architectures
from warpforth.cli import console, files, options, outputs
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import Search
from warpforth.garbage_collection import paused_collector
from warpforth.limits import Dim3
from warpforth.runtime.kernel_module import KernelModule


@click.command(cls=options.CompilerCommand)
@click.argument("file")
@options.only_kernel
@options.output
@options.arch
@click.option("--emit", type=click.Choice(["ptx", "llvm", "ir", "cubin", "sass"]), default="ptx", show_default=True)
@options.defines
@options.include_path
@options.no_fma
@click.option("--resources", is_flag=True, help="Report each kernel's registers, spills, shared memory and occupancy.")
@click.option("--launched", is_flag=True, help="With --resources: of the variant that runs on the sample data.")
@options.block
def compile(
    file: str,
    kernel: str | None,
    output: str,
    arch: str | None,
    emit: str,
    defines: Mapping[str, str],
    search: Search,
    no_fma: bool,
    resources: bool,
    launched: bool,
    block: Dim3 | None,
) -> None:
    """Compile a file's kernels for the GPU, as the entries of one module. FILE may be `-`."""
    if not resources and (launched or block):
        raise ArgumentError(f"{'--launched' if launched else '--block'} applies only to --resources")
    if launched and block:
        raise ArgumentError("--launched describes the code for the header's block, and so takes no --block")
    with paused_collector():
        checked = check_file(files.read_text(file), files.display_name(file), defines, search.read, kernel=kernel)
        is_emit_given = click.get_current_context().get_parameter_source("emit") is not ParameterSource.DEFAULT
        if writes_code := not resources or is_emit_given or output != files.STANDARD_STREAM:
            compile_file(file, checked.programs, output, arch, emit, fma=not no_fma)
        if resources:
            from warpforth.cli.reports import resources as report
            from warpforth.harness.resources import resources_in_module

            module = KernelModule(checked.programs, fma=not no_fma)
            if not writes_code:
                console.show_warnings(module.diagnostics)
            arch = arch or _default_architecture(module)
            found = resources_in_module(checked.programs, arch, block, is_general=not launched, fma=not no_fma)
            report.print_all(found, to_standard_error=writes_code and output == files.STANDARD_STREAM)


def compile_file(
    file: str, kernels: Sequence[Analysis], output: str, arch: str | None, emit: str, *, fma: bool
) -> None:
    """Compiles the checked `kernels` of `file` as far as the stage `emit`, and writes that to `output`."""
    if arch is not None:
        architectures.parse(arch)
    if output != files.STANDARD_STREAM:
        outputs.check_writable(output, outputs.protected_sources(file, *kernels))
    elif emit == "cubin" and sys.stdout.isatty():
        raise ArgumentError("a cubin is binary: name a file for it with -o")
    module = KernelModule(kernels, fma=fma)
    console.show_warnings(module.diagnostics)
    result = _emit(module, arch, emit)
    if output == files.STANDARD_STREAM:
        sys.stdout.buffer.write(result)
    else:
        outputs.write_file(output, lambda stream: stream.write(result))


def _default_architecture(module: KernelModule) -> str:
    from warpforth.runtime.devices.cuda.platform import default_architecture

    return default_architecture(module.shared_bytes)


def _emit(module: KernelModule, arch: str | None, emit: str) -> bytes:
    if emit == "ir":
        return module.ir().encode()
    arch = arch or _default_architecture(module)
    if emit in ("ptx", "llvm"):
        return (module.ptx(arch) if emit == "ptx" else module.llvm(arch)).encode()
    from warpforth.backends.nvptx import toolkit

    cubin = toolkit.assemble(module.ptx(arch), arch).cubin
    return cubin if emit == "cubin" else toolkit.disassemble(cubin).encode()

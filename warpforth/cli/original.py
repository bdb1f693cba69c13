"""`warpforthc` and `warpforth-runner`: the original compiler's commands, with its flags and its output."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import warpforth
from warpforth import dtypes
from warpforth.cli import console, files, options
from warpforth.cli.compile import compile_file
from warpforth.diagnostics.source_files import decode
from warpforth.errors import ArgumentError
from warpforth.ir.types import Array
from warpforth.limits import Dim3
from warpforth.runtime.kernel import Kernel
from warpforth.text import count, quoted

if TYPE_CHECKING:
    from warpforth.runtime.samples import Data

_PARAM = re.compile(r"(?P<dtype>i64|f64)(?P<is_array>\[\])?:(?P<values>.*)", re.DOTALL)


@click.command(cls=options.CompilerCommand, context_settings=console.SETTINGS)
@click.version_option(warpforth.__version__, message="warpforthc %(version)s")
@click.argument("file", default=files.STANDARD_STREAM)
@options.output
@options.arch
@options.no_fma
def compiler(file: str, output: str, arch: str | None, no_fma: bool) -> None:
    """Compile a Forth kernel to PTX."""
    compile_file(file, files.analyse_file(file).leniently(), output, arch, "ptx", fma=not no_fma)


@click.command(context_settings=console.SETTINGS)
@click.argument("file")
@click.option("--kernel", "name", help="The kernel's name. [default: the file's only kernel]")
@click.option("--param", "specs", multiple=True, metavar="TYPE:VALUES", help="In order: i64[]:1,2,3 or f64:2.5.")
@options.grid
@options.block
@click.option("--output-param", type=click.IntRange(0), default=0, show_default=True, help="Which array to print.")
@click.option("--output-count", type=click.IntRange(0), help="How many of its values. [default: all]")
@options.device
@options.timeout
def runner(
    file: str,
    name: str | None,
    specs: Sequence[str],
    grid: Dim3 | None,
    block: Dim3 | None,
    output_param: int,
    output_count: int | None,
    device: str | None,
    timeout: float | None,
) -> None:
    """Run a .ptx file on a GPU, or a .forth file on any device, and print one array."""
    from warpforth.runtime import foreign, samples

    given = [_parse_param(spec, position) for position, spec in enumerate(specs)]
    if output_param >= len(given) or not given[output_param].ndim:
        found = "is a scalar" if output_param < len(given) else f"is not among the {count(len(given), 'param')} given"
        raise ArgumentError(f"--output-param {output_param} must name an array, but {found}")
    wanted = len(given[output_param]) if output_count is None else output_count
    is_ptx = file.lower().endswith(".ptx")
    kernel = None if is_ptx else _compile(file, name)
    args = given if kernel is None else _padded(kernel, given)
    if wanted > len(args[output_param]):
        raise ArgumentError(f"--output-count is {wanted}, but param {output_param} has {len(args[output_param])}")
    if kernel is None:
        foreign.launch(
            decode(files.read_bytes(file)), name, args, grid or (1, 1, 1), block or (1, 1, 1), device, timeout
        )
    else:
        # The original runs one thread unless it is told otherwise.
        kernel.launch(args, grid or (None if kernel._header.extents else 1), block, device, timeout=timeout)
    for index, piece in enumerate(samples.pieces(args[output_param][:wanted])):
        spelt = (f"{value:.17g}" if isinstance(value, float) else str(value) for value in piece.tolist())
        click.echo("," * bool(index) + ",".join(spelt), nl=False)
    click.echo()


def _parse_param(spec: str, position: int) -> Data:
    from warpforth.cli.values import numbers
    from warpforth.runtime import samples

    match, name = _PARAM.fullmatch(spec), f"param {position}"
    if match is None:
        raise ArgumentError(f"--param takes i64[]:1,2,3, f64[]:1.5,2, i64:1 or f64:2.5, not {quoted(spec)}")
    dtype = dtypes.ELEMENTS[match["dtype"]]
    values = numbers(match["values"], dtype, name)
    return samples.make(name, dtype, (len(values),) if match["is_array"] else (), values)


def _compile(file: str, name: str | None) -> Kernel:
    kernel = Kernel(files.analyse_file(file).leniently())
    console.show(console.without_hints(kernel.diagnostics))
    if name not in (None, kernel.name, kernel._header.name):
        raise ArgumentError(f"the file's kernel is {quoted(kernel.name)}, not {quoted(name or '')}")
    return kernel


def _padded(kernel: Kernel, given: Sequence[Data]) -> list[Data]:
    """The original's scripts pass only as much of an array as the kernel uses."""
    import numpy as np

    args = list(given)
    for position, (param, array) in enumerate(zip(kernel._header.params, given, strict=False)):
        if isinstance(param, Array) and param.length and array.ndim and len(array) < param.length:
            args[position] = np.pad(array, (0, param.length - len(array)))
    return args


def compiler_main() -> None:
    console.execute(compiler, "warpforthc")


def runner_main() -> None:
    console.execute(runner, "warpforth-runner")

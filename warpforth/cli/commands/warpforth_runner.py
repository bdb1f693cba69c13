"""`warpforth-runner`: the original WarpForth's launcher command, with its flags and its output."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from warpforth import dtypes
from warpforth.cli import console, files, options
from warpforth.errors import ArgumentError
from warpforth.frontend.header.model import Header
from warpforth.frontend.program.checker import analyse, kernels_in
from warpforth.frontend.program.includes import Search
from warpforth.ir.types import Array
from warpforth.limits import Dim3
from warpforth.ptx_names import entry_name
from warpforth.runtime.kernel import Kernel, kernel_of
from warpforth.text import count, quoted

if TYPE_CHECKING:
    from warpforth.harness.elements import Data

_PARAM = re.compile(r"(?P<dtype>i64|f64)(?P<is_array>\[\])?:(?P<values>.*)", re.DOTALL)


@click.command(context_settings=console.CONTEXT_SETTINGS)
@click.argument("file")
@options.kernel
@click.option("--param", "specs", multiple=True, metavar="TYPE:VALUES", help="In order: i64[]:1,2,3 or f64:2.5.")
@options.grid
@options.block
@click.option("--output-param", type=click.IntRange(0), default=0, show_default=True, help="Which array to print.")
@click.option("--output-count", type=click.IntRange(0), help="How many of its values. [default: all]")
@options.device
@options.timeout
@options.include_path
def runner(
    file: str,
    kernel: str | None,
    specs: Sequence[str],
    grid: Dim3 | None,
    block: Dim3 | None,
    output_param: int,
    output_count: int | None,
    device: str | None,
    timeout: float | None,
    search: Search,
) -> None:
    """Run a .ptx file on a GPU, or a .forth file on any device, and print one array."""
    from warpforth.harness.elements import chunks

    given = [_parse_param(spec, position) for position, spec in enumerate(specs)]
    if output_param >= len(given) or not given[output_param].ndim:
        found = "is a scalar" if output_param < len(given) else f"is not among the {count(len(given), 'param')} given"
        raise ArgumentError(f"--output-param {output_param} must name an array, but {found}")
    wanted = len(given[output_param]) if output_count is None else output_count
    is_ptx = file.lower().endswith(".ptx")
    header, compiled = (None, None) if is_ptx else _compile(file, kernel, search)
    args = given if header is None else _pad_arrays(header, given)
    if wanted > len(args[output_param]):
        raise ArgumentError(f"--output-count is {wanted}, but param {output_param} has {len(args[output_param])}")
    if header is None or compiled is None:
        _run_ptx(files.read_text(file), kernel, args, grid or (1, 1, 1), block or (1, 1, 1), device, timeout)
    else:
        # The original runs one thread unless it is told otherwise.
        compiled.launch(args, grid or (None if header.extents else 1), block, device, timeout=timeout)
    for index, chunk in enumerate(chunks(args[output_param][:wanted])):
        texts = (f"{value:.17g}" if isinstance(value, float) else str(value) for value in chunk.tolist())
        click.echo(("," if index else "") + ",".join(texts), nl=False)
    click.echo()


def _run_ptx(
    ptx: str, name: str | None, args: Sequence[Data], grid: Dim3, block: Dim3, device: str | None, timeout: float | None
) -> None:
    from warpforth.runtime import devices
    from warpforth.runtime.devices.cuda import ptx_files
    from warpforth.runtime.timeouts import check_timeout

    check_timeout(timeout)
    ptx_files.launch(ptx, ptx_files.choose_entry(ptx, name), args, grid, block, devices.choose(device), timeout)


def _parse_param(spec: str, position: int) -> Data:
    from warpforth.harness.data.number_parsing import parse_list
    from warpforth.harness.initialisers import make_array

    match, name = _PARAM.fullmatch(spec), f"param {position}"
    if match is None:
        raise ArgumentError(f"--param takes i64[]:1,2,3, f64[]:1.5,2, i64:1 or f64:2.5, not {quoted(spec)}")
    dtype = dtypes.ELEMENTS[match["dtype"]]
    values = parse_list(match["values"], dtype, name)
    return make_array(name, dtype, (len(values),) if match["is_array"] else (), values)


def _compile(file: str, name: str | None, search: Search) -> tuple[Header, Kernel]:
    """Compiles the kernel that `name` means, which may be the name of its PTX entry."""
    text = files.read_text(file)
    entries = [each for each in kernels_in(text).written if entry_name(each) == name]
    name = entries[0] if len(entries) == 1 else name
    analysis = analyse(text, files.display_name(file), read=search.read, kernel=name).leniently()
    kernel = kernel_of(analysis)
    console.show_warnings(kernel.diagnostics)
    return analysis.header, kernel


def _pad_arrays(header: Header, given: Sequence[Data]) -> list[Data]:
    """Pads short arrays with zeros, since the original's scripts pass only as much as the kernel uses."""
    import numpy as np

    args = list(given)
    for position, (param, array) in enumerate(zip(header.params, given, strict=False)):
        if isinstance(param, Array) and param.length and array.ndim and len(array) < param.length:
            args[position] = np.pad(array, (0, param.length - len(array)))
    return args


def main() -> None:
    console.run_and_exit(runner, "warpforth-runner")

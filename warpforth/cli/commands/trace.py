"""`warpforth trace`: prints one thread's stack after each line, or each store to one element."""

from collections.abc import Mapping, Sequence

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.frontend.program.includes import Search
from warpforth.limits import Dim3


@click.command()
@click.argument("file")
@click.option(
    "--thread",
    type=int,
    metavar="N",
    help="Follow this thread, counted through the block and then the grid, x fastest.",
)
@click.option("--line", metavar="[FILE:]L", help="Show only this line. FILE is an included file.")
@click.option(
    "--writer",
    metavar="NAME[i,j]",
    help="Show each store to this element. With --thread, show only that thread's.",
)
@options.kernel
@options.grid
@options.block
@options.sets
@options.defines
@options.include_path
@options.no_fma
@options.timeout
@options.schedule_seed
@options.as_json
def trace(
    file: str,
    thread: int | None,
    line: str | None,
    writer: str | None,
    kernel: str | None,
    grid: Dim3 | None,
    block: Dim3 | None,
    sets: Sequence[str],
    defines: Mapping[str, str],
    search: Search,
    no_fma: bool,
    timeout: float | None,
    schedule_seed: int | None,
    as_json: bool,
) -> Status:
    """Run a kernel on the CPU, and show a thread's stack after each line, or who writes an element. FILE may be `-`."""
    if thread is None and writer is None:
        raise click.UsageError(
            "give --thread N to follow a thread, or --writer 'NAME[i,j]' to find an element's stores"
        )
    if writer is not None and line is not None:
        raise click.UsageError("--line cannot go with --writer")
    from warpforth.cli import tracing
    from warpforth.cli.data.set_option import SetOption
    from warpforth.debugger.traced_kernel import TracedKernel
    from warpforth.harness.workload import LaunchOptions, Workload
    from warpforth.runtime.timeouts import check_timeout

    check_timeout(timeout)
    analysis = files.analyse_file(file, defines, kernel, search)
    workload = Workload.prepare(analysis, list(map(SetOption, sets)), fma=not no_fma)
    console.show_warnings(workload.kernel.diagnostics)
    traced = TracedKernel(workload, LaunchOptions(grid=grid, block=block, schedule_seed=schedule_seed), borrows=True)
    try:
        if writer is not None:
            tracing.show_stores(traced, options.as_source_text(writer), thread, timeout=timeout, as_json=as_json)
        elif thread is not None:
            tracing.show_lines(traced, thread, line, timeout=timeout, as_json=as_json)
    except BrokenPipeError:  # as after `| head`, to which click would give a fault's status
        return Status.PIPE_CLOSED
    return Status.OK

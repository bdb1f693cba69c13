"""`warpforthc`: the original WarpForth's compiler command, with its flags and its output."""

import click

import warpforth
from warpforth.cli import console, files, options
from warpforth.cli.commands.compile import compile_file
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import Search


@click.command(cls=options.CompilerCommand, context_settings=console.CONTEXT_SETTINGS)
@click.version_option(warpforth.__version__, message="warpforthc %(version)s")
@click.argument("file", default=files.STANDARD_STREAM)
@options.output
@options.arch
@options.include_path
@options.no_fma
def compiler(file: str, output: str, arch: str | None, search: Search, no_fma: bool) -> None:
    """Compile a file's Forth kernels to PTX."""
    checked = check_file(files.read_text(file), files.display_name(file), read=search.read)
    compile_file(file, [each.leniently() for each in checked.programs], output, arch, "ptx", fma=not no_fma)


def main() -> None:
    console.run_and_exit(compiler, "warpforthc")

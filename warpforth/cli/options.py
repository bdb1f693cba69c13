"""The options that several commands take."""

import itertools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from warpforth.cli import files
from warpforth.errors import ArgumentError
from warpforth.frontend.program.includes import Search
from warpforth.limits import Dim3
from warpforth.runtime.compile.defines import from_assignments
from warpforth.runtime.launch.geometry import to_dim3
from warpforth.text import quoted

_Command = TypeVar("_Command", bound=Callable[..., Any])


class CompilerCommand(click.Command):
    """A command that reads options as LLVM's tools do: with one dash or two, and a value after `=` or a space.

    Otherwise `-o=k.ptx` would write a file named `=k.ptx`, and `-output k.ptx` one named `utput`.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        known = {spelling.lstrip("-"): (spelling, each) for each in options for spelling in each.opts}
        normalised, rest = list[str](), iter(args)
        for arg in rest:
            match = re.fullmatch(r"--?([^=]+)(=.*)?", arg, re.DOTALL)
            if arg == "--":
                normalised += [arg, *rest]
            elif match and match[1] in known:
                (spelling, option), value = known[match[1]], match[2]
                if option.is_flag:
                    normalised.append(spelling + (value or ""))
                else:
                    normalised += [spelling, *([files.expand_home(value[1:])] if value else itertools.islice(rest, 1))]
            else:
                normalised.append(arg)
        return super().parse_args(ctx, normalised)


def as_source_text(argument: str) -> str:
    """An argument that must match text in a source. Bytes that the locale could not decode are read as UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def split_assignment(argument: str, usage: str) -> tuple[str, str]:
    """Splits `NAME=VALUE`. The value is left as the system gave it, since it may be a path."""
    name, equals, value = argument.partition("=")
    if not equals:
        raise ArgumentError(f"{usage}, not {quoted(argument)}")
    return as_source_text(name).strip(), value


def _parse_extents(context: click.Context, option: click.Parameter, text: str | None) -> Dim3 | None:
    if text is None:
        return None
    parts = re.split(r"\s*[,x]\s*", text.strip())
    if len(parts) > 3 or not all(re.fullmatch(r"[0-9]{1,20}", part) for part in parts):
        raise click.BadParameter(f"{text!r} is not one to three whole numbers, such as 16,16")
    return to_dim3("extent", list(map(int, parts)))


def _parse_defines(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    try:
        return from_assignments(map(as_source_text, texts))
    except ArgumentError as error:
        raise click.BadParameter(str(error)) from None


def _kernel_option(help: str) -> Callable[[_Command], _Command]:
    return click.option(
        "--kernel", callback=lambda _, __, name: name and as_source_text(name), metavar="NAME", help=help
    )


def _define_option(metavar: str, help: str) -> Callable[[_Command], _Command]:
    return click.option("-D", "--define", "defines", multiple=True, callback=_parse_defines, metavar=metavar, help=help)


defines = _define_option("NAME=VALUE", "Override a `const`, a `type` or a `hook`.")
sweeps = _define_option("NAME=A,B,..", "Override a `const`, a `type` or a `hook` with each value in turn.")
kernel = _kernel_option("Which kernel of the file. [default: its only one]")
only_kernel = _kernel_option("Take only the kernel of this name. [default: all]")
include_path = click.option(
    "-I",
    "--include-path",
    "search",
    multiple=True,
    callback=lambda _, __, folders: Search.through(map(files.expand_home, folders)),
    metavar="DIR",
    help="Look here for an included file that is not beside its includer, before the installed packages.",
)
sets = click.option(
    "--set",
    "sets",
    multiple=True,
    metavar="NAME=VALUES",
    help="In place of a param's sample data: 1,2,3 or arange, ones, random, @file.npy, .csv or .png; or none.",
)
grid = click.option(
    "--grid", callback=_parse_extents, metavar="X[,Y[,Z]]", help="Blocks in the grid. [default: the header's]"
)
block = click.option(
    "--block", callback=_parse_extents, metavar="X[,Y[,Z]]", help="Threads in a block. [default: the header's]"
)
device = click.option(
    "--device", metavar="auto|cpu|cuda|cuda:N", help="Where to run. [default: WARPFORTH_DEVICE, or else auto]"
)
no_fma = click.option("--no-fma", is_flag=True, help="Never fuse a multiply and an add.")
timeout = click.option("--timeout", type=float, metavar="SECONDS", help="Stop a kernel that runs longer.")
schedule_seed = click.option(
    "--schedule-seed",
    type=click.IntRange(0, 2**64 - 1),
    metavar="N",
    help="Run on the CPU, and interleave warps and blocks in an order that N decides.",
)
arch = click.option("--arch", metavar="sm_NN", help="The GPU architecture. [default: the GPU's, or else sm_80]")
output = click.option("-o", "--output", metavar="OUT", default="-", help="Write here, not to standard output.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

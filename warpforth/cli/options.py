"""The options that several commands take."""

import re

import click

from warpforth.limits import Dim3
from warpforth.runtime.geometry import to_dim3


def _extents(context: click.Context, option: click.Parameter, text: str | None) -> Dim3 | None:
    if text is None:
        return None
    parts = re.split(r"\s*[,x]\s*", text.strip())
    if len(parts) > 3 or not all(re.fullmatch(r"[0-9]{1,20}", part) for part in parts):
        raise click.BadParameter(f"{text!r} is not one to three whole numbers, such as 16,16")
    return to_dim3("extent", list(map(int, parts)))


grid = click.option(
    "--grid", callback=_extents, metavar="X[,Y[,Z]]", help="Blocks in the grid. [default: the header's]"
)
block = click.option(
    "--block", callback=_extents, metavar="X[,Y[,Z]]", help="Threads in a block. [default: the header's]"
)
device = click.option(
    "--device", metavar="auto|cpu|cuda|cuda:N", help="Where to run. [default: WARPFORTH_DEVICE, or else auto]"
)
no_fma = click.option("--no-fma", is_flag=True, help="Never fuse a multiply and an add.")
timeout = click.option("--timeout", type=float, metavar="SECONDS", help="Stop a kernel that runs longer.")
arch = click.option("--arch", metavar="sm_NN", help="The GPU architecture. [default: the GPU's, or else sm_80]")
output = click.option("-o", "--output", metavar="OUT", default="-", help="Write here, not to standard output.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

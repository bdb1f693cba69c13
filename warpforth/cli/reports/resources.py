"""Prints the report of `compile --resources`."""

import math
from collections.abc import Iterator, Sequence

import click

from warpforth.backends.nvptx import toolkit
from warpforth.backends.nvptx.occupancy import Occupancy
from warpforth.harness.resources import Resources, Variant
from warpforth.text import count, dimensions, printable


def print_all(kernels: Sequence[Resources], *, to_standard_error: bool) -> None:
    """Prints what is known, and then raises `ToolError` if ptxas was needed for the rest."""
    click.echo("\n\n".join(map(_report, kernels)), err=to_standard_error)
    toolkit.require("ptxas", "counting registers and spills")


def _report(found: Resources) -> str:
    heading = f"{found.kernel} on {found.variant.arch}: {_variant(found.variant)}"
    return "\n".join(map(printable, [heading, *(f"  {label:<15}{text}" for label, text in _rows(found))]))


def _variant(variant: Variant) -> str:
    if variant.why_general:
        return f"the general code, since the samples give no launch: {variant.why_general}"
    return "the general code, which suits any launch" if variant.is_general else "the code launched on the sample data"


def _rows(found: Resources) -> Iterator[tuple[str, str]]:
    if assembly := found.assembly:
        stored, loaded = count(assembly.spill_store_bytes, "byte"), count(assembly.spill_load_bytes, "byte")
        yield "registers", f"{assembly.registers} per thread"
        yield "spills", f"{stored} stored, {loaded} loaded"
        yield "local memory", f"{count(assembly.local_bytes, 'byte')} per thread"
        yield from (("warning", warning) for warning in assembly.wgmma_warnings)
    else:
        yield from ((label, "unknown without ptxas") for label in ("registers", "spills"))
    yield "shared memory", f"{count(found.shared_bytes, 'byte')} per block"
    if found.block and found.occupancy:
        yield "block", f"{dimensions(found.block)}, which is {count(math.prod(found.block), 'thread')}"
        yield "occupancy", ("" if assembly else "at most ") + _occupancy(found.occupancy)
    else:
        yield "occupancy", f"unknown without --block, since {found.why_no_block}"


def _occupancy(occupancy: Occupancy) -> str:
    limit = f"limited by {' and '.join(occupancy.limited_by)}"
    if not occupancy.blocks:
        return f"0%: a block of this size cannot be launched, {limit}"
    resident = f"{count(occupancy.blocks, 'block')} and {occupancy.warps} of {occupancy.most_warps} warps"
    percent = math.floor(100 * occupancy.warps / occupancy.most_warps + 0.5)  # a half goes up, as in the editor
    return f"{percent}%: {resident} on a multiprocessor, {limit}"

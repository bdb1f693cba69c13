"""Decides which optional params a run on sample data leaves out."""

from collections.abc import Mapping

from warpforth.errors import ArgumentError
from warpforth.frontend.header.syntax import ABSENT
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.compile.interfaces import require_kernel
from warpforth.runtime.compile.sources import KernelSource
from warpforth.runtime.interface import defines_without
from warpforth.text import quoted


def as_sampled(analysis: Analysis, leaves_out: Mapping[Scalar | Array, bool]) -> Analysis:
    """The kernel without each param whose `input` is `none`. `leaves_out` decides instead, for those that are set."""
    for param in (each for each, is_left_out in leaves_out.items() if is_left_out and not each.is_optional):
        raise ArgumentError(f"{quoted(param.name)} cannot be `{ABSENT}`: the header does not declare it `optional`")
    header, sampled = analysis.header, analysis.header.left_out_of_samples
    defines = defines_without(each.name for each in header.params if leaves_out.get(each, each.name in sampled))
    defined = set(map(str.casefold, analysis.defines))
    for flag in (each for each in defines if each.casefold() in defined):
        raise ArgumentError(f"{quoted(flag)} is defined as true, but the param's sample data is `{ABSENT}`")
    if defines:
        require_kernel(analysis := KernelSource.of(analysis).with_defines(defines).analyse())
    return analysis

"""What a kernel's code needs of a GPU: registers, spills and shared memory, and the occupancy that they allow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.nvptx import heading, toolkit
from warpforth.backends.nvptx.occupancy import Occupancy, occupancy_of
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import inputs
from warpforth.harness.elements import Data
from warpforth.harness.results import EMPTY_GRID
from warpforth.harness.sample_files import SampleFiles
from warpforth.limits import Dim3
from warpforth.runtime.devices.base import check_limits
from warpforth.runtime.kernel import Kernel, kernel_of, launch_size
from warpforth.runtime.kernel_module import naming_kernel
from warpforth.target import LARGEST_LAUNCH
from warpforth.text import dimensions, quoted


class Variant(NamedTuple):
    """The code that suits any launch, or else that which a run launches on the sample data."""

    ptx: str
    arch: str
    is_general: bool
    why_general: str | None  # if the other was asked for


class Resources(NamedTuple):
    kernel: str
    variant: Variant
    assembly: toolkit.Assembly | None  # None without ptxas, when the occupancy is only an upper bound
    shared_bytes: int
    block: Dim3 | None
    occupancy: Occupancy | None
    why_no_block: str | None


def variant_of(
    analysis: Analysis, kernel: Kernel, arch: str, *, is_general: bool, files: SampleFiles | None = None
) -> Variant:
    args = why_general = None
    try:
        args = None if is_general else _launchable_samples(analysis, kernel, files)
    except ArgumentError as error:
        why_general = str(error)
    return Variant(kernel.ptx(arch, args), arch, args is None, why_general)


def resources_of(
    analysis: Analysis, kernel: Kernel, variant: Variant, block: Dim3 | None = None, files: SampleFiles | None = None
) -> Resources:
    """The `block` is by default the header's."""
    assembly = toolkit.assemble(variant.ptx, variant.arch) if toolkit.find("ptxas") else None
    # The code for one architecture may take more than the kernel declares, to stage its stores.
    shared_bytes = heading.dynamic_shared_bytes(variant.ptx, kernel.name) or kernel.shared_bytes
    occupancy = why_no_block = None
    try:
        block = block or _declared_block(analysis, kernel, files)
    except ArgumentError as error:
        why_no_block = str(error)
    if block:
        registers = assembly.registers if assembly else 0
        occupancy = occupancy_of(variant.arch, math.prod(block), registers, shared_bytes)
    return Resources(analysis.header.name, variant, assembly, shared_bytes, block, occupancy, why_no_block)


def resources_in_module(
    analyses: Sequence[Analysis], arch: str, block: Dim3 | None, *, is_general: bool, fma: bool
) -> list[Resources]:
    """Those of each kernel of a file. An entry of a module has the code that it would have alone."""
    found = []
    for analysis in analyses:
        kernel, files = kernel_of(analysis, fma=fma), SampleFiles()
        if block:
            _require_allowed(kernel, block)
        with naming_kernel(analysis.header.name, among=len(analyses)):
            variant = variant_of(analysis, kernel, arch, is_general=is_general, files=files)
        found.append(resources_of(analysis, kernel, variant, block, files))
    return found


def _require_allowed(kernel: Kernel, block: Dim3) -> None:
    check_limits((1, 1, 1), block, 0, LARGEST_LAUNCH)
    interface = kernel._declared.interface
    if interface.has_fixed_block and (fixed := interface.constant_block) and fixed != block:
        name = quoted(interface.signature.name)
        raise ArgumentError(f"the `block` of {name} is fixed at {dimensions(fixed)}, and cannot be {dimensions(block)}")


def _declared_block(analysis: Analysis, kernel: Kernel, files: SampleFiles | None) -> Dim3:
    interface = kernel._declared.interface
    if not (interface.block or interface.constant_block):
        raise ArgumentError("the header has no `block` line")
    if interface.constant_block:
        return interface.constant_block
    try:
        return launch_size(kernel, _samples(analysis, files))[1]
    except ArgumentError as error:
        raise ArgumentError(f"the `block` depends on params, and the samples give no launch: {error}") from None


def _launchable_samples(analysis: Analysis, kernel: Kernel, files: SampleFiles | None) -> dict[str, Data]:
    """Arguments that choose the variant which a run launches. Raises `ArgumentError` if a run launches none."""
    args = _samples(analysis, files)
    grid, _ = launch_size(kernel, args)
    if not all(grid):
        raise ArgumentError(EMPTY_GRID)
    return args


def _samples(analysis: Analysis, files: SampleFiles | None) -> dict[str, Data]:
    try:
        return inputs.apply_overrides(analysis, files=files, fills_arrays=False)[1]
    except CompileError as error:  # in a sample file, without which there is still code to show
        raise ArgumentError(next(each.message for each in error.diagnostics if each.severity == "error")) from None

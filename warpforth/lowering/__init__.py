"""Turns a kernel's checked words into the one graph that a back end compiles, in two steps.

`lower` inlines every word, gives every value a type, resolves the fields, follows the strides and guards the divisions.
Its result is the same for every target. `for_target` then chooses between inline PTX and its Forth, and expands the
operations on tiles into those that one target has.
"""

import dataclasses
from collections.abc import Callable, Collection

from warpforth.diagnostics.sites import Site, describe_site, diagnostic_at
from warpforth.diagnostics.source import Source
from warpforth.dtypes import Tile
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.sites import site_of
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import ADVICE, TooLargeError
from warpforth.ir.block_tiles import PipeEnd
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.inline_ptx import RefusedPtxError
from warpforth.ir.nodes import Function, Node, allow_nesting, ops_in
from warpforth.ir.strides import layout_params
from warpforth.lowering.block_typer import assign_block_types
from warpforth.lowering.bools import store_bools_as_bytes
from warpforth.lowering.data_placement import place_data
from warpforth.lowering.division import guard_divisions
from warpforth.lowering.fields import resolve_fields
from warpforth.lowering.fragments import expand_to_fragments
from warpforth.lowering.inliner import inline
from warpforth.lowering.probes import ProbeMap, inline_with_probes
from warpforth.lowering.ptx_choice import choose_ptx_or_forth
from warpforth.lowering.roles import split_by_role
from warpforth.lowering.rounded_sums import carry_rounded_sums
from warpforth.lowering.strides import follow_strides, without_bounds
from warpforth.lowering.typer import UntypableError, assign_types
from warpforth.lowering.variables import promote_variables
from warpforth.target import TARGETS_WITH_TILES, Feature, Target
from warpforth.text import printable


def lower(analysis: Analysis, unit_strides: Collection[str] = ()) -> Function:
    """The typed graph of a kernel that has no errors. Raises `CompileError` for what only inlining brings to light.

    `unit_strides` names the strided arrays whose last stride the code may take to be 1.
    """
    return _lower(analysis, unit_strides, lambda: inline(analysis, analysis.header.only_block))


def lower_with_probes(analysis: Analysis, unit_strides: Collection[str] = ()) -> tuple[Function, ProbeMap]:
    """As `lower`, but with a probe before each word. The map says what the probes record."""
    probes = ProbeMap()
    return _lower(analysis, unit_strides, lambda: inline_with_probes(analysis, probes)), probes


@default_float_mode()
def _lower(analysis: Analysis, unit_strides: Collection[str], inlined: Callable[[], list[Node]]) -> Function:
    header = analysis.header
    assert header.kernel and not analysis.has_errors
    allow_nesting(analysis.nesting)
    block, site = header.only_block, site_of(header.kernel.span, analysis)
    libraries = [library.header for library in analysis.libraries]
    private = [array for each in (header, *libraries) for array in each.private]
    try:
        body = inlined()
        if header.roles:
            data = place_data(split_by_role(body, header.roles, header.precision, site), private)
            body = carry_rounded_sums(assign_block_types(data.body, header.precision))
        else:
            data = place_data(promote_variables(body, header.precision), private)
            body = assign_types(data.body, header.precision)
        body, stride_uses = follow_strides(resolve_fields(body), header.params, unit_strides)
        body = guard_divisions(store_bools_as_bytes(body))
    except UntypableError as error:
        raise CompileError(
            [diagnostic_at(error.site, error.code, error.message, analysis.source, help=error.help)]
        ) from None
    except TooLargeError as error:
        raise too_large(error, analysis.source) from None
    ops = ops_in(body)
    used = {op.attribute for op in ops if op.opcode is opcodes.ADDRESS}
    awaited = {op.attribute_as(PipeEnd).pipe for op in ops if op.opcode is opcodes.PIPE_WAIT}
    passed = (*header.params, *header.scratch)
    return Function(
        name=header.name,
        params=(*passed, *layout_params(passed, checks_bounds=True)),
        shared=(*header.shared, *(array for each in libraries for array in each.shared if array in used)),
        private=tuple(array for array in (*private, *data.private) if array in used),
        tables=tuple(array for array in data.tables if array in used),
        body=body,
        site=site,
        precision=header.precision,
        block=block,
        stride_uses=tuple(stride_uses.items()),
        roles=tuple(header.roles),
        pipes=tuple(pipe for pipe in header.pipes if pipe in awaited),
    )


def for_target(function: Function, target: Target, source: Source) -> Function:
    """The graph that a back end is given. `function` is from `lower`, and `source` is the kernel's, for errors.

    Raises `ArgumentError` if the kernel needs a feature that the target lacks.
    """
    if Feature.BOUNDS_CHECKS not in target.features:
        function = without_bounds(function)
    if (body := choose_ptx_or_forth(function.body, target)) is not function.body:
        function = dataclasses.replace(function, body=body)
    site = _first_use_of_tiles(function)
    if site is None:
        return function
    if Feature.TILES not in target.features:
        place = f"{printable(source.name)}:{site.own.line}:{site.own.column}"
        raise ArgumentError(
            f"{place}: {describe_site(site)} makes a tile, and {target.architecture} has none: "
            f"tiles need {TARGETS_WITH_TILES}"
        )
    try:
        return dataclasses.replace(function, body=expand_to_fragments(function.body))
    except TooLargeError as error:
        raise too_large(error, source) from None


def too_large(error: TooLargeError, source: Source) -> CompileError:
    """The error to show for a kernel that has outgrown a limit, in lowering or in a back end."""
    message = f"with {describe_site(error.site)}, {error}"
    return CompileError([diagnostic_at(error.site, "limit-exceeded", message, source, help=ADVICE)])


def refused(error: RefusedPtxError, source: Source) -> CompileError:
    """The error to show for inline PTX that a back end's assembler has refused."""
    return CompileError([diagnostic_at(error.site, "bad-ptx", str(error), source, help=error.help)])


def _first_use_of_tiles(function: Function) -> Site | None:
    makers = (op for op in ops_in(function.body) if type(op.type) is Tile)
    return next((op.site for op in makers), None)

"""Checked words to one typed graph for the whole kernel, which is all that a back end sees."""

from warpforth import limits
from warpforth.errors import CompileError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.header import Header
from warpforth.frontend.sites import diagnostic_at, site_of
from warpforth.ir import opcodes
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.nodes import Function, Op, allow_nesting, walk
from warpforth.lowering.division import guard_divisions
from warpforth.lowering.failure import UntypableError
from warpforth.lowering.inliner import inline
from warpforth.lowering.tiles import expand_tiles
from warpforth.lowering.typer import assign_types


def lower(analysis: Analysis) -> Function:
    """`analysis` is of a kernel with no errors."""
    header = analysis.header
    assert header.kernel and not analysis.has_errors
    allow_nesting(analysis.nesting)
    block = _only_block(header)
    try:
        body = guard_divisions(assign_types(expand_tiles(inline(analysis, block)), header.precision))
    except UntypableError as error:
        raise CompileError([diagnostic_at(error.site, error.code, error.message, analysis)]) from None
    used = {node.attribute for node in walk(body) if isinstance(node, Op) and node.opcode is opcodes.ADDRESS}
    libraries = [library.header for library in analysis.libraries]
    shared = (*header.shared, *(array for each in libraries for array in each.shared if array in used))
    private = tuple(array for each in (header, *libraries) for array in each.private if array in used)
    site = site_of(header.kernel.span, analysis)
    return Function(header.name, tuple(header.params), shared, private, body, site, header.precision, block)


def _only_block(header: Header) -> limits.Dim3 | None:
    extent = header.extents.get("block")
    if extent is None or not extent.is_fixed or extent.scalars:
        return None
    try:
        x, y, z, *_ = *map(int, extent.values()), 1, 1
    except EvaluationError:
        return None
    # The launch reports a block that is impossible.
    is_possible = min(x, y, z) >= 1 and x * y * z <= limits.SM_90.threads and z <= limits.SM_90.block[2]
    return (x, y, z) if is_possible else None

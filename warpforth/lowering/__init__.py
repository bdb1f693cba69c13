"""Checked words to one typed graph for the whole kernel, which is all that a back end sees."""

from warpforth.diagnostics.sites import describe_site, diagnostic_at
from warpforth.errors import CompileError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.sites import site_of
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import ADVICE, TooLargeError
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.nodes import Function, Op, allow_nesting, walk
from warpforth.lowering.division import guard_divisions
from warpforth.lowering.failure import UntypableError
from warpforth.lowering.inliner import inline
from warpforth.lowering.tiles import expand_tiles
from warpforth.lowering.typer import assign_types


@default_float_mode()
def lower(analysis: Analysis) -> Function:
    """`analysis` is of a kernel with no errors."""
    header = analysis.header
    assert header.kernel and not analysis.has_errors
    allow_nesting(analysis.nesting)
    block = header.only_block
    try:
        body = guard_divisions(assign_types(expand_tiles(inline(analysis, block)), header.precision))
    except UntypableError as error:
        raise CompileError([diagnostic_at(error.site, error.code, error.message, analysis.source)]) from None
    except TooLargeError as error:
        raise refusal(error, analysis) from None
    used = {node.attribute for node in walk(body) if isinstance(node, Op) and node.opcode is opcodes.ADDRESS}
    libraries = [library.header for library in analysis.libraries]
    shared = (*header.shared, *(array for each in libraries for array in each.shared if array in used))
    private = tuple(array for each in (header, *libraries) for array in each.private if array in used)
    site = site_of(header.kernel.span, analysis)
    return Function(header.name, tuple(header.params), shared, private, body, site, header.precision, block)


def refusal(error: TooLargeError, analysis: Analysis) -> CompileError:
    message = f"with {describe_site(error.site)}, {error}"
    return CompileError([diagnostic_at(error.site, "limit-exceeded", message, analysis.source, help=ADVICE)])

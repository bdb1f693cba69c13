"""Checked words to one typed graph for the whole kernel, which is all that a back end sees."""

from warpforth.frontend.analysis import Analysis
from warpforth.ir.nodes import Function, Site, allow_nesting
from warpforth.lowering.division import guard_divisions
from warpforth.lowering.inliner import inline
from warpforth.lowering.typer import assign_types


def lower(analysis: Analysis) -> Function:
    """`analysis` is of a kernel with no errors."""
    header = analysis.header
    assert header.kernel and not analysis.has_errors
    allow_nesting(analysis.nesting)
    body = guard_divisions(assign_types(inline(analysis)))
    span = header.kernel.span
    site = Site(*analysis.position(span), span.chunk.text[span.start : span.end], None)
    return Function(header.name, tuple(header.params), tuple(header.shared), body, site)

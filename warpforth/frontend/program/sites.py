"""Converts a token's span to the `Site` that its operations carry in the compiled kernel."""

from warpforth.diagnostics.sites import Site
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.tokens import Span


def site_of(span: Span, analysis: Analysis, caller: Site | None = None) -> Site:
    source, offset = analysis.locate(span)
    return Site(*source.position(offset), span.source_text, caller, None if source is analysis.source else source)

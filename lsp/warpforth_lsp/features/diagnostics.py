"""Publishes a document's diagnostics."""

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Place
from warpforth.ide.libraries import included_diagnostics
from warpforth.manual import link
from warpforth_lsp.document import Document
from warpforth_lsp.session import Session

MOST_DIAGNOSTICS = 1000
_MOST_PROBLEMS_OF_A_LIBRARY = 10
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def convert(server: Session, document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    """The message is that of `warpforth check`. The labels and the help become related information."""
    notes: list[tuple[Place, str]] = [(related, related.message or "here") for related in diagnostic.related]
    notes += [(diagnostic, text) for text in (diagnostic.label, diagnostic.help and f"help: {diagnostic.help}") if text]
    related = [
        types.DiagnosticRelatedInformation(types.Location(document.uri, document.text.range_of(place)), text)
        for place, text in notes
    ]
    for inner in included_diagnostics(document.file, diagnostic)[:_MOST_PROBLEMS_OF_A_LIBRARY]:
        uri, text = server.project.view(inner.source, document)
        related.append(types.DiagnosticRelatedInformation(types.Location(uri, text.range_of(inner)), inner.message))
    takes_related = server.supports("text_document.publish_diagnostics.related_information")
    in_place_of_related = [f"help: {diagnostic.help}"] if diagnostic.help and not takes_related else []
    return types.Diagnostic(
        range=document.text.range_of(diagnostic),
        message="\n".join([diagnostic.message, *in_place_of_related]),
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        code_description=types.CodeDescription(link(diagnostic.code)),
        source="warpforth",
        related_information=related if takes_related else None,
    )


def _first(diagnostics: list[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Those to show and the rest. No warning crowds out an error."""
    if len(diagnostics) > MOST_DIAGNOSTICS:
        diagnostics = sorted(diagnostics, key=lambda each: each.severity is not Severity.ERROR)
    return diagnostics[:MOST_DIAGNOSTICS], diagnostics[MOST_DIAGNOSTICS:]


def publish(server: Session, document: Document) -> None:
    shown, hidden = _first(document.file.analysis.diagnostics)
    found = [convert(server, document, each) for each in shown]
    if hidden:
        note = f"only {MOST_DIAGNOSTICS:,} of this file's {len(shown) + len(hidden):,} problems are shown"
        place = document.text.range_of(hidden[0])
        found.append(types.Diagnostic(place, note, types.DiagnosticSeverity.Information, source="warpforth"))
    # A run and a check may both have met one fault.
    marked = [(each.code, each.range) for each in document.findings]
    found += document.findings + [each for each in document.faults if (each.code, each.range) not in marked]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, found, document.version))

"""Publishes a document's diagnostics."""

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Place, Source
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
    """A diagnostic in the protocol's form. Its labels and help become related information."""
    places = (*diagnostic.inner, *diagnostic.related)
    notes: list[tuple[Source | None, Place, str]] = [(each.source, each, each.message or "here") for each in places]
    texts = filter(None, (diagnostic.label, diagnostic.help and f"help: {diagnostic.help}"))
    notes += [(None, diagnostic, text) for text in texts]
    problems = included_diagnostics(document.file, diagnostic)[:_MOST_PROBLEMS_OF_A_LIBRARY]
    notes += [(each.source, each, each.message) for each in problems]
    related = []
    for source, place, message in notes:
        uri, text = server.project.uri_and_text(source, document) if source else (document.uri, document.text)
        related.append(types.DiagnosticRelatedInformation(types.Location(uri, text.range_of(place)), message))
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


def _split_at_limit(diagnostics: list[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Returns the diagnostics to show, and the rest. If there are too many, errors come first."""
    if len(diagnostics) > MOST_DIAGNOSTICS:
        diagnostics = sorted(diagnostics, key=lambda each: each.severity is not Severity.ERROR)
    return diagnostics[:MOST_DIAGNOSTICS], diagnostics[MOST_DIAGNOSTICS:]


def publish(server: Session, document: Document) -> None:
    """Sends the checker's diagnostics for a document, with those of its last runs."""
    shown, hidden = _split_at_limit(document.file.analysis.diagnostics)
    found = [convert(server, document, each) for each in shown]
    if hidden:
        note = f"only {MOST_DIAGNOSTICS:,} of this file's {len(shown) + len(hidden):,} problems are shown"
        place = document.text.range_of(hidden[0])
        found.append(types.Diagnostic(place, note, types.DiagnosticSeverity.Information, source="warpforth"))
    if document.uri in server.run_diagnostics:
        found += [
            convert(server, document, each) for each in server.run_diagnostics.at(document.uri, document.revision)
        ]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, found, document.version))

"""Converts the diagnostics and places in a worker's result for the client."""

from collections.abc import Sequence

from warpforth.diagnostics.diagnostic import Diagnostic, Related
from warpforth.diagnostics.source import Place
from warpforth_lsp.text import Text
from warpforth_lsp.worker_pool import Message


def take_diagnostics(result: Message) -> list[Diagnostic]:
    """Removes the diagnostics from a worker's result, and rebuilds them from their JSON."""
    return [
        Diagnostic(**fields | {"related": tuple(Related(**each) for each in fields["related"])})
        for fields in result.pop("diagnostics", [])
    ]


def add_ranges(result: Message, diagnostics: Sequence[Diagnostic], text: Text) -> None:
    """Adds the client's ranges to the sanitizer's findings and access sites. `text` is the text that ran."""
    for finding, diagnostic in zip(result["findings"], diagnostics, strict=False):
        related = [{"range": text.range_of(each), "message": each.message} for each in diagnostic.related]
        finding.update(range=text.range_of(diagnostic), label=diagnostic.label, help=diagnostic.help, related=related)
    for site in result["counts"]["sites"]:
        site["range"] = text.range_of(Place(**site.pop("place")))

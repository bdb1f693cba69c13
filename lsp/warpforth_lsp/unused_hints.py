"""Marks unused params and locals as unnecessary, which is the protocol's only way to have a client dim a name."""

import json
from collections.abc import Iterator
from itertools import islice

from lsprotocol import types

from warpforth.diagnostics.source import Region
from warpforth.ide.unused_names import unused_locals, unused_params
from warpforth.text import quoted
from warpforth_lsp.diagnostics_json import range_json
from warpforth_lsp.document import Document

_MOST_HINTS = 100


def hints_of(document: Document) -> list[str]:
    """Returns the JSON of a diagnostic for each unused name. The checker's diagnostics have none of these."""
    converted = []
    for region, message in islice(_unused(document), _MOST_HINTS):
        fields = {
            "range": range_json(document.text, region),
            "message": message,
            "severity": types.DiagnosticSeverity.Hint,
            "tags": [types.DiagnosticTag.Unnecessary],
            "source": "warpforth",
        }
        converted.append(json.dumps(fields))
    return converted


def _unused(document: Document) -> Iterator[tuple[Region, str]]:
    for file in document.parts:
        if not file.analysis.has_errors:  # a mistake may be what hides the use
            yield from ((file.region(name), f"nothing uses {quoted(name.text)}") for name in unused_params(file))
            warned = {problem.span for problem in file.analysis.problems}
            for name in unused_locals(file):
                if name not in warned and not name.text.startswith("_"):
                    yield file.region(name), f"the local {quoted(name.text)} is never read"

"""Converts a document's problems to the protocol's JSON, in a time that suits every keystroke."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Place, Region, Source
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.parser import UnknownWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.ide.libraries import included_diagnostics
from warpforth.manual import link
from warpforth_lsp.document import Document
from warpforth_lsp.positions import Positions

MOST_DIAGNOSTICS = 1000
_MOST_PROBLEMS_OF_A_LIBRARY = 10
# Past these, the help for an unknown word waits for a hover or a quick fix.
_MOST_WORDS_WITH_HELP = 20
_MOST_WORDS_WITH_SUGGESTIONS, _MOST_NAMES_FOR_SUGGESTIONS = 5, 300
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}
_LINE = re.compile(r'"line": (\d+)')  # the user's text cannot match, since its quotation marks are escaped


def convert(document: Document, diagnostic: Diagnostic, *, takes_related: bool) -> dict[str, Any]:
    """Returns a diagnostic as the protocol has it. Its labels and help become related information."""
    help = diagnostic.help and f"help: {diagnostic.help}"
    fields = {
        "range": _range(document.text, diagnostic),
        "message": diagnostic.message if takes_related or not help else f"{diagnostic.message}\n{help}",
        "severity": _SEVERITIES[diagnostic.severity],
        "code": diagnostic.code,
        "codeDescription": {"href": link(diagnostic.code)},
        "source": "warpforth",
    }
    if not takes_related:
        return fields
    places = (*diagnostic.inner, *diagnostic.related)
    notes: list[tuple[Source | None, Place, str]] = [(each.source, each, each.message or "here") for each in places]
    notes += [(None, diagnostic, text) for text in (diagnostic.label, help) if text]
    part = document.parts.at(document.text.region_of(diagnostic).start)
    notes += [
        (each.source, each, each.message)
        for each in included_diagnostics(part, diagnostic)[:_MOST_PROBLEMS_OF_A_LIBRARY]
    ]
    related = []
    for source, place, message in notes:
        uri, text = document.uri_and_text(source) if source else (document.uri, document.text)
        related.append({"location": {"uri": uri, "range": _range(text, place)}, "message": message})
    return fields | {"relatedInformation": related}


def _range(text: Positions, place: Place) -> dict[str, Any]:
    return range_json(text, text.region_of(place))


def range_json(text: Positions, region: Region) -> dict[str, Any]:
    start, end = (dict(zip(("line", "character"), text.line_and_character(each), strict=True)) for each in region)
    return {"start": start, "end": end}


class _Converted(NamedTuple):
    problem: Problem  # which keeps its id from being used again
    line: int  # at which its chunk started
    character: int
    json: str


class DiagnosticsJson:
    """Converts one version after another of a document. A problem that has only moved is not converted again."""

    def __init__(self, *, takes_related: bool) -> None:
        self._takes_related = takes_related
        self._converted: dict[int, _Converted] = {}  # by the problem's id

    def of(self, document: Document) -> list[str]:
        """Returns each diagnostic's JSON, in the order of the text. If there are too many, errors come first."""
        checked, offsets = document.checked, document.checked.layout.offsets
        errors = (each for each in checked.problems() if each[1].is_error)
        others = (each for each in checked.problems() if not each[1].is_error)
        found = list(islice(chain(errors, others), MOST_DIAGNOSTICS + 1))
        shown = found[:MOST_DIAGNOSTICS]
        if len(found) <= MOST_DIAGNOSTICS:
            shown.sort(key=lambda each: (offsets.get(each[1].span.chunk, 0) + each[1].span.start, each[1].code))
            return self._convert_all(document, shown)
        part, problem = found[-1]
        note = f"only {MOST_DIAGNOSTICS:,} of this file's {checked.problem_count:,} problems are shown"
        place, severity = Place(*part.place(problem.span)), types.DiagnosticSeverity.Information
        fields = {"range": _range(document.text, place), "message": note, "severity": severity, "source": "warpforth"}
        return [*self._convert_all(document, shown), json.dumps(fields)]

    def _convert_all(self, document: Document, problems: Sequence[tuple[Analysis, Problem]]) -> list[str]:
        unknown = sum(type(problem) is UnknownWord for _, problem in problems)
        offsets, position_of = document.checked.layout.offsets, document.text.line_and_character
        known, self._converted, result = self._converted, {}, []
        for part, problem in problems:
            if unknown <= _MOST_WORDS_WITH_HELP and isinstance(problem, UnknownWord):
                is_small = sum(map(len, part.scopes)) <= _MOST_NAMES_FOR_SUGGESTIONS
                searches = is_small and unknown <= _MOST_WORDS_WITH_SUGGESTIONS
                result.append(self._convert(document, part, part.explained(problem, searches=searches)))
                continue
            line, character = position_of(offsets.get(problem.span.chunk, 0))
            old = known.get(id(problem))
            if old is None or old.character != character:
                new = _Converted(problem, line, character, self._convert(document, part, problem))
            else:
                new = (
                    old if old.line == line else _Converted(problem, line, character, _moved(old.json, line - old.line))
                )
            if old or _stays_within_its_chunk(problem):
                self._converted[id(problem)] = new
            result.append(new.json)
        return result

    def _convert(self, document: Document, part: Analysis, problem: Problem) -> str:
        return json.dumps(convert(document, part.diagnostic(problem), takes_related=self._takes_related))


@dataclass
class SentDiagnostics:
    """What the client has been told about one document."""

    converter: DiagnosticsJson
    published: str = ""  # the params of the last notification
    is_pulled: bool = False  # whether the client asks for the checker's, which are then not published


def _stays_within_its_chunk(problem: Problem) -> bool:
    """Whether all of a diagnostic's places move together. One at an `include` also leads into the library."""
    chunk = problem.span.chunk
    return not problem.span.source_text.startswith("\\!") and all(each.span.chunk is chunk for each in problem.related)


def _moved(converted: str, lines: int) -> str:
    return _LINE.sub(lambda match: f'"line": {int(match[1]) + lines}', converted)

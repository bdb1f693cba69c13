"""Converts the places in a job's files to the client's locations."""

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.sites import CALLED_HERE
from warpforth.diagnostics.source import Place, Source
from warpforth_lsp.command_types import Location, Mark, Position
from warpforth_lsp.job_types import Program
from warpforth_lsp.positions import Positions


class Locator:
    def __init__(self, program: Program) -> None:
        self.own_file = program.source.name
        self._program = program
        texts = (*program.included.values(), program.source)
        self._sources = {each.name: each for each in texts if isinstance(each, Source)}
        self._uris = {**program.uris, program.source.name: program.uri}
        self._positions: dict[str, Positions] = {}

    def location(self, file: str, place: Place) -> Location:
        if file not in self._positions:
            self._positions[file] = Positions(self._sources[file].text, self._program.encoding)
        positions = self._positions[file]
        ends = map(positions.line_and_character, positions.region_of(place))
        start, end = (Position(line=line, character=character) for line, character in ends)
        return {"uri": self._uris[file], "range": {"start": start, "end": end}}

    def marks(self, diagnostic: Diagnostic) -> list[Mark]:
        """All the places of a diagnostic. The first is the word at fault, in whichever file, and has the label."""
        places = [(each.source, each, each.message) for each in (*diagnostic.inner, *diagnostic.related)]
        marks = [self._mark(source or diagnostic.source, place, message) for source, place, message in places]
        marks.insert(len(diagnostic.inner), self._mark(diagnostic.source, diagnostic, CALLED_HERE))
        marks[0]["message"] = diagnostic.label
        return marks

    def _mark(self, source: Source, place: Place, message: str) -> Mark:
        return {**self.location(source.name, place), "message": message}

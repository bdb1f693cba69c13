"""Sends what a session has to say as `output` events."""

from warpforth.dap.coordinates import Coordinates
from warpforth.dap.wire import Writer
from warpforth.diagnostics.diagnostic import Diagnostic


class Console:
    def __init__(self, writer: Writer, coordinates: Coordinates) -> None:
        self._writer, self._coordinates = writer, coordinates

    def printed(self, text: str) -> None:
        self._writer.event("output", category="stdout", output=text)

    def logged(self, message: str) -> None:
        self._writer.event("output", category="console", output=f"{message}\n")

    def notice(self, message: str) -> None:
        self._writer.event("output", category="important", output=f"{message}\n")

    def diagnostic(self, diagnostic: Diagnostic) -> None:
        place = self._coordinates.start(diagnostic.source, diagnostic.line, diagnostic.column)
        source = self._coordinates.source(diagnostic.source)
        self._writer.event("output", category="stderr", output=f"{diagnostic}\n", source=source, **place)

"""The debug metadata that becomes `.loc` lines."""

import itertools
import re
from pathlib import PurePath

from warpforth.diagnostics.sites import Site

SUBPROGRAM = "!3"
_FIRST_LOCATION = 4
_LAST_COLUMN = 2**16 - 1


class Locations:
    """Numbers the source locations of one kernel, and writes their metadata."""

    def __init__(self, file: str, entry: str) -> None:
        self._file = re.sub(r"[^A-Za-z0-9_.+-]", "_", PurePath(file).name.strip("<>")) or "source"
        self._entry = entry
        self._numbers: dict[tuple[int, int], int] = {}
        self._next_number = itertools.count(_FIRST_LOCATION).__next__

    def annotation(self, site: Site) -> str:
        """The text that ends an instruction which comes from this site."""
        if (number := self._numbers.get(place := (site.line, site.column))) is None:
            number = self._numbers[place] = self._next_number()
        return f", !dbg !{number}"

    def reserve(self) -> str:
        """Reserves a name for other metadata, since all metadata shares one series of numbers."""
        return f"!{self._next_number()}"

    def metadata(self) -> list[str]:
        return [
            "!llvm.module.flags = !{!0}",
            "!llvm.dbg.cu = !{!2}",
            '!0 = !{i32 2, !"Debug Info Version", i32 3}',
            f'!1 = !DIFile(filename: "{self._file}", directory: "")',
            "!2 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, isOptimized: true, "
            "emissionKind: DebugDirectivesOnly)",
            f'{SUBPROGRAM} = distinct !DISubprogram(name: "{self._entry}", scope: !1, file: !1, '
            "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2)",
            *(
                f"!{number} = !DILocation(line: {line}, column: {min(column, _LAST_COLUMN)}, scope: {SUBPROGRAM})"
                for (line, column), number in self._numbers.items()
            ),
        ]

"""The diagnostics that runs have found, which are shown while a file is at the revision that ran."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth_lsp.command_types import RunResult

_MOST_FILES = 32


@dataclass
class _Runs:
    """What the latest runs of one file's kernels found, by kernel."""

    revision: str
    plain: dict[str, Sequence[Diagnostic]] = field(default_factory=dict)  # a fault, or a failed `expect`
    findings: dict[str, Sequence[Diagnostic]] = field(default_factory=dict)


class RunDiagnostics:
    """Keeps them for the files that ran last, open or not, since a tab may be closed and opened again."""

    def __init__(self) -> None:
        self._by_uri: dict[str, _Runs] = {}

    def __contains__(self, uri: str) -> bool:
        return uri in self._by_uri

    def record(self, uri: str, kernel: str, result: RunResult, found: Sequence[Diagnostic]) -> None:
        """Replaces what earlier runs of a kernel found. A plain run cannot see a race, and so leaves the findings."""
        runs = self._by_uri.pop(uri, None)
        if runs is None or runs.revision != result["revision"]:
            runs = _Runs(result["revision"])
        self._by_uri[uri] = runs
        if len(self._by_uri) > _MOST_FILES:
            del self._by_uri[next(iter(self._by_uri))]
        runs.plain[kernel] = () if result.get("findings") else found
        if result.get("counts"):
            runs.findings[kernel] = found if result["findings"] else ()

    def at(self, uri: str, revision: str) -> list[Diagnostic]:
        runs = self._by_uri.get(uri)
        if runs is None or runs.revision != revision:
            return []
        findings = [each for found in runs.findings.values() for each in found]
        # A plain run and the sanitizer may both have met the same fault.
        marked = {(each.code, each.line, each.column) for each in findings}
        plain = (each for found in runs.plain.values() for each in found)
        return findings + [each for each in plain if (each.code, each.line, each.column) not in marked]

"""All that a kernel is made from, so that a specialization, or a copy in another process, reads no file again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from warpforth.diagnostics.source import Source
from warpforth.runtime import cache

if TYPE_CHECKING:
    from warpforth.frontend.program.analysis import Analysis

Include = tuple[str, str]  # the including file's name, and the path as that file gives it


class KernelSource(NamedTuple):
    main: Source
    defines: Mapping[str, str]
    included: Mapping[Include, Source]  # the user's files; the standard library is part of the compiler
    is_lenient: bool = False  # as for the original WarpForth's commands

    @classmethod
    def of(cls, analysis: Analysis) -> KernelSource:
        return cls(analysis.source, analysis.defines, analysis.included_files, analysis.is_lenient)

    def with_defines(self, more: Mapping[str, str]) -> KernelSource:
        return self._replace(defines={**self.defines, **more})

    def key(self) -> str:
        """A digest of the compiler and of every text, name and define."""
        included = [(include, source.name, source.text) for include, source in sorted(self.included.items())]
        return cache.key_of(self.main.name, self.main.text, sorted(self.defines.items()), included, self.is_lenient)

    def analyse(self) -> Analysis:
        from warpforth.frontend.program.checker import analyse

        analysis = analyse(self.main.text, self.main.name, self.defines, lambda *include: self.included[include])
        return analysis.leniently() if self.is_lenient else analysis

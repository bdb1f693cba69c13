"""All that a kernel is made from, so that a specialization, or a copy in another process, reads no file again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from warpforth.diagnostics.source import Source
from warpforth.frontend.program import includes
from warpforth.frontend.program.includes import Request
from warpforth.runtime import cache

if TYPE_CHECKING:
    from warpforth.frontend.program.analysis import Analysis
    from warpforth.frontend.program.checked_file import CheckedFile
    from warpforth.frontend.program.checker import LibraryCache


@dataclass(eq=False)
class EarlierChecks:
    """What checking a file has left for the next check, so that each of its kernels costs only its own text."""

    file: CheckedFile | None = None
    libraries: LibraryCache = field(default_factory=dict)

    def forget(self) -> None:
        self.file, self.libraries = None, {}


class KernelSource(NamedTuple):
    main: Source  # the whole file
    kernel: str  # the name of this one in it
    defines: Mapping[str, str]
    included: Mapping[Request, Source]  # directly or not, the standard library too
    is_lenient: bool = False  # as for the original WarpForth's commands

    @classmethod
    def of(cls, analysis: Analysis) -> KernelSource:
        name, included = analysis.header.name, analysis.included_files
        return cls(analysis.source, name, analysis.defines, included, analysis.is_lenient)

    def with_defines(self, more: Mapping[str, str]) -> KernelSource:
        return self._replace(defines={**self.defines, **more})

    def moved_from(self, standard_folder: str) -> KernelSource:
        """The source as this process has it, if one whose standard library lay in `standard_folder` made it."""

        def moved(source: Source) -> Source:
            path = PurePath(source.name)
            is_standard = path.parent == PurePath(standard_folder)
            return Source(source.text, str(includes.STANDARD_FOLDER / path.name)) if is_standard else source

        return self._replace(included={request: moved(source) for request, source in self.included.items()})

    def key(self) -> str:
        """A digest of the compiler and of every text, name and define."""
        included = sorted((request, source.digest) for request, source in self.included.items())
        return cache.key_of(self.main.digest, self.kernel, sorted(self.defines.items()), included, self.is_lenient)

    def analyse(self, earlier: EarlierChecks | None = None) -> Analysis:
        """Checks the kernel, and no other in its file."""
        from warpforth.frontend.program.checker import check_file

        earlier = earlier or EarlierChecks()
        earlier.file = checked = check_file(
            self.main.text,
            self.main.name,
            self.defines,
            lambda *request: self.included[request],
            kernel=self.kernel,
            previous=earlier.file,
            libraries=earlier.libraries,
        )
        return checked.programs[0].leniently() if self.is_lenient else checked.programs[0]

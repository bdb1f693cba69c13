"""The result of checking a whole file: an analysis of each of its parts, and what they were made from."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.source import Source
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import sections
from warpforth.frontend.program.analysis import Analysis, report
from warpforth.frontend.program.includes import IncludeError, Request
from warpforth.frontend.program.libraries import LibraryKey
from warpforth.frontend.program.parts import CheckedPart
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.problems import Problem


@dataclass(eq=False, repr=False)
class CheckedFile:
    """A checked version of a file. It never changes once it is returned, so any thread may read it."""

    source: Source
    layout: ChunkLayout
    # Its kernels or, with no `kernel` line, the whole file. The shared part is one of each kernel's libraries.
    programs: list[Analysis] = field(default_factory=list)
    included: Mapping[Request, Source | IncludeError] = field(default_factory=dict)  # directly or not
    library_keys: set[LibraryKey] = field(default_factory=set)
    names: sections.KernelNames = field(default_factory=sections.KernelNames)  # of every kernel, checked or not
    # These are for the next check to reuse.
    checked_parts: dict[object, CheckedPart] = field(default_factory=dict)
    headers: dict[object, Header] = field(default_factory=dict)

    @property
    def kernels(self) -> list[Analysis]:
        return [each for each in self.programs if each.header.kernel]

    @cached_property
    def parts(self) -> list[Analysis]:
        """An analysis of each part of the text, in order. The shared part is as the first kernel sees it."""
        return [*filter(None, [self.programs[0].shared]), *self.programs]

    def kernel(self, name: str | None = None) -> Analysis:
        """Returns the kernel of that name, or else the only program. Raises `ArgumentError`, with the choices."""
        position = self.names.choose(name, self.source.name)
        return self.programs[position if len(self.programs) > 1 else 0]

    def problems(self) -> Iterator[tuple[Analysis, Problem]]:
        """Yields each problem once, with the part that has it."""
        return chain(self._shared_problems, *(zip(repeat(part), part.problems) for part in self.programs))

    @property
    def problem_count(self) -> int:
        return len(self._shared_problems) + sum(len(part.problems) for part in self.programs)

    @cached_property
    def _shared_problems(self) -> list[tuple[Analysis, Problem]]:
        """The shared part's problems at each precision that a kernel has, without repeats."""
        found: dict[object, tuple[Analysis, Problem]] = {}
        for part in dict.fromkeys(filter(None, (each.shared for each in self.programs))):
            for problem in part.problems:
                found.setdefault((part.region(problem.span), problem.code, problem.message), (part, problem))
        return list(found.values())

    @property
    def has_errors(self) -> bool:
        return any(each.has_errors for each in self.programs)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return report(self.problems())

    @cached_property
    def revision(self) -> str:
        """A digest of the file's text and of all that it includes. Results are current while it stays the same."""
        digest, texts = hashlib.sha256(), [self.layout.text or self.source.text]
        for each in self.included.values():
            texts += (each.name, each.text.removeprefix("\ufeff")) if isinstance(each, Source) else (str(each),)
        for text in texts:
            digest.update(f"{len(text)}:{text}".encode("utf-8", "surrogatepass"))
        return digest.hexdigest()[:32]

"""Finds the kernel in a source text, through the compile cache.

A kernel's key covers the files that it includes, but only the checker knows which those are. So the cache keeps an
index for each text. The files that it lists are read again, and if one has changed the key is a new one.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from warpforth.diagnostics.source import Source
from warpforth.frontend.program import includes
from warpforth.runtime import cache
from warpforth.runtime.compile.sources import Include, KernelSource
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.stats import Stats

if TYPE_CHECKING:
    from warpforth.frontend.program.analysis import Analysis


class _Index(NamedTuple):
    """What the checker last found in a text."""

    kernel: str
    includes: tuple[Include, ...]
    source_key: str  # with the included files as they were then


def from_text(text: str, name: str, defines: Mapping[str, str]) -> Specialization:
    """The kernel in a text, whose included paths are relative to `name`. Raises `CompileError` if it has errors."""
    main, read = Source(text.removeprefix("\ufeff"), name), functools.cache(includes.read_from_disk)
    index_key = cache.key_of("the index of", name, text, sorted(defines.items()))
    if (index := cache.fetch(index_key)) and (source := _unchanged_source(index, main, defines, read)):
        return Specialization(source, index.kernel, Stats())

    from warpforth.frontend.program.checker import analyse

    start = time.perf_counter()
    analysis = analyse(text, name, defines, read)
    seconds = time.perf_counter() - start
    specialization = from_analysis(analysis)
    specialization.stats._add_compilation(seconds)
    cache.store(index_key, _Index(analysis.header.name, tuple(analysis.included_files), specialization.source.key()))
    return specialization


def from_analysis(analysis: Analysis) -> Specialization:
    """The kernel in a text that the caller has checked. Raises `CompileError` if it has errors."""
    from warpforth.runtime.compile.interfaces import require_kernel

    require_kernel(analysis)
    return Specialization(KernelSource.of(analysis), analysis.header.name, Stats(), analysis)


def _unchanged_source(
    index: _Index, main: Source, defines: Mapping[str, str], read: includes.Reader
) -> KernelSource | None:
    try:
        source = KernelSource(main, defines, {include: read(*include) for include in index.includes})
    except includes.IncludeError:  # the checker will say so
        return None
    return source if source.key() == index.source_key else None

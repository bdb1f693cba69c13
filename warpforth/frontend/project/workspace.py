"""Answers questions about all the files of a project from their indexes: who declares a name, and who uses it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from warpforth.cancellation import checkpoint
from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import read_source
from warpforth.frontend.program import includes
from warpforth.frontend.program.packages import Packages
from warpforth.frontend.project.files import FileId, identity, sources_below
from warpforth.frontend.project.index import FileIndex, IndexedPart, index_of
from warpforth.frontend.project.installed import installed_sources
from warpforth.frontend.project.project import Project
from warpforth.words import data

IndexCache = dict[int, FileIndex]  # by the hash of the text, so that no text need be kept
Progress = Callable[[int, int], None]  # is told how many of how many files are done

_SKIPPED_FOLDERS = ("node_modules",)
_OWN_PACKAGE = "warpforth"  # the words of its kernels are no interface to suggest
_LONGEST_GAP = 100  # characters, between a name and the start of the word that defines it


@dataclass(eq=False)
class IndexedFile:
    """A file by one of its paths, with its index."""

    path: str
    id: FileId
    index: FileIndex
    is_listed: bool = False  # whether it is open or in the workspace's folders, and not only included
    # The libraries that each of its parts includes, directly or not. Where two define one name, the later wins.
    parts: list[tuple[IndexedPart, list[IndexedFile]]] = field(default_factory=list)
    overrides: list[tuple[FileId, str, int]] = field(default_factory=list)  # a library, a key and its offset here

    @property
    def origin(self) -> str:
        return self.path

    @property
    def libraries(self) -> list[IndexedFile]:
        """Those of the whole file, if it is a library."""
        return self.parts[0][1] if self.parts else []

    def sees(self, library: FileId) -> bool:
        """Whether any part of the file includes a library, directly or not."""
        return any(each.id == library for _, libraries in self.parts for each in libraries)

    def uses_of(self, library: FileId, key: str) -> list[int]:
        """Returns the offsets at which the file uses one of a library's names."""
        found = [start for each, name, start in self.overrides if (each, name) == (library, key)]
        for part, libraries in self.parts:
            if key in part.free_words:
                nearest = libraries[::-1]
                providers = [
                    *(each for each in nearest if key in each.index.exports),
                    *(each for each in nearest if key in each.index.constants),
                ]
                found += part.free_words[key] if providers and providers[0].id == library else ()
        return found


class Workspace:
    """One search of the files below some folders and the include path, the open ones, and all that those include.

    It reads each file when first asked, so a later search needs a new one. `cache` spares that one the indexing.
    """

    def __init__(
        self, project: Project, folders: Sequence[str], cache: IndexCache, progress: Progress = lambda done, total: None
    ) -> None:
        self.project = project
        self.progress = progress
        self._folders = folders
        self._cache = cache
        self._hashes: dict[str, int] = {}
        self._by_path: dict[str, IndexedFile | None] = {}
        self._real_paths: dict[tuple[str, str], str] = {}

    @cached_property
    def _paths(self) -> dict[str, None]:
        opened = filter(os.path.isabs, reversed(list(self.project.buffers)))
        folders = [*self._folders, *self.project.include_folders(self.project.roots)]
        return dict.fromkeys([*opened, *sources_below(folders, skipped=_SKIPPED_FOLDERS)])

    @cached_property
    def packaged(self) -> dict[str, str]:
        """The path by which to include each source of an installed package, by its real path."""
        packages, found = Packages(), dict[str, str]()
        for target in installed_sources(packages, skipped=_OWN_PACKAGE):
            *name, file = target.split("/")
            for place in filter(os.path.isfile, (Path(each, file) for each in packages.folders_of(tuple(name)))):
                found.setdefault(os.path.realpath(place), target)
        return found

    @cached_property
    def files(self) -> list[IndexedFile]:
        """Every file that can be read. One that is in several folders comes once for each, with the same `id`."""
        paths = self._paths
        untitled = [name for name in self.project.buffers if name not in paths]
        listed: list[IndexedFile] = []
        for done, path in enumerate([*paths, *untitled]):
            self.progress(done, len(paths) + len(untitled))
            listed += filter(None, [self._indexed(path)])
        for file in listed:
            file.is_listed = True
        for stale in self._cache.copy().keys() - self._hashes.values():
            self._cache.pop(stale, None)
        ids = {file.id for file in listed}
        return listed + [file for file in self._by_path.values() if file and file.id not in ids]

    def distinct_files(self) -> Iterator[IndexedFile]:
        """Yields each file once."""
        seen = set()
        for file in self.files:
            if file.id not in seen:
                seen.add(file.id)
                yield file

    def libraries_that_define(self, key: str) -> list[IndexedFile]:
        """Returns the libraries, listed or in installed packages, that export a name.

        An editor asks while the name is being typed, so only the files whose text seems to define it are indexed.
        """
        definition = re.compile(rf"{re.escape(key)}(?!\S)")
        found: dict[FileId, IndexedFile] = {}
        for done, path in enumerate(paths := [*self._paths, *self.packaged]):
            self.progress(done, len(paths))
            text = source.text.casefold() if (source := self._read(path)) else ""
            before = (text[max(each.start() - _LONGEST_GAP, 0) : each.start()] for each in definition.finditer(text))
            seems_to = any(each.rstrip().endswith((":", *data.DEFINERS)) for each in before)
            if seems_to and (file := self._indexed(path)) and key in file.index.exports:
                found.setdefault(file.id, file)
        return list(found.values())

    def source_of(self, file: IndexedFile) -> Source:
        """Reads a file again, since keeping every text would take too much memory. Raises `FileChangedError`."""
        source = self._read(file.path)
        if source is None or hash(source.text) != self._hashes[file.path]:
            raise FileChangedError(file.path)
        return source

    def index_of(self, source: Source) -> FileIndex:
        digest = hash(source.text)
        index = self._cache[digest] = self._cache.get(digest) or index_of(source.text)
        return index

    def _read(self, path: str) -> Source | None:
        checkpoint()
        if (text := self.project.buffer_of(path)) is not None:
            return Source(text, path)
        try:
            return read_source(path)
        except (OSError, ValueError):
            return None

    def _indexed(self, path: str) -> IndexedFile | None:
        """Indexes a file, after all that it includes. A chain of includes may be too long for recursion."""
        pending: list[tuple[str, list[list[str]] | None]] = [(path, None)]
        while pending:
            current, included = pending.pop()
            if included is not None and (file := self._by_path[current]):
                file.parts, file.overrides = self._parts_of(file, included), list(self._overrides_in(file))
            elif current not in self._by_path:
                self._by_path[current] = None
                if source := self._read(current):
                    self._hashes[current] = hash(source.text)
                    file = self._by_path[current] = IndexedFile(current, identity(current), self.index_of(source))
                    included = self._included_by(file)
                    pending += [(current, included), *((each, None) for paths in included for each in paths)]
        return self._by_path[path]

    def _included_by(self, file: IndexedFile) -> list[list[str]]:
        """Returns the real paths that each of a file's parts includes."""
        includer = includes.includer_for(file.path, has_kernel=file.index.has_kernel)
        return [
            [path for each in part.includes if (path := self._resolve(includer, *each))] for part in file.index.parts
        ]

    def _overrides_in(self, file: IndexedFile) -> Iterator[tuple[FileId, str, int]]:
        for part in file.index.parts:
            for position, key, start in part.overridden:
                includer = includes.includer_for(file.path, has_kernel=file.index.has_kernel)
                if path := self._resolve(includer, *part.includes[position]):
                    yield identity(path), key, start

    def _parts_of(self, file: IndexedFile, included: list[list[str]]) -> list[tuple[IndexedPart, list[IndexedFile]]]:
        parts: list[tuple[IndexedPart, list[IndexedFile]]] = []
        for part, paths in zip(file.index.parts, included, strict=True):
            direct = [
                each for each in map(self._by_path.get, dict.fromkeys(paths)) if each and not each.index.has_kernel
            ]
            parts.append(
                (part, includes.by_priority(direct, parts[0][1] if parts and file.index.has_shared_part else ()))
            )
        return parts

    def _resolve(self, includer: str, target: str, is_standard: bool) -> str | None:
        try:
            request = includes.request_for(includer, target, is_standard=is_standard)
            # The kernels of one folder mostly include the same files.
            key = request if is_standard or os.path.islink(includer) else (os.path.dirname(includer), target)  # noqa: PTH114, PTH120
            if key not in self._real_paths:
                self._real_paths[key] = self.project.resolve(*request)
        except includes.IncludeError:
            return None
        return self._real_paths[key]


class FileChangedError(Exception):
    """A file changed on disk during a search, so the places found in it may be wrong."""

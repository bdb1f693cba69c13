"""One checked version of a document, which is what a request is answered from."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from lsprotocol import types

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.program import sample_files
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.program.includes import STANDARD, IncludeError, package_named
from warpforth.frontend.program.packages import site_folders
from warpforth.frontend.project.files import identity
from warpforth.frontend.project.project import Project
from warpforth.frontend.syntax.tokens import Span
from warpforth.ide.file import Edit, File
from warpforth.ide.parts import Parts
from warpforth_lsp.memory import building_lasting_objects
from warpforth_lsp.open_files import OpenFiles
from warpforth_lsp.paths import path_of
from warpforth_lsp.text import Text


@dataclass(frozen=True, eq=False, kw_only=True)
class Document:
    """A text with its analysis. It never changes, so any thread may read it."""

    uri: str  # exactly as the client spelt it
    version: int
    text: Text
    checked: CheckedFile
    parts: Parts
    included_paths: list[str]  # real ones, with each place that was tried, since a file may appear there
    files: OpenFiles

    @classmethod
    def check(cls, uri: str, version: int, text: Text, files: OpenFiles, previous: "Document | None") -> "Document":
        name = path_of(uri) or _short_name(uri)
        with building_lasting_objects():
            checked = files.project.check(text.content, name, previous=previous.checked if previous else None)
        paths = [each.name for each in checked.included.values() if isinstance(each, Source)]
        for includer, path in (request for request in checked.included if request[0] != STANDARD):
            with suppress(IncludeError):
                paths += files.project.search_from(includer).look_for(includer, path)[0]
        return cls(
            uri=uri,
            version=version,
            text=text,
            checked=checked,
            parts=Parts(checked),
            included_paths=list(dict.fromkeys(paths)),
            files=files,
        )

    @property
    def name(self) -> str:
        return _short_name(self.uri)

    @property
    def path(self) -> str:
        """The key of its buffer in the project."""
        return path_of(self.uri) or self.uri

    @property
    def project(self) -> Project:
        return self.files.project

    @property
    def revision(self) -> str:
        return self.checked.revision

    def at(self, position: types.Position) -> tuple[File, int]:
        """Returns the part of the file that holds a position, and the position's offset."""
        offset = self.text.offset(position)
        return self.parts.at(offset), offset

    def range(self, span: Span) -> types.Range:
        return self.text.range(self.parts[0].region(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        return types.TextEdit(self.text.range(edit.region), edit.text)

    def location(self, source: Source, region: Region) -> types.Location:
        uri, text = self.uri_and_text(source)
        return types.Location(uri, text.range(region))

    def uri_and_text(self, source: Source) -> tuple[str, Text]:
        """Returns the URI and the `Text` of a source that a request about this document has led to."""
        if source is self.checked.source:
            return self.uri, self.text
        if source not in self._other_files:
            buffer = self.project.buffer_of(source.name)  # which may have a byte-order mark that the source lacks
            content = buffer if buffer and buffer.removeprefix("\ufeff") == source.text else source.text
            self._other_files[source] = self.uri_of(source.name), Text(content, self.text.encoding)
        return self._other_files[source]

    @cached_property
    def _other_files(self) -> WeakKeyDictionary[Source, tuple[str, Text]]:
        return WeakKeyDictionary()

    def uri_of(self, path: str) -> str:
        """Returns the URI of another file. Outside the workspace, it goes through the links that the includes do."""
        spelling = self._spellings[1].get(path)
        return self.files.uri_of(path, spelling if spelling and identity(spelling) == identity(path) else None)

    @cached_property
    def sample_paths(self) -> list[str]:
        """The files that its sample data names. They are no part of its revision, since only a run reads them."""
        source, programs = path_of(self.uri), self.checked.programs
        return [
            sample_files.path_of(file, source) for each in programs for file in sample_files.files_in(each) if source
        ]

    @property
    def watched_paths(self) -> list[str]:
        """The included paths, both real and as spelt, since changing a link on the way changes what is included."""
        return list(dict.fromkeys([*self.included_paths, *self._spellings[0]]))

    @property
    def package_paths(self) -> list[str]:
        """Where installing or upgrading a package would change what is included."""
        names = set()
        for (includer, path), found in self.checked.included.items():
            is_beside = isinstance(found, Source) and found.name == os.path.realpath(Path(includer).parent / path)
            if not is_beside and (package := package_named(os.path.split(path)[0])) and package[0].isprintable():
                names.add(package[0])
        return [str(Path(folder, name)) for name in sorted(names) for folder in site_folders()]

    @cached_property
    def _spellings(self) -> tuple[list[str], dict[str, str]]:
        """Each included path with no link followed, and the first of those for each real path."""
        every, firsts = [], dict[str, str]()
        for (includer, path), source in self.checked.included.items():
            spelling = os.path.normpath(Path(firsts.get(includer, includer)).parent / path)
            if includer != STANDARD and Path(spelling).is_absolute() and spelling.isprintable():
                every.append(spelling)
                if isinstance(source, Source) and identity(spelling) == identity(source.name):
                    firsts.setdefault(source.name, spelling)
        return every, firsts


def _short_name(uri: str) -> str:
    return PurePosixPath(unquote(uri).replace("\\", "/").replace(":", "/")).name

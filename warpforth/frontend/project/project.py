"""The files of a project as they are now, with what has been worked out about them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

from warpforth.diagnostics.source import Source
from warpforth.frontend.program import includes
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.program.checker import LibraryCache, check_file
from warpforth.frontend.project.files import FileId, identity


@dataclass(frozen=True, eq=False)
class Project:
    """Checks files, and each library once for all its includers.

    A file is read again whenever it is needed, and a kept result is used only for the same text, so none can be stale.
    """

    # Texts that take the place of those on disk, by any path to each. Of two for one file, the later wins.
    buffers: Mapping[str, str] = field(default_factory=dict)
    libraries: LibraryCache = field(default_factory=dict)
    # Whether a source with no file includes from the current folder. An editor's has no meaning to its user.
    has_current_folder: bool = True
    # A relative folder on the include path starts at the root that holds the includer, or else at each root.
    include_path: Sequence[str] = ()
    roots: Sequence[str] = ()

    def check(
        self, text: str, name: str, defines: Mapping[str, str] | None = None, previous: CheckedFile | None = None
    ) -> CheckedFile:
        """Checks a text as the file `name`. `previous` is any earlier result for it, and makes an edit cheap."""
        return check_file(text, name, defines, self.read, previous=previous, libraries=self.libraries)

    def with_edits(self, texts: Mapping[str, str]) -> "Project":
        """Returns the project as it would be if some files had these texts. Checks in that leave this one alone."""
        kept = {path: text for path, text in self.buffers.items() if path not in texts}
        return replace(self, buffers={**kept, **texts}, libraries=self.libraries.copy())

    def forget_libraries_except(self, users: Iterable[CheckedFile]) -> None:
        """Frees the libraries that none of these files includes."""
        for key in self.libraries.copy().keys() - {key for file in users for key in file.library_keys}:
            self.libraries.pop(key, None)

    def search_from(self, includer: str) -> includes.Search:
        """Returns the search for a file's includes."""
        roots = self.roots
        if len(roots) > 1:
            real_path = PurePath(os.path.realpath(includer))
            around = [each for each in roots if real_path.is_relative_to(os.path.realpath(each))]
            roots = sorted(around, key=len)[-1:] or roots
        return includes.Search(
            self.include_folders(roots), self.has_current_folder, lambda path: self.buffer_of(path) is not None
        )

    def include_folders(self, roots: Sequence[str]) -> tuple[str, ...]:
        """Returns the include path, with each of its relative folders below each of some roots."""
        paths = (PurePath(root, folder) for folder in self.include_path for root in roots or [""])
        return tuple(dict.fromkeys(str(each) for each in paths if each.is_absolute()))

    def resolve(self, includer: str, path: str) -> str:
        """Returns the real path of an included file. Raises `IncludeError`."""
        return self.search_from(includer).resolve(includer, path)

    def read(self, includer: str, path: str) -> Source:
        """Reads an included file, from its buffer if it has one. This is a `Reader`."""
        real_path = self.resolve(includer, path)
        text = self.buffer_of(real_path)
        return includes.read_resolved(real_path, path) if text is None else Source(text, real_path)

    def has_new_includes(self, checked: CheckedFile) -> bool:
        """Whether anything that a file includes has changed since it was checked."""
        for request, before in checked.included.items():
            try:
                now = self.read(*request)
            except includes.IncludeError as error:
                if isinstance(before, Source) or str(error) != str(before):
                    return True
            else:
                if not isinstance(before, Source) or (now.name, now.text) != (before.name, before.text):
                    return True
        return False

    def buffer_of(self, path: str) -> str | None:
        """Returns the text that takes a file's place, if there is one."""
        if not self.buffers:
            return None
        text = self._by_identity.get(identity(path))
        # Saving may have replaced the file since the identities were taken.
        return self._by_identity.get(os.path.realpath(path)) if text is None else text

    @cached_property
    def _by_identity(self) -> dict[FileId, str]:
        return {key: text for path, text in self.buffers.items() for key in (identity(path), os.path.realpath(path))}

"""The editor's files at one moment: their texts, and the URIs by which the user knows them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpforth.frontend.project.files import FileId, identity
from warpforth.frontend.project.project import Project


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenFiles:
    """It never changes, so any thread may read it. A buffer that has no file has its URI for a path."""

    project: Project
    uris: Mapping[str, str]  # of the buffers, by path. Of two on one file, the later is the one that counts.
    versions: Mapping[str, int]  # by URI
    folders: Sequence[str]  # of the workspace, as the client spells them
    encoding: str  # in whose code units the client counts columns

    def uri_of(self, path: str, otherwise: str | None = None) -> str:
        """Returns a file's URI: that of its tab, or one inside the workspace, or else that of the path `otherwise`."""
        if uri := self._uris_by_identity.get(identity(path)):
            return uri
        if path.startswith(self._folder_prefixes):
            return Path(path).as_uri()
        for real, folder in self._real_folders.items():
            if path.startswith(real):
                return Path(folder, path.removeprefix(real)).as_uri()
        return Path(otherwise or path).as_uri()

    @cached_property
    def _uris_by_identity(self) -> dict[FileId, str]:
        return {identity(path): uri for path, uri in self.uris.items()}

    @cached_property
    def _folder_prefixes(self) -> tuple[str, ...]:
        return tuple(map(_as_prefix, self.folders))

    @cached_property
    def _real_folders(self) -> dict[str, str]:
        return {_as_prefix(os.path.realpath(folder)): folder for folder in self.folders}


def _as_prefix(folder: str) -> str:
    return folder.rstrip(os.sep) + os.sep

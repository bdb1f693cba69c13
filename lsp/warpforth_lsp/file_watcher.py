"""Asks the client to report changes to included files on disk."""

import re
from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from warpforth.diagnostics.source_files import SUFFIXES
from warpforth_lsp.session import Session

_CAPABILITY = "workspace.did_change_watched_files"
_SOURCES = f"**/*.{{{','.join(suffix[1:] for suffix in SUFFIXES)}}}"
_SPECIAL_IN_A_GLOB = re.compile(r"[*\[\]{},]")


class FileWatcher:
    """Registers file watchers with the client, as files come to be included."""

    def __init__(self, server: Session) -> None:
        self._server = server
        self._watched: set[str] = set()
        self._paths: set[str] = set()

    def watch(self, paths: Iterable[str]) -> None:
        """Makes sure that the client reports changes to these paths, if it can."""
        if not self._server.supports(f"{_CAPABILITY}.dynamic_registration"):
            return
        for path in (each for each in paths if each not in self._paths):
            self._paths.add(path)
            self._register(_SOURCES, _SOURCES)
            # That pattern covers only the workspace.
            roots = list(filter(Path(path).is_relative_to, self._server.folders))
            # When a folder is renamed or deleted, a client reports it alone, and not its files.
            for name in (name for root in roots for name in Path(path).relative_to(root).parent.parts):
                pattern = f"**/{_SPECIAL_IN_A_GLOB.sub('?', name)}"
                self._register(pattern, pattern)
            if not (roots and path.endswith(SUFFIXES)) and self._server.supports(
                f"{_CAPABILITY}.relative_pattern_support"
            ):
                folder = Path(path).parent.as_uri()
                self._register(folder, types.RelativePattern(folder, "*"))

    def _register(self, name: str, pattern: types.GlobPattern) -> None:
        if name not in self._watched:
            self._watched.add(name)
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(pattern)])
            registration = types.Registration(name, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self._server.client_register_capability(types.RegistrationParams([registration]))

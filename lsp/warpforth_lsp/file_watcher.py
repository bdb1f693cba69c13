"""Asks the client to report changes to included files on disk."""

from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from warpforth.diagnostics.source_files import SUFFIXES
from warpforth_lsp.session import Session

_CAPABILITY = "workspace.did_change_watched_files"
_SOURCES = f"**/*.{{{','.join(suffix[1:] for suffix in SUFFIXES)}}}"


class FileWatcher:
    """Registers file watchers with the client, as files come to be included."""

    def __init__(self, server: Session) -> None:
        self._server = server
        self._watched: set[str] = set()

    def watch(self, paths: Iterable[str]) -> None:
        """Makes sure that the client reports changes to these paths, if it can."""
        if not self._server.supports(f"{_CAPABILITY}.dynamic_registration"):
            return
        for path in paths:
            self._register(_SOURCES, _SOURCES)
            # That pattern covers only the workspace.
            is_covered = path.endswith(SUFFIXES) and any(map(Path(path).is_relative_to, self._server.folders))
            if not is_covered and self._server.supports(f"{_CAPABILITY}.relative_pattern_support"):
                folder = Path(path).parent.as_uri()
                self._register(folder, types.RelativePattern(folder, "*"))

    def _register(self, name: str, pattern: types.GlobPattern) -> None:
        if name not in self._watched:
            self._watched.add(name)
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(pattern)])
            registration = types.Registration(name, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self._server.client_register_capability(types.RegistrationParams([registration]))

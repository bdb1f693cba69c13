"""Follows the user's settings, whether the client sends them or waits to be asked."""

import os
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth.frontend.project.project import Project
from warpforth.text import one_of, printable, quoted
from warpforth_lsp import settings
from warpforth_lsp.session import Session

_SECTION = "warpforth"
_CHANGED = types.WORKSPACE_DID_CHANGE_CONFIGURATION


def _apply(server: Session, section: object) -> None:
    before, server.settings = server.settings, settings.read(section)
    if server.settings != before and server.supports("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)
    if server.settings.include_path != before.include_path:
        _follow_include_path(server)


def _follow_include_path(server: Session) -> None:
    """Checks the open files again, and tells the user of each folder on the include path that cannot be searched."""
    server.documents.refresh()
    for folder in server.settings.include_path:
        places = Project(include_path=[folder]).include_folders(server.folders)
        if not any(map(os.path.isdir, places)):
            reason = (
                f"there is no folder {one_of([printable(each[:300]) for each in places])}"
                if places
                else "it is relative, and no folder is open"
            )
            server.show_message(f"The setting `includePath` has {quoted(folder, 200)}, but {reason}.")


async def _pull(server: Session) -> None:
    """Asks the client for the settings, if it supports that."""
    if server.supports("workspace.configuration"):
        with suppress(JsonRpcException):
            wanted = types.ConfigurationParams([types.ConfigurationItem(section=_SECTION)])
            answers = await server.workspace_configuration_async(wanted)
            if answers and answers[0]:  # otherwise `initializationOptions` still apply
                _apply(server, answers[0])


def register(server: Session) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.settings = settings.read(params.initialization_options)
        server.end_with(params.process_id)

    @server.feature(types.INITIALIZED)
    async def initialized(params: types.InitializedParams) -> None:
        if server.supports("workspace.did_change_configuration.dynamic_registration"):
            server.client_register_capability(types.RegistrationParams([types.Registration(_CHANGED, _CHANGED)]))
        _follow_include_path(server)
        await _pull(server)

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def folders_changed(params: types.DidChangeWorkspaceFoldersParams) -> None:
        _follow_include_path(server)

    @server.feature(_CHANGED)
    async def changed(params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and _SECTION in params.settings:
            _apply(server, params.settings[_SECTION])
        else:
            await _pull(server)

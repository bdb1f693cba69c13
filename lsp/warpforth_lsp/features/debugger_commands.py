"""The commands that an editor needs beside the debug adapter."""

import hashlib
import os
from pathlib import Path

from lsprotocol import types

from warpforth.ide.evaluable import evaluable_word
from warpforth_lsp.command_types import EVALUABLE, INPUTS, Inputs
from warpforth_lsp.features.command_requests import CommandArgument
from warpforth_lsp.session import Session


def register(server: Session) -> None:
    @server.command(INPUTS)
    async def on_inputs(params: types.ExecuteCommandParams) -> object:
        document = await server.documents.latest(CommandArgument(params).uri)
        return Inputs(
            revision=document.revision,
            samples=hashlib.sha256(ascii(list(map(_stamp, document.sample_paths))).encode()).hexdigest(),
            includePath=list(filter(os.path.isdir, document.project.search_from(document.path).folders)),
        )

    @server.command(EVALUABLE)
    async def on_evaluable(params: types.ExecuteCommandParams) -> object:
        argument = CommandArgument(params)
        position = argument.range().start
        document = await server.documents.latest(argument.uri)
        word = evaluable_word(*document.at(position))
        return {"range": word and document.text.range(word)}


def _stamp(path: str) -> tuple[int, ...]:
    """What changes when a file is written or replaced. A sample file may be too large to read for this."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns

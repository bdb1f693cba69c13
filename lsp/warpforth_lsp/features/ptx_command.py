"""The command `warpforth.ptx`, which compiles a document to PTX."""

import asyncio
import functools
import tempfile
from pathlib import Path

from lsprotocol import types

from warpforth.backends.nvptx.names import identifier
from warpforth_lsp.features.command_requests import CommandArgument, first_line, make_job, run_job
from warpforth_lsp.session import Session
from warpforth_lsp.worker_pool import Message


async def ptx(server: Session, params: types.ExecuteCommandParams) -> Message:
    argument = CommandArgument(params)
    document, arch, show = argument.document(server), argument.text("arch"), argument.flag("show")
    job = make_job("ptx", document, arch=arch, assemble=argument.flag("assemble"))
    # Compiling takes less time than replacing a worker, so it goes on even if nobody wants the result.
    result: Message = {"ptx": None, "arch": arch, "lines": []} | await asyncio.shield(run_job(server, job))
    result.pop("diagnostics", None)
    if show and result["ptx"] and server.supports("window.show_document.support"):
        path = _preview_folder(document.uri) / f"{identifier(Path(document.name).stem)[:64]}.{result['arch']}.ptx"
        path.write_text(result["ptx"] + "\n", encoding="utf-8")
        server.window_show_document(types.ShowDocumentParams(path.as_uri(), take_focus=True))
    elif show:
        server.show_message(first_line(result.get("error", "this editor cannot be asked to show a file")))
    return result


@functools.cache
def _preview_root() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="warpforth-")


@functools.cache
def _preview_folder(uri: str) -> Path:
    """A temporary folder for one document's PTX, so that documents with the same name do not collide."""
    return Path(tempfile.mkdtemp(dir=_preview_root().name))

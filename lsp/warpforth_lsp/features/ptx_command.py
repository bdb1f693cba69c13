"""The command `warpforth.ptx`, which compiles a document to PTX."""

import asyncio
import functools
import tempfile
from pathlib import Path

from lsprotocol import types

from warpforth.ptx_names import identifier
from warpforth_lsp.command_types import PtxResult
from warpforth_lsp.features.command_requests import CommandArgument, first_line, program_of, run_job
from warpforth_lsp.job_types import PtxJob
from warpforth_lsp.session import Session


async def ptx(server: Session, params: types.ExecuteCommandParams) -> PtxResult:
    argument = CommandArgument(params)
    show = argument.flag("show")
    job = PtxJob(
        kernel=argument.text("kernel"),
        arch=argument.text("arch"),
        assemble=argument.flag("assemble"),
        general=argument.flag("general"),
        program=program_of(await server.documents.latest(argument.uri)),
    )
    # Compiling takes less time than replacing a worker, so it goes on even if nobody wants the result.
    result = (await asyncio.shield(run_job(server, job))).result
    if show and result["ptx"] and server.supports("window.show_document.support"):
        name = identifier(job.kernel or Path(job.program.source.name).stem)[:64]
        path = _preview_folder(argument.uri, job.kernel) / f"{name}.{result['arch']}.{result['variant']}.ptx"
        path.write_text(result["ptx"] + "\n", encoding="utf-8")
        server.window_show_document(types.ShowDocumentParams(path.as_uri(), take_focus=True))
        if "whyGeneral" in result:
            server.show_message(f"This is the general code, since the samples give no launch: {result['whyGeneral']}")
    elif show:
        server.show_message(first_line(result.get("error", "this editor cannot be asked to show a file")))
    return result


@functools.cache
def _preview_root() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="warpforth-")


@functools.cache
def _preview_folder(uri: str, kernel: str | None) -> Path:
    """A temporary folder for one kernel's PTX, so that kernels with the same name do not collide."""
    return Path(tempfile.mkdtemp(dir=_preview_root().name))

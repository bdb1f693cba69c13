"""The commands that compile and run a kernel, and the code lenses that offer them."""

from types import SimpleNamespace

from lsprotocol import types

from warpforth.frontend.program.includes import STANDARD_FOLDER
from warpforth_lsp.command_types import DEVICE, KERNELS, PTX, REVISION, RUN, STANDARD_LIBRARY, Revision, StandardLibrary
from warpforth_lsp.document import Document
from warpforth_lsp.features import ptx_command, run_command
from warpforth_lsp.features.command_requests import (
    CommandArgument,
    UnreadableFileError,
    current_document,
    program_of,
    run_job,
)
from warpforth_lsp.job_types import DeviceJob
from warpforth_lsp.session import Session

_LENSES: tuple[tuple[str, str, dict[str, object]], ...] = (
    ("Run on GPU", RUN, {"device": "cuda"}),
    ("Run on CPU", RUN, {"device": "cpu"}),
    ("Check for races", RUN, {"sanitize": True}),
    ("Show PTX", PTX, {}),
)


def register(server: Session) -> None:
    # A namespace goes straight to JSON, where pygls would convert a dict's million values one by one.
    @server.command(PTX)
    async def on_ptx(params: types.ExecuteCommandParams) -> object:
        return SimpleNamespace(**await ptx_command.ptx(server, params))

    @server.command(RUN)
    async def on_run(params: types.ExecuteCommandParams) -> object:
        return SimpleNamespace(**await run_command.run(server, params))

    @server.command(DEVICE)
    async def on_device(params: types.ExecuteCommandParams) -> object:
        return (await run_job(server, DeviceJob())).result

    @server.command(REVISION)
    async def on_revision(params: types.ExecuteCommandParams) -> object:
        uri = CommandArgument(params).uri
        try:
            program = program_of(server, current_document(server, uri))
        except UnreadableFileError:
            return Revision(revision=None, uris=[uri])
        return Revision(revision=program.revision, uris=list(dict.fromkeys([uri, *program.uris.values()])))

    @server.command(KERNELS)
    async def on_kernels(params: types.ExecuteCommandParams) -> object:
        document = current_document(server, CommandArgument(params).uri)
        header = document.file.header
        return {
            "kernels": [{"name": header.name, "range": document.range(header.kernel.span)}] if header.kernel else []
        }

    @server.command(STANDARD_LIBRARY)
    async def on_standard_library(params: types.ExecuteCommandParams) -> object:
        is_in_checkout = (STANDARD_FOLDER.parents[1] / "pyproject.toml").is_file()
        return StandardLibrary(uri=STANDARD_FOLDER.as_uri(), isInstalled=not is_in_checkout)

    @server.request(types.TEXT_DOCUMENT_CODE_LENS)
    def on_lenses(document: Document, params: types.CodeLensParams) -> list[types.CodeLens]:
        kernel = document.file.header.kernel
        return [
            types.CodeLens(
                document.range(kernel.span),
                types.Command(title, name, arguments=[{"uri": document.uri, "show": True, **more}]),
            )
            for title, name, more in _LENSES
            if kernel
        ]

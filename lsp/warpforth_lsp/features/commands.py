"""The commands that compile and run a buffer, and the code lenses that offer them."""

from types import SimpleNamespace

from lsprotocol import types

from warpforth_lsp.document import Document
from warpforth_lsp.features import command_requests, ptx_command, run_command
from warpforth_lsp.session import Session
from warpforth_lsp.worker_pool import Message

DEVICE, PTX, RUN = "warpforth.device", "warpforth.ptx", "warpforth.run"
_LENSES: tuple[tuple[str, str, Message], ...] = (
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
        return await command_requests.run_job(server, {"command": "device"})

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

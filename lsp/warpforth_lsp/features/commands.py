"""The commands that compile and run a kernel, and the code lenses that offer them."""

from types import SimpleNamespace

from lsprotocol import types

from warpforth.frontend.program.includes import STANDARD_FOLDER
from warpforth_lsp.command_types import DEVICE, KERNELS, PTX, REVISION, RUN, STANDARD_LIBRARY, Revision, StandardLibrary
from warpforth_lsp.document import Document
from warpforth_lsp.documents import UnreadableFileError
from warpforth_lsp.features import ptx_command, run_command
from warpforth_lsp.features.command_requests import CommandArgument, program_of, run_job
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
            program = program_of(await server.documents.latest(uri))
        except UnreadableFileError:
            return Revision(revision=None, uris=[uri])
        return Revision(revision=program.revision, uris=list(dict.fromkeys([uri, *program.uris.values()])))

    @server.command(KERNELS)
    async def on_kernels(params: types.ExecuteCommandParams) -> object:
        kernels = _kernel_lines(await server.documents.latest(CommandArgument(params).uri))
        return {"kernels": [{"name": name, "range": line} for name, line in kernels]}

    @server.command(STANDARD_LIBRARY)
    async def on_standard_library(params: types.ExecuteCommandParams) -> object:
        is_in_checkout = (STANDARD_FOLDER.parents[1] / "pyproject.toml").is_file()
        return StandardLibrary(uri=STANDARD_FOLDER.as_uri(), isInstalled=not is_in_checkout)

    @server.request(types.TEXT_DOCUMENT_CODE_LENS)
    def on_lenses(document: Document, params: types.CodeLensParams) -> list[types.CodeLens]:
        kernels, lenses = _kernel_lines(document), list[types.CodeLens]()
        for name, line in kernels:
            argument = {"uri": document.uri, "show": True} | ({"kernel": name} if len(kernels) > 1 else {})
            lenses += (
                types.CodeLens(line, types.Command(title, command, arguments=[argument | more]))
                for title, command, more in _LENSES
            )
        return lenses


def _kernel_lines(document: Document) -> list[tuple[str, types.Range]]:
    """Each kernel's name, with the range of the line that begins it."""
    return [
        (each.header.name, document.text.range(each.region(each.header.kernel.span)))
        for each in document.checked.programs
        if each.header.kernel
    ]

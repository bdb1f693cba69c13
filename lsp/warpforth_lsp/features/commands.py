"""The commands that compile and run a buffer, and the code lenses that offer them."""

import asyncio
import functools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from warpforth.backends.nvptx.names import plain
from warpforth.frontend.diagnostics import Diagnostic
from warpforth.frontend.problems import Severity, count
from warpforth.frontend.source import Source
from warpforth_lsp import findings, progress
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics
from warpforth_lsp.session import Session
from warpforth_lsp.workers import Message, WorkerError

DEVICE, PTX, RUN = "warpforth.device", "warpforth.ptx", "warpforth.run"
_LENSES: tuple[tuple[str, str, Message], ...] = (
    ("Run on GPU", RUN, {"device": "cuda"}),
    ("Run on CPU", RUN, {"device": "cpu"}),
    ("Check for races", RUN, {"sanitize": True}),
    ("Show PTX", PTX, {}),
)
_DEFAULT_LIMIT = 10_000
_DEFAULT_TIMEOUT = 30.0
# For a worker to start and to compile. A kernel's own timeout comes on top.
_SECONDS_OF_PATIENCE = 120.0
_VALUES_IN_A_MESSAGE = 8


class _Argument:
    """A command's one object."""

    def __init__(self, params: types.ExecuteCommandParams) -> None:
        self._command = params.command
        if not params.arguments or len(params.arguments) > 1 or not isinstance(params.arguments[0], dict):
            raise JsonRpcInvalidParams(f"{params.command} takes one object, with the `uri` of an open document")
        self._fields: Message = params.arguments[0]

    def get(self, name: str, default: Any, wanted: str, is_valid: Callable[[Any], bool]) -> Any:
        value = self._fields.get(name)
        if value is not None and not is_valid(value):
            raise JsonRpcInvalidParams(f"the `{name}` of {self._command} must be {wanted}, not {value!r}")
        return default if value is None else value

    def text(self, name: str) -> str | None:
        value: str | None = self.get(name, None, "a string", lambda value: isinstance(value, str))
        return value

    def flag(self, name: str) -> bool:
        return bool(self.get(name, False, "true or false", lambda value: isinstance(value, bool)))

    def document(self, server: Session) -> Document:
        if (document := server.documents.get(self.text("uri") or "")) is None:
            raise JsonRpcInvalidParams(f"the `uri` of {self._command} must be that of an open document")
        if document.included:  # a client need not say when they change on disk
            diagnostics.check_again(server, [document])
        return document


async def _ask(server: Session, job: Message, report: Callable[[str], None] = lambda message: None) -> Message:
    try:
        return await server.workers.ask(job, _SECONDS_OF_PATIENCE + job.get("timeout", 0), report)
    except WorkerError as error:
        return {"error": str(error), "failure": error.code}


def _job(command: str, document: Document, **fields: object) -> Message:
    # Under its short name, which is how messages should call it.
    own = {document.file.analysis.source.name: document.name}
    included = [
        {"includer": name, "path": path}
        | ({"name": got.name, "text": got.text} if isinstance(got, Source) else {"error": str(got), "help": got.help})
        for (includer, path), got in document.included.items()
        for name in {includer, own.get(includer, includer)}
    ]
    return {"command": command, "text": document.text.content, "name": document.name, "included": included, **fields}


async def _ptx(server: Session, params: types.ExecuteCommandParams) -> Message:
    argument = _Argument(params)
    document, arch, show = argument.document(server), argument.text("arch"), argument.flag("show")
    job = _job("ptx", document, arch=arch, assemble=argument.flag("assemble"))
    # Compiling takes less time than replacing a worker, so it goes on even if nobody wants the result.
    result: Message = {"ptx": None, "arch": arch, "lines": []} | await asyncio.shield(_ask(server, job))
    result.pop("diagnostics", None)
    if show and result["ptx"] and server.supports("window.show_document.support"):
        path = _preview_folder(document.uri) / f"{plain(Path(document.name).stem)[:64]}.{result['arch']}.ptx"
        path.write_text(result["ptx"] + "\n", encoding="utf-8")
        server.window_show_document(types.ShowDocumentParams(path.as_uri(), take_focus=True))
    elif show:
        server.tell(_first_line(result.get("error", "this editor cannot be asked to show a file")))
    return result


@functools.cache
def _previews() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="warpforth-")


@functools.cache
def _preview_folder(uri: str) -> Path:
    return Path(tempfile.mkdtemp(dir=_previews().name))


async def _run(server: Session, params: types.ExecuteCommandParams) -> Message:
    argument = _Argument(params)
    document, show, sanitize = argument.document(server), argument.flag("show"), argument.flag("sanitize")
    limit = argument.get("limit", _DEFAULT_LIMIT, "a whole number", lambda value: type(value) is int and value >= 0)
    timeout = argument.get(
        "timeout",
        server.setting("run.timeout", _DEFAULT_TIMEOUT),
        "a number of seconds",
        lambda value: type(value) in (int, float) and 0 < value < 2**31,
    )
    job = _job("run", document, device=argument.text("device"), sanitize=sanitize, limit=limit, timeout=timeout)
    file, text = document.file, document.text
    empty: Message = {"device": None, "seconds": None, "outputs": {}, "shapes": {}, "truncated": [], "expect": None}
    empty |= {"findings": [], "counts": None} if sanitize else {}
    title = f"{'Checking' if sanitize else 'Running'} {document.name}"
    async with progress.reporting(server, title, params.work_done_token) as report:
        run = asyncio.create_task(_ask(server, job, report))
        document.runs.add(run)
        run.add_done_callback(document.runs.discard)
        result: Message = {"ok": False, "printed": "", "printedIsCut": False, **empty} | await run
    found = findings.take_diagnostics(result)
    if result.get("counts"):
        findings.add_ranges(result, found, text)
    # The places mean nothing once the text has changed.
    if server.documents.get(document.uri) is document and document.file is file:
        _mark(server, document, found, result)
        errors = [each for each in file.analysis.diagnostics if each.severity is Severity.ERROR]
        if places := errors if result.get("failure") == "compile-error" else found:
            result["ranges"] = [text.range_of(each) for each in places]
    if show:
        server.tell(_summary(result), types.MessageType.Info if result["ok"] else types.MessageType.Error)
    return result


def _mark(server: Session, document: Document, found: list[Diagnostic], result: Message) -> None:
    before = document.faults, document.findings
    marks = [diagnostics.convert(server, document, each) for each in found]
    if result.get("findings"):
        document.faults, document.findings = [], marks
    else:
        document.faults, document.findings = marks, [] if result.get("counts") else document.findings
    if (document.faults, document.findings) != before:
        diagnostics.publish(server, document)


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _summary(result: Message) -> str:
    if "error" in result:
        return _first_line(result["error"])
    if found := result.get("findings"):
        return f"{count(len(found), 'finding')}; on line {found[0]['line']}, {found[0]['message']}"
    parts = [
        "No races found" if "counts" in result else f"Ran on {result['device']} in {result['seconds'] * 1000:,.3f} ms"
    ]
    if result["expect"]:
        parts.append(f"expect {'passed' if result['expect']['passed'] else 'failed'}")
    for name in result["written"]:
        values = result["outputs"][name][:_VALUES_IN_A_MESSAGE]
        parts.append(
            f"{name} = {' '.join(map(str, values))}{' ..' * (len(values) < math.prod(result['shapes'][name]))}"
        )
    if result["printed"]:
        parts.append(f"it printed: {_first_line(result['printed'])}{' ..' * (len(result['printed'].splitlines()) > 1)}")
    return "; ".join(parts)


def register(server: Session) -> None:
    # A namespace goes straight to JSON, where pygls would convert a dict's million values one by one.
    @server.command(PTX)
    async def on_ptx(params: types.ExecuteCommandParams) -> object:
        return SimpleNamespace(**await _ptx(server, params))

    @server.command(RUN)
    async def on_run(params: types.ExecuteCommandParams) -> object:
        return SimpleNamespace(**await _run(server, params))

    @server.command(DEVICE)
    async def on_device(params: types.ExecuteCommandParams) -> object:
        return await _ask(server, {"command": "device"})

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

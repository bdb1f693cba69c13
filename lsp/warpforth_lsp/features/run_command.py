"""`warpforth.run`."""

import asyncio
import math

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.text import count
from warpforth_lsp import job_results, progress
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics
from warpforth_lsp.features.command_requests import Argument, ask, first_line, job_for
from warpforth_lsp.session import Session
from warpforth_lsp.settings import is_seconds
from warpforth_lsp.worker_pool import Message

_DEFAULT_LIMIT = 10_000
_VALUES_IN_A_MESSAGE = 8


async def run(server: Session, params: types.ExecuteCommandParams) -> Message:
    argument = Argument(params)
    document, show, sanitize = argument.document(server), argument.flag("show"), argument.flag("sanitize")
    limit = argument.get("limit", _DEFAULT_LIMIT, "a whole number", lambda value: type(value) is int and value >= 0)
    timeout = argument.get("timeout", server.settings.timeout, "a number of seconds", is_seconds)
    job = job_for("run", document, device=argument.text("device"), sanitize=sanitize, limit=limit, timeout=timeout)
    file, text = document.file, document.text
    empty: Message = {"device": None, "seconds": None, "outputs": {}, "shapes": {}, "truncated": [], "expect": None}
    empty |= {"findings": [], "counts": None} if sanitize else {}
    title = f"{'Checking' if sanitize else 'Running'} {document.name}"
    async with progress.reporting(server, title, params.work_done_token) as report:
        task = asyncio.create_task(ask(server, job, report))
        document.runs.add(task)
        task.add_done_callback(document.runs.discard)
        result: Message = {"ok": False, "printed": "", "printedIsCut": False, **empty} | await task
    found = job_results.take_diagnostics(result)
    if result.get("counts"):
        job_results.add_ranges(result, found, text)
    # The places mean nothing once the text has changed.
    if server.documents.get(document.uri) is document and document.file is file:
        _mark(server, document, found, result)
        errors = [each for each in file.analysis.diagnostics if each.severity is Severity.ERROR]
        if places := errors if result.get("failure") == "compile-error" else found:
            result["ranges"] = [text.range_of(each) for each in places[: diagnostics.MOST_DIAGNOSTICS]]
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


def _summary(result: Message) -> str:
    if "error" in result:
        return first_line(result["error"])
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
        parts.append(f"it printed: {first_line(result['printed'])}{' ..' * (len(result['printed'].splitlines()) > 1)}")
    return "; ".join(parts)

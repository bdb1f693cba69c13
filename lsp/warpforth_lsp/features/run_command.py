"""The command `warpforth.run`, which runs a document's kernel on its sample data."""

import asyncio
import math

from lsprotocol import types

from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.text import count
from warpforth_lsp import job_results, progress
from warpforth_lsp.document import Document
from warpforth_lsp.features import diagnostics
from warpforth_lsp.features.command_requests import CommandArgument, first_line, make_job, run_job
from warpforth_lsp.session import Session
from warpforth_lsp.settings import is_seconds
from warpforth_lsp.worker_pool import Message

_DEFAULT_LIMIT = 10_000
_VALUES_IN_A_MESSAGE = 8


async def run(server: Session, params: types.ExecuteCommandParams) -> Message:
    argument = CommandArgument(params)
    document, show, sanitize = argument.document(server), argument.flag("show"), argument.flag("sanitize")
    limit = argument.get("limit", _DEFAULT_LIMIT, "a whole number", lambda value: type(value) is int and value >= 0)
    timeout = argument.get("timeout", server.settings.timeout, "a number of seconds", is_seconds)
    job = make_job("run", document, device=argument.text("device"), sanitize=sanitize, limit=limit, timeout=timeout)
    file, text = document.file, document.text
    empty: Message = {"device": None, "seconds": None, "outputs": {}, "shapes": {}, "truncated": [], "expect": None}
    empty |= {"findings": [], "counts": None} if sanitize else {}
    title = f"{'Checking' if sanitize else 'Running'} {document.name}"
    async with progress.indicator(server, title, params.work_done_token) as report:
        task = asyncio.create_task(run_job(server, job, report))
        document.runs.add(task)
        task.add_done_callback(document.runs.discard)
        result: Message = {"ok": False, "printed": "", "printedIsCut": False, **empty} | await task
    found = job_results.take_diagnostics(result)
    if result.get("counts"):
        job_results.add_ranges(result, found, text)
    # The places mean nothing once the text has changed.
    if server.documents.get(document.uri) is document and document.file is file:
        _publish_run_diagnostics(server, document, found, result)
        errors = [each for each in file.analysis.diagnostics if each.severity is Severity.ERROR]
        if places := errors if result.get("failure") == "compile-error" else found:
            result["ranges"] = [text.range_of(each) for each in places[: diagnostics.MOST_DIAGNOSTICS]]
    if show:
        server.show_message(_summary(result), types.MessageType.Info if result["ok"] else types.MessageType.Error)
    return result


def _publish_run_diagnostics(server: Session, document: Document, found: list[Diagnostic], result: Message) -> None:
    """Replaces the diagnostics of earlier runs. Only a run under the sanitizer replaces the sanitizer's."""
    before = document.run_diagnostics, document.sanitizer_diagnostics
    converted = [diagnostics.convert(server, document, each) for each in found]
    if result.get("findings"):
        document.run_diagnostics, document.sanitizer_diagnostics = [], converted
    else:
        document.run_diagnostics, document.sanitizer_diagnostics = (
            converted,
            [] if result.get("counts") else document.sanitizer_diagnostics,
        )
    if (document.run_diagnostics, document.sanitizer_diagnostics) != before:
        diagnostics.publish(server, document)


def _summary(result: Message) -> str:
    """A run's result in one line, for a client that has no results panel."""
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
        more = " .." if len(values) < math.prod(result["shapes"][name]) else ""
        parts.append(f"{name} = {' '.join(map(str, values))}{more}")
    if result["printed"]:
        more = " .." if len(result["printed"].splitlines()) > 1 else ""
        parts.append(f"it printed: {first_line(result['printed'])}{more}")
    return "; ".join(parts)

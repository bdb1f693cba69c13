"""The command `warpforth.run`, which runs a document's kernel on its sample data."""

import math

from lsprotocol import types

from warpforth.text import count
from warpforth_lsp import progress
from warpforth_lsp.command_types import RunResult
from warpforth_lsp.features import diagnostics
from warpforth_lsp.features.command_requests import CommandArgument, first_line, program_of, run_job
from warpforth_lsp.job_types import RunJob
from warpforth_lsp.session import Session
from warpforth_lsp.settings import is_seconds

_DEFAULT_LIMIT = 10_000
_VALUES_IN_A_MESSAGE = 8


async def run(server: Session, params: types.ExecuteCommandParams) -> RunResult:
    argument = CommandArgument(params)
    uri, show = argument.uri, argument.flag("show")
    job = RunJob(
        kernel=argument.text("kernel"),
        device=argument.text("device"),
        sanitize=argument.flag("sanitize"),
        limit=argument.get("limit", _DEFAULT_LIMIT, "a whole number", lambda value: type(value) is int and value >= 0),
        timeout=argument.get("timeout", server.settings.timeout, "a number of seconds", is_seconds),
        program=program_of(await server.documents.latest(uri)),
    )
    title = f"{'Checking' if job.sanitize else 'Running'} {job.kernel or job.program.source.name}"
    async with progress.indicator(server, title, params.work_done_token) as report:
        reply = await run_job(server, job, job.timeout, report)
    result, document = reply.result, server.documents.if_checked(uri)
    # A run that has been overtaken by an edit must not displace a later one's diagnostics.
    if reply.kernel and (document is None or document.revision == job.program.revision):
        server.run_diagnostics.record(uri, reply.kernel, result, reply.diagnostics)
        diagnostics.publish_latest(server, uri)
    if show:
        server.show_message(_summary(result), types.MessageType.Info if result["ok"] else types.MessageType.Error)
    return result


def _summary(result: RunResult) -> str:
    """A run's result in one line, for a client that has no results panel."""
    if "error" in result:
        return first_line(result["error"])
    if found := result.get("findings"):
        return f"{count(len(found), 'finding')}; on line {found[0]['line']}, {found[0]['message']}"
    if "note" in result:
        return result["note"]
    milliseconds = (result["seconds"] or 0) * 1000
    parts = ["No races found" if "counts" in result else f"Ran on {result['device']} in {milliseconds:,.3f} ms"]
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

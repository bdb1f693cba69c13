"""What the commands share: reading their argument, and giving a job to a worker."""

import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from warpforth.diagnostics.source import Source
from warpforth_lsp.document import Document
from warpforth_lsp.job_types import Job, Program, Reply, Result
from warpforth_lsp.session import Session
from warpforth_lsp.worker_pool import WorkerError

# A job's time limit is this plus its kernel's own timeout.
_START_AND_COMPILE_SECONDS = 120.0


class CommandArgument:
    """The one JSON object that a command takes. A wrong field raises `JsonRpcInvalidParams`."""

    def __init__(self, params: types.ExecuteCommandParams) -> None:
        self._command = params.command
        fields = params.arguments[0] if params.arguments and len(params.arguments) == 1 else None
        if not isinstance(fields, dict) or not isinstance(fields.get("uri"), str):
            raise JsonRpcInvalidParams(f"{params.command} takes one object, with the `uri` of a file")
        self._fields: dict[str, Any] = fields
        self.uri: str = fields["uri"]

    def get(self, name: str, default: Any, wanted: str, is_valid: Callable[[Any], bool]) -> Any:
        """An optional field. `wanted` describes a valid value, for the error message."""
        value = self._fields.get(name)
        if value is not None and not is_valid(value):
            raise JsonRpcInvalidParams(f"the `{name}` of {self._command} must be {wanted}, not {reprlib.repr(value)}")
        return default if value is None else value

    def text(self, name: str) -> str | None:
        value: str | None = self.get(name, None, "a string", lambda value: isinstance(value, str))
        return value

    def flag(self, name: str) -> bool:
        return bool(self.get(name, False, "true or false", lambda value: isinstance(value, bool)))

    def range(self) -> types.Range:
        given: Any = self._fields.get("range")
        try:
            start, end = (types.Position(given[each]["line"], given[each]["character"]) for each in ("start", "end"))
        except (KeyError, TypeError, ValueError):
            shown = reprlib.repr(given)
            raise JsonRpcInvalidParams(f"the `range` of {self._command} must be a range, not {shown}") from None
        return types.Range(start, end)


def program_of(document: Document) -> Program:
    """The text of a document and of everything that it includes, for a worker."""
    short_names = {document.checked.source.name: document.name}
    included = {
        (name, path): content
        for (includer, path), content in document.checked.included.items()
        for name in (includer, short_names.get(includer, includer))
    }
    uris = {path: Path(path).as_uri() for path in document.watched_paths}
    uris |= {path: document.uri_of(path) for path in document.included_paths}
    return Program(
        uri=document.uri,
        source=Source(document.text.content, document.name),
        revision=document.revision,
        included=included,
        uris=uris,
        encoding=document.text.encoding,
    )


async def run_job(
    server: Session, job: Job[Result], timeout: float = 0, report: Callable[[str], None] = lambda message: None
) -> Reply[Result]:
    """Runs a job in a worker. A crash or a timeout gives a result with `error` and `failure`."""
    try:
        return await server.workers.submit(job, _START_AND_COMPILE_SECONDS + timeout, report)
    except WorkerError as error:
        reply = Reply(result=job.empty_result())
        reply.fail(error.code, str(error))
        return reply


def first_line(text: str) -> str:
    return text.partition("\n")[0]

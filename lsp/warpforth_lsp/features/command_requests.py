"""What the commands share: reading their argument, and giving a job to a worker."""

import reprlib
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from warpforth.diagnostics.source import Source
from warpforth_lsp.document import Document
from warpforth_lsp.features import document_sync
from warpforth_lsp.session import Session
from warpforth_lsp.worker_pool import Message, WorkerError

# A job's time limit is this plus its kernel's own timeout.
_START_AND_COMPILE_SECONDS = 120.0


class CommandArgument:
    """The one JSON object that a command takes. A wrong field raises `JsonRpcInvalidParams`."""

    def __init__(self, params: types.ExecuteCommandParams) -> None:
        self._command = params.command
        if not params.arguments or len(params.arguments) > 1 or not isinstance(params.arguments[0], dict):
            raise JsonRpcInvalidParams(f"{params.command} takes one object, with the `uri` of an open document")
        self._fields: Message = params.arguments[0]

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

    def document(self, server: Session) -> Document:
        """The open document that `uri` names, checked against the current text of its included files."""
        if (document := server.documents.get(self.text("uri") or "")) is None:
            raise JsonRpcInvalidParams(f"the `uri` of {self._command} must be that of an open document")
        if document.included:  # a client need not report changes to included files
            document_sync.check_again(server, [document])
        return document


async def run_job(server: Session, job: Message, report: Callable[[str], None] = lambda message: None) -> Message:
    """Runs a job in a worker. A crash or a timeout gives a result with `error` and `failure`."""
    try:
        return await server.workers.submit(job, _START_AND_COMPILE_SECONDS + job.get("timeout", 0), report)
    except WorkerError as error:
        return {"error": str(error), "failure": error.code}


def make_job(command: str, document: Document, **fields: object) -> Message:
    """A job for a worker, with the text of the document and of everything that it includes."""
    # The worker knows the document by its short name, which is what messages should call it.
    short_names = {document.file.analysis.source.name: document.name}
    included = [
        {"includer": name, "path": path}
        | (
            {"name": content.name, "text": content.text}
            if isinstance(content, Source)
            else {"error": str(content), "help": content.help}
        )
        for (includer, path), content in document.included.items()
        for name in {includer, short_names.get(includer, includer)}
    ]
    return {"command": command, "text": document.text.content, "name": document.name, "included": included, **fields}


def first_line(text: str) -> str:
    return text.partition("\n")[0]
